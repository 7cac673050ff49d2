"""A reply as tokens, and as the bodies and events of the OpenAI API."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from math import log
from typing import Any
from zlib import crc32

from nimkit_mock import quirks
from nimkit_mock.request import CompletionRequest
from nimkit_mock.rules import rule_names
from nimkit_mock.script import Reply

_serial = count(1)
_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_PLACEHOLDER = "\0"  # marks where a chunk's text goes in an event that is serialised once

DONE = b"data: [DONE]\n\n"


def encode(body: Any) -> bytes:
    return _dumps(body).encode(errors="backslashreplace")  # a lone surrogate becomes its JSON escape


def event(body: Any) -> bytes:
    return b"data: " + encode(body) + b"\n\n"


class Output:
    """The reply, cut to the request's budget. A token is `token_chars` characters."""

    def __init__(self, request: CompletionRequest, reply: Reply) -> None:
        self._request = request
        self._serial = next(_serial)
        self._created = int(time.time())
        self.tokens = 0
        self._is_cut = False
        self._reply = self._parsed(self._within_budget(self._as_written(reply)))

    @property
    def finish_reason(self) -> str:
        if self._reply.finish_reason:
            return self._reply.finish_reason
        # vLLM reports "stop" for a call that the request named.
        is_named = isinstance(self._request.body.get("tool_choice"), dict)
        if self._reply.tool_calls and not is_named:
            return "tool_calls"
        return "stop"

    def _as_written(self, reply: Reply) -> Reply:
        """Whatever the server has no parser for stays in the text."""
        settings = self._request.settings
        if settings.calls_as_text:
            reply = quirks.with_calls_as_text(reply, settings.calls_as_text)
        if reply.reasoning is not None and settings.thinking == "tags":
            text = f"<think>\n{reply.reasoning}\n</think>\n{reply.text or ''}"
            reply = replace(reply, text=text, reasoning=None)
        return reply

    def _within_budget(self, reply: Reply) -> Reply:
        reasoning = self._spend(reply.reasoning)
        text = self._spend(reply.text)
        refusal = self._spend(reply.refusal)
        tool_calls = []
        for tool_call in reply.tool_calls:
            if self._is_cut:
                break
            arguments = self._spend(tool_call.text)
            if arguments is not None:
                tool_calls.append(replace(tool_call, arguments=arguments))
        finish_reason = "length" if self._is_cut else reply.finish_reason
        return Reply(text, finish_reason, reasoning, refusal, tool_calls)

    def _spend(self, text: str | None) -> str | None:
        """As much of the text as the budget still allows; None if it allows nothing."""
        if not text:
            return text
        settings = self._request.settings
        room = (self._request.budget - self.tokens) * settings.token_chars
        if len(text) > room:
            self._is_cut = True
            text = text[:room]
        self.tokens += settings.tokens(len(text))
        return text or None

    def _parsed(self, reply: Reply) -> Reply:
        request = self._request
        if "streamed_json_as_call" in request.settings.quirks and request.streamed and request.uses_tool_parser:
            reply = quirks.with_json_as_call(reply)
        if "cut_call_looks_whole" in request.settings.quirks:
            reply = quirks.with_cut_call_closed(reply)
        return reply

    def _texts(self) -> dict[str, str]:
        """The message's fields of text, in the order in which they are generated."""
        fields = {
            self._request.settings.server.reasoning_field: self._reply.reasoning,
            "content": self._reply.text,
            "refusal": self._reply.refusal,
        }
        return {name: text for name, text in fields.items() if text is not None}

    def body(self) -> bytes:
        message: dict[str, Any] = {"role": "assistant", "content": None, "refusal": None, **self._texts()}
        if calls := self._reply.tool_calls:
            message["tool_calls"] = [self._tool_call(index, call.text) for index, call in enumerate(calls)]
        choice = self._choice("message", message, self.finish_reason)
        if self._request.wants_logprobs:
            choice["logprobs"] = self._logprobs(self._reply.text or "")
        return encode(self._envelope("chat.completion", [choice]) | {"usage": self._usage()})

    def events(self) -> Iterator[tuple[int, bytes]]:
        """Each event of the answer itself, with the number of tokens that must exist before it is sent."""
        settings = self._request.settings
        size = settings.chunk_tokens * settings.token_chars
        made = 0
        if "null_event" in settings.quirks:
            yield 1, event(None)
        yield 1, self._chunk({"role": "assistant", "content": ""})
        for opening, delta, text in self._parts():
            if opening:
                yield made + 1, self._chunk(opening)
            before, _, after = self._chunk(delta).rpartition(encode(_PLACEHOLDER))
            for start in range(0, len(text), size):
                piece = text[start : start + size]
                made += settings.tokens(len(piece))
                if "content" in delta and self._request.wants_logprobs:
                    choice = self._choice("delta", {"content": piece}, None) | {"logprobs": self._logprobs(piece)}
                    yield made, event(self._envelope("chat.completion.chunk", [choice]))
                else:
                    yield made, before + encode(piece) + after
        if "call_streamed_twice" in settings.quirks:
            calls = self._reply.tool_calls
            for index, call in enumerate(calls):
                again = {"index": len(calls) + index, **self._tool_call(index, call.text)}
                yield made, self._chunk({"tool_calls": [again]})

    def _parts(self) -> Iterator[tuple[dict[str, Any] | None, dict[str, Any], str]]:
        """For each text that is streamed: the delta that opens it, the delta for a piece of it, and the text."""
        for name, text in self._texts().items():
            yield None, {name: _PLACEHOLDER}, text
        for index, call in enumerate(self._reply.tool_calls):
            opening = {"tool_calls": [{"index": index, **self._tool_call(index, "")}]}
            delta = {"tool_calls": [{"index": index, "function": {"arguments": _PLACEHOLDER}}]}
            yield opening, delta, call.text

    def ending(self) -> bytes:
        events = self._chunk({}, self.finish_reason)
        if self._request.stream_option("include_usage"):
            events += event(self._envelope("chat.completion.chunk", []) | {"usage": self._usage()})
        return events + DONE

    def _chunk(self, delta: dict[str, Any], finish_reason: str | None = None) -> bytes:
        return event(self._envelope("chat.completion.chunk", [self._choice("delta", delta, finish_reason)]))

    def _choice(self, key: str, message: dict[str, Any], finish_reason: str | None) -> dict[str, Any]:
        said = {key: message} if self._request.is_chat else {"text": message.get("content") or ""}
        return {"index": 0, **said, "logprobs": None, "finish_reason": finish_reason}

    def _logprobs(self, text: str) -> dict[str, Any]:
        """Made up: each token has a probability from 0.6 to 1, which its text decides."""
        size = self._request.settings.token_chars
        entries = []
        for start in range(0, len(text), size):
            token = text[start : start + size]
            data = token.encode(errors="replace")
            doubt = (crc32(data) % 1000 / 1000) ** 4  # most tokens are near to certain
            entry = {"token": token, "logprob": log(1 - 0.4 * doubt), "bytes": list(data)}
            entries.append(entry | {"top_logprobs": [entry] if self._request.body.get("top_logprobs") else []})
        return {"content": entries}

    def _envelope(self, kind: str, choices: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "id": f"chatcmpl-{self._serial:016x}",
            "object": kind if self._request.is_chat else "text_completion",
            "created": self._created,
            "model": self._request.body.get("model") or self._request.settings.model,
            "choices": choices,
        }

    def _tool_call(self, index: int, arguments: str) -> dict[str, Any]:
        call = self._reply.tool_calls[index]
        function = {"name": call.name, "arguments": arguments}
        return {"id": call.id or self._new_id(index), "type": "function", "function": function}

    def _new_id(self, index: int) -> str:
        # A server gives ids that its own template accepts.
        if "nine_character_ids" in rule_names(self._request.settings.rules):
            return f"{self._serial:06x}{index:03x}"[-9:]
        return f"call-{self._serial:x}-{index}"

    def _usage(self) -> dict[str, int]:
        prompt = self._request.prompt_tokens
        return {"prompt_tokens": prompt, "completion_tokens": self.tokens, "total_tokens": prompt + self.tokens}
