"""Strikes secrets from the body of a response while it arrives, holding back as little as it can."""

from __future__ import annotations

import re
import string

from nimkit.transport.secrets import Secrets, strike
from nimkit.transport.tokens import TokenRedactor

_LONGEST_ESCAPE = 12  # bytes for one character
_ESCAPES = b"\\%&#;+"
_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()

# Inside the text of an answer these quotes would be escaped.
_ERROR_MARK = re.compile(rb'"error"\s*:\s*[{"]|"(?:object|type)"\s*:\s*"error"')


class Redactor:
    """For one body. `feed` takes each chunk and then an empty one, and returns what is safe to hand on."""

    def __init__(self, secrets: Secrets, request: bytes | None, *, is_error: bool) -> None:
        self._in_errors = secrets.in_errors
        self._is_error = is_error
        # What the request says itself is the caller's data, and the model may rightly repeat it.
        self._in_answers = [secret for secret in secrets.in_answers if secret.raw not in (request or b"")]
        self._held = bytearray()

    @property
    def held(self) -> int:
        return len(self._held)

    def strike(self, data: bytes) -> bytes:
        """For data that no secret crosses the ends of, such as a whole body."""
        as_error = strike(self._in_errors, data)
        if as_error == data:
            return data
        if self._is_error or _ERROR_MARK.search(data):  # some servers report a failure with status 200
            return as_error
        return strike(self._in_answers, data)

    def feed(self, chunk: bytes) -> bytes:
        data = self.strike(bytes(self._held) + chunk)
        end = self._start_of_cut_secret(data) if chunk else len(data)
        self._held = bytearray(data[end:])
        return data[:end]

    def _start_of_cut_secret(self, data: bytes) -> int:
        """Where a secret may begin that the end of the data has cut."""
        earliest = len(data)
        for secret in self._in_errors:
            run_start = len(data.rstrip(_ALPHANUMERIC + _ESCAPES + secret.raw))
            run_start = max(run_start, len(data) - _LONGEST_ESCAPE * len(secret.raw))
            if secret.raw[:1].isalnum():
                run_start = data.find(secret.raw[:1], run_start)
            if run_start >= 0:
                earliest = min(earliest, run_start)
        return earliest


class EventRedactor(Redactor):
    """For an event stream, which is handed on in whole lines: no reader can use less."""

    def __init__(self, secrets: Secrets, request: bytes | None) -> None:
        super().__init__(secrets, request, is_error=False)
        self._tokens = TokenRedactor(self._in_answers) if self._in_answers else None

    @property
    def held(self) -> int:
        if self._tokens is None:
            return len(self._held)
        return len(self._held) + self._tokens.held

    def feed(self, chunk: bytes) -> bytes:
        lines = self._whole_lines(chunk)
        if strike(self._in_errors, lines) != lines:  # one event may be an error, and the next an answer
            lines = b"".join(map(self.strike, lines.splitlines(keepends=True)))
        if self._tokens is None:
            return lines
        if not chunk:
            return self._tokens.feed(lines) + self._tokens.flush()
        return self._tokens.feed(lines)

    def _whole_lines(self, chunk: bytes) -> bytes:
        if not self._held and chunk.endswith(b"\n"):
            return chunk
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if chunk and not end:
            self._held += chunk
            return b""
        lines = bytes(self._held) + chunk[:end]
        self._held = bytearray(chunk[end:])
        return lines
