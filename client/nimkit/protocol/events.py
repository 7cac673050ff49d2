"""Server-sent events, from bytes in any chunks to a completion."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from nimkit.protocol.completion import Completion, ToolCall, read_usage, reasoning_of, text_of, tool_call_parts
from nimkit.reply import normal_finish

MAX_REPLY_BYTES = 64 * 2**20
"""The most that is kept of one response: a whole body, or the text and the open event of a stream."""

RUNAWAY_BLANKS = 1024
"""A grammar allows endless white space between tokens, and some models never leave it."""


class ErrorEvent(Exception):
    """The server reported a failure in a stream that began with HTTP 200."""

    def __init__(self, data: bytes) -> None:
        self.data = data


class EventSplitter:
    """Splits bytes into the data of whole events, looking at each byte once."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False
        self.held = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, rest = chunk.split(b"\n")
        if lines and self._line:
            lines[0] = b"".join([*self._line, lines[0]])
            self._line = []
        if rest:
            self._line.append(rest)

        events = []
        for line in lines:
            if not line:
                if self._data:
                    events.append(b"\n".join(self._data))
                    self._data = []
            elif line.startswith((b"data:", b"\xef\xbb\xbfdata:")):
                self._data.append(line.partition(b":")[2])
            elif line.startswith(b"error:"):  # llama.cpp's older way to fail
                self._data.append(b'{"error":%b}' % line[6:])
        self.held = self.held + len(chunk) if self._line or self._data else 0
        if events:
            self.held = min(self.held, len(chunk))
        return events


@dataclass(slots=True)
class _OpenCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class StreamReader:
    """Gathers the deltas of one streamed completion."""

    def __init__(self) -> None:
        self._events = EventSplitter()
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self._calls: list[_OpenCall] = []
        self._call_at: dict[object, _OpenCall] = {}
        self._usage: Mapping[str, Any] | None = None
        self.finish_reason: str | None = None
        self._blanks = 0
        self.size = 0
        """Characters generated so far, thought and tool calls included."""
        self.done = False
        self.runaway = False

    def feed(self, chunk: bytes) -> Iterator[str]:
        """The answer's deltas in this chunk. An empty chunk ends the stream."""
        for data in self._events.feed(chunk or b"\n\n"):
            try:
                event = orjson.loads(data)
            except ValueError:
                if not data.strip():
                    continue
                if data.strip() != b"[DONE]" and chunk:
                    raise
                self.done = True
                return
            if event.get("error") or event.get("object") == "error":
                raise ErrorEvent(data)
            self._usage = event.get("usage") or self._usage
            if (choices := event.get("choices")) and (text := self._read_choice(choices[0])):
                self._blanks = self._blanks + len(text) if text.isspace() else 0
                if self._blanks > RUNAWAY_BLANKS:
                    self.finish_reason, self.runaway, self.done = "repetition", True, True
                    return
                yield text
        self.done = not chunk

    def too_large(self) -> bool:
        return self.size + self._events.held > MAX_REPLY_BYTES

    def completion(self) -> Completion | None:
        """None if the stream ended with no finish reason: whatever it held may be cut."""
        if self.finish_reason is None:
            return None
        calls = tuple(ToolCall(call.id, call.name, "".join(call.arguments)) for call in self._calls)
        text, reasoning, refusal = map("".join, (self._text, self._reasoning, self._refusal))
        return Completion(text, self.finish_reason, read_usage(self._usage), reasoning, refusal, calls)

    def _read_choice(self, choice: Mapping[str, Any]) -> str:
        if reason := choice.get("finish_reason"):
            self.finish_reason = normal_finish(reason)
        delta = choice.get("delta") or {}
        text = delta.get("content")
        if type(text) is not str or len(delta) > 1:
            text = text_of(text)
            self._keep(self._reasoning, reasoning_of(delta))
            self._keep(self._refusal, text_of(delta.get("refusal")))
            for fragment in delta.get("tool_calls") or ():
                self._read_tool_fragment(fragment)
        self._keep(self._text, text)
        return text

    def _read_tool_fragment(self, fragment: Mapping[str, Any]) -> None:
        call_id, name, arguments = tool_call_parts(fragment)
        call = self._call_at.get(fragment.get("index"))
        # Some servers give every call the index 0, and only a new id with a name tells them apart.
        if call is None or (name and call_id and call.id not in ("", call_id)):
            call = self._call_at[fragment.get("index")] = _OpenCall()
            self._calls.append(call)
        call.id = call.id or call_id
        if name != call.name:
            call.name += name
            self.size += len(name)
        self._keep(call.arguments, arguments)

    def _keep(self, parts: list[str], text: str) -> None:
        if text:
            parts.append(text)
            self.size += len(text)
