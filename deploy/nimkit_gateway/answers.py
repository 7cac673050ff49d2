"""A validated answer in OpenAI's shapes: one completion, or the chunks of a stream."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from secrets import token_hex
from time import time
from typing import Any

from nimkit import Attempt, Usage
from nimkit.engine import Report
from nimkit.protocol.history import tool_call_entry

Json = dict[str, Any]

_CHUNK = 2048  # characters; some clients read no line past 64 KiB


def summary(attempts: Sequence[Attempt]) -> Json:
    """How a call went, for the headers, the last chunk and the log."""
    if not attempts:
        return {}
    return {"mode": attempts[-1].mode, "attempts": len(attempts), "repairs": sum(each.repair for each in attempts)}


class Answer:
    def __init__(self, report: Report[Any], bare: bool) -> None:
        outcome, attempts = report.result, report.attempts
        self._head = {"id": f"chatcmpl-{token_hex(12)}", "created": int(time()), "model": report.model}
        self._summary = summary(attempts)
        self._usage = _usage(sum((attempt.usage for attempt in attempts), Usage()))
        self._message: Json = {"role": "assistant", "content": None}
        if outcome:
            self._message["content"], self._finish = outcome.value if bare else outcome.json, "stop"
        else:
            # Words beside a tool call were never validated, and clients parse any content as the answer.
            self._message["tool_calls"], self._finish = (
                list(map(tool_call_entry, attempts[-1].tool_calls)),
                attempts[-1].finish_reason,
            )
        if reasoning := attempts[-1].reasoning:
            self._message |= {"reasoning_content": reasoning, "reasoning": reasoning}

    def completion(self) -> Json:
        choice = {"index": 0, "message": self._message, "logprobs": None, "finish_reason": self._finish}
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": self._usage}

    def chunks(self, wants_usage: bool) -> Iterator[Json]:
        yield self._chunk({"role": "assistant", "content": ""})
        for name in ("reasoning_content", "reasoning", "content"):
            text = self._message.get(name) or ""
            for start in range(0, len(text), _CHUNK):
                yield self._chunk({name: text[start : start + _CHUNK]})
        for index, call in enumerate(self._message.get("tool_calls", ())):
            yield self._chunk({"tool_calls": [{"index": index, **call}]})
        last = self._chunk({}, self._finish) | {"nimkit": self._summary}
        yield last
        if wants_usage:
            yield last | {"choices": [], "usage": self._usage}

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {**self._head, "object": "chat.completion.chunk", "choices": [choice]}


def _usage(usage: Usage) -> Json:
    counts: Json = {name: getattr(usage, name) for name in ("prompt_tokens", "completion_tokens", "total_tokens")}
    return counts | ({"prompt_tokens_details": {"cached_tokens": usage.cached_tokens}} if usage.cached_tokens else {})
