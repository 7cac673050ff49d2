"""The tokens of a reply that is relayed: as its server counts them or, failing that, by an estimate."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any

import orjson

from nimkit import Usage
from nimkit.protocol.responses import MALFORMED
from nimkit_gateway.limits import KIB, MIB

BYTES_PER_TOKEN = 4
NO_TOKENS = Usage()
_TOKENS_PER_IMAGE = 1000
_KEPT_BYTES = 256 * KIB  # of the end of a body, where servers put the usage
_LONGEST_LINE = 8 * MIB

_USAGE = re.compile(rb'"usage"\s*:\s*\{')  # inside a string, these quotes would be escaped
_IMAGE = re.compile(rb'(?:;base64,|"data"\s*:\s*")[A-Za-z0-9+/\\]{256,}')
_LAST_EVENTS = ("message_delta", "response.completed", "response.incomplete", "response.failed")


def estimate_prompt(body: bytes) -> int:
    if b"base64" not in body:
        return len(body) // BYTES_PER_TOKEN
    text, images = _IMAGE.subn(b"", body)
    return len(text) // BYTES_PER_TOKEN + images * _TOKENS_PER_IMAGE


class Meter:
    """For a whole body. `feed` takes each chunk and then an empty one, and returns what to hand on."""

    def __init__(self) -> None:
        self.usage = NO_TOKENS
        self.is_final = False
        """Whether `usage` is the server's count of the whole reply."""
        self.model: str | None = None
        self._held = b""
        self._size = 0

    @property
    def estimated_completion(self) -> int:
        return self._size // BYTES_PER_TOKEN

    def feed(self, chunk: bytes) -> bytes:
        if chunk:
            self._size += len(chunk)
            self._held = (self._held + chunk)[-_KEPT_BYTES:]
            return chunk
        with suppress(*MALFORMED):
            self._note(self._body())
            self.is_final = self.usage.total_tokens > 0
        return b""

    def _body(self) -> Any:
        if self._size == len(self._held):
            return orjson.loads(self._held)
        start = [*_USAGE.finditer(self._held)][-1].end() - 1
        usage, _ = json.JSONDecoder().raw_decode(self._held[start:].decode(errors="replace"))
        return {"usage": usage}

    def _note(self, holder: Any) -> None:
        """A stream may tell its counts in parts, and again as they grow."""
        counts = holder["usage"]
        prompt = counts.get("prompt_tokens") or counts.get("input_tokens") or 0
        # The Messages API leaves these out of its input tokens.
        prompt += (counts.get("cache_read_input_tokens") or 0) + (counts.get("cache_creation_input_tokens") or 0)
        completion = counts.get("completion_tokens") or counts.get("output_tokens") or 0
        self.usage = Usage(
            max(int(prompt), self.usage.prompt_tokens), max(int(completion), self.usage.completion_tokens)
        )
        if isinstance(holder.get("model"), str):
            self.model = holder["model"]


class StreamMeter(Meter):
    """For an event stream, which is handed on in whole lines."""

    def __init__(self, *, hides_usage: bool) -> None:
        super().__init__()
        self._hides_usage = hides_usage
        self._has_just_hidden = False
        self._events = 0
        self._unfinished = bytearray()

    @property
    def estimated_completion(self) -> int:
        return self._events  # servers send about one for each token

    def feed(self, chunk: bytes) -> bytes:
        lines = self._whole_lines(chunk)
        shown = self._read_usage(lines)
        if not chunk and self.usage.completion_tokens:
            self.is_final = True
        if not self.is_final:
            self._events += lines.count(b"data:")
        return shown

    def _read_usage(self, lines: bytes) -> bytes:
        """The lines to hand on."""
        if self._has_just_hidden:
            return self._read_lines(lines)
        if found := _USAGE.search(lines):
            start = lines.rfind(b"\n", 0, found.start()) + 1
            return lines[:start] + self._read_lines(lines[start:])
        return lines

    def _whole_lines(self, chunk: bytes) -> bytes:
        if not self._unfinished and (not chunk or chunk.endswith(b"\n")):
            return chunk
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if chunk and not end and len(self._unfinished) < _LONGEST_LINE:
            self._unfinished += chunk
            return b""
        lines = bytes(self._unfinished) + chunk[:end]
        self._unfinished = bytearray(chunk[end:])
        return lines

    def _read_lines(self, lines: bytes) -> bytes:
        return b"".join([line for line in lines.splitlines(keepends=True) if self._read_line(line)])

    def _read_line(self, line: bytes) -> bool:
        """Whether to hand it on."""
        if self._has_just_hidden and line.isspace():
            return False
        self._has_just_hidden = False
        if not line.startswith(b"data:") or not _USAGE.search(line):
            return True
        with suppress(*MALFORMED):
            event = orjson.loads(line.removeprefix(b"data:"))
            self._note(event.get("response") or event.get("message") or event)
            is_usage_alone = not event.get("choices") and "type" not in event and "error" not in event
            if is_usage_alone or event.get("type") in _LAST_EVENTS:
                self.is_final = self.usage.total_tokens > 0
            self._has_just_hidden = is_usage_alone and self._hides_usage
        return not self._has_just_hidden
