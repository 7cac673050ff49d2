"""A reply as tokens, and as the bodies and events of the OpenAI API."""

import json
import time
from collections.abc import Iterator
from itertools import count
from typing import Any

from nimkit_mock.call import Call
from nimkit_mock.script import Reply

_serial = count(1)
_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_HOLE = "\0"  # marks where a chunk's text goes in an event that is serialised once

DONE = b"data: [DONE]\n\n"


def encode(body: Any) -> bytes:
    return _utf8(_dumps(body))


def event(body: Any) -> bytes:
    return b"data: " + encode(body) + b"\n\n"


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a lone surrogate becomes its JSON escape


class Output:
    """The reply, cut to the call's budget. A token is `token_chars` characters."""

    def __init__(self, call: Call, reply: Reply) -> None:
        self._call, self._reply = call, reply
        self._serial = next(_serial)
        self._created = int(time.time())
        named = isinstance(call.body.get("tool_choice"), dict)
        self.finish_reason = reply.finish_reason or ("tool_calls" if reply.tool_calls and not named else "stop")
        self.tokens = 0
        self._parts: dict[str | int, str] = {}  # by the message's field, or by the index of a tool call
        for place, text in self._wanted():
            room = (call.budget - self.tokens) * call.settings.token_chars
            if room or not text:
                self._parts[place] = text[:room]
                self.tokens += call.settings.tokens(min(room, len(text)))
            if len(text) > room:
                self.finish_reason = "length"

    def _wanted(self) -> Iterator[tuple[str | int, str]]:
        reply, settings = self._reply, self._call.settings
        text = reply.text
        if reply.reasoning is not None and settings.thinking == "tags":
            text = f"<think>\n{reply.reasoning}\n</think>\n{text or ''}"
        elif reply.reasoning is not None:
            yield settings.server.reasoning_field, reply.reasoning
        if text is not None:
            yield "content", text
        if reply.refusal is not None:
            yield "refusal", reply.refusal
        yield from enumerate(call.text for call in reply.tool_calls)

    def body(self) -> bytes:
        message: dict[str, Any] = {"role": "assistant", "content": None, "refusal": None}
        for place, text in self._parts.items():
            if isinstance(place, int):
                message.setdefault("tool_calls", []).append(self._tool_call(place, text))
            else:
                message[place] = text
        choice = self._choice("message", message, self.finish_reason)
        return encode(self._envelope("chat.completion", [choice]) | {"usage": self._usage(self.tokens)})

    def events(self) -> Iterator[tuple[int, bytes]]:
        """Each event of the answer itself, with the number of tokens that must exist before it is sent."""
        settings, made = self._call.settings, 0
        size = settings.chunk_tokens * settings.token_chars
        yield 1, self._chunk({"role": "assistant", "content": ""})
        for place, text in self._parts.items():
            delta: dict[str, Any] = {str(place): _HOLE}
            if isinstance(place, int):
                yield made + 1, self._chunk({"tool_calls": [{"index": place, **self._tool_call(place, "")}]})
                delta = {"tool_calls": [{"index": place, "function": {"arguments": _HOLE}}]}
            before, _, after = self._chunk(delta).rpartition(encode(_HOLE))
            for start in range(0, len(text), size):
                piece = text[start : start + size]
                made += settings.tokens(len(piece))
                yield made, before + encode(piece) + after

    def ending(self) -> bytes:
        events = self._chunk({}, self.finish_reason)
        if self._call.stream_option("include_usage"):
            events += event(self._envelope("chat.completion.chunk", []) | {"usage": self._usage(self.tokens)})
        return events + DONE

    def _chunk(self, delta: dict[str, Any], finish_reason: str | None = None) -> bytes:
        return event(self._envelope("chat.completion.chunk", [self._choice("delta", delta, finish_reason)]))

    def _choice(self, key: str, message: dict[str, Any], finish_reason: str | None) -> dict[str, Any]:
        said = {key: message} if self._call.is_chat else {"text": message.get("content") or ""}
        return {"index": 0, **said, "logprobs": None, "finish_reason": finish_reason}

    def _envelope(self, kind: str, choices: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "id": f"chatcmpl-{self._serial:016x}",
            "object": kind if self._call.is_chat else "text_completion",
            "created": self._created,
            "model": self._call.settings.model,
            "choices": choices,
        }

    def _tool_call(self, index: int, arguments: str) -> dict[str, Any]:
        function = {"name": self._reply.tool_calls[index].name, "arguments": arguments}
        return {"id": f"call-{self._serial:x}-{index}", "type": "function", "function": function}

    def _usage(self, tokens: int) -> dict[str, int]:
        prompt = self._call.prompt_tokens
        return {"prompt_tokens": prompt, "completion_tokens": tokens, "total_tokens": prompt + tokens}
