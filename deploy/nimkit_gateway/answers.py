"""A validated answer in OpenAI's shapes: one completion, or the chunks of a stream."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from secrets import token_hex
from time import time
from typing import Any

from nimkit import Attempt, Usage
from nimkit.engine import Report

Json = dict[str, Any]

_CHUNK = 2048  # characters; some clients read no line past 64 KiB
_REASONING_FIELDS = ("reasoning_content", "reasoning")  # clients know one or the other


def summary(attempts: Sequence[Attempt]) -> Json:
    """How a call went, for the headers, the last chunk and the log."""
    if not attempts:
        return {}
    repairs = [attempt for attempt in attempts if attempt.repair]
    return {"mode": attempts[-1].mode, "attempts": len(attempts), "repairs": len(repairs)}


class Answer:
    """Of a call that ended in a result, or in tool calls."""

    def __init__(self, report: Report[Any], *, bare: bool) -> None:
        last = report.attempts[-1]
        self._head = {"id": f"chatcmpl-{token_hex(12)}", "created": int(time()), "model": report.model}
        self._summary = summary(report.attempts)
        self._usage = _usage(report.attempts)
        self._message: Json = {"role": "assistant", "content": None}
        self._finish_reason = "stop"
        if report.result is None:
            # Words beside a tool call were never validated, and clients parse any content as the answer.
            self._message["tool_calls"] = _tool_calls(last)
            self._finish_reason = last.finish_reason
        elif bare:
            self._message["content"] = report.result.value
        else:
            self._message["content"] = report.result.json
        if last.reasoning:
            self._message |= dict.fromkeys(_REASONING_FIELDS, last.reasoning)

    def completion(self) -> Json:
        choice = {"index": 0, "message": self._message, "logprobs": None, "finish_reason": self._finish_reason}
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": self._usage}

    def chunks(self, *, with_usage: bool) -> Iterator[Json]:
        yield self._chunk({"role": "assistant", "content": ""})
        for name in (*_REASONING_FIELDS, "content"):
            text = self._message.get(name) or ""
            for start in range(0, len(text), _CHUNK):
                yield self._chunk({name: text[start : start + _CHUNK]})
        for index, call in enumerate(self._message.get("tool_calls", ())):
            yield self._chunk({"tool_calls": [{"index": index, **call}]})
        last = self._chunk({}, self._finish_reason) | {"nimkit": self._summary}
        yield last
        if with_usage:
            yield last | {"choices": [], "usage": self._usage}

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {**self._head, "object": "chat.completion.chunk", "choices": [choice]}


def _tool_calls(attempt: Attempt) -> list[Json]:
    return [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in attempt.tool_calls
    ]


def _usage(attempts: Sequence[Attempt]) -> Json:
    usage = sum((attempt.usage for attempt in attempts), Usage())
    counts: Json = {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.total_tokens,
    }
    if usage.cached_tokens:
        counts["prompt_tokens_details"] = {"cached_tokens": usage.cached_tokens}
    return counts
