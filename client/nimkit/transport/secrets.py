"""Which parts of a request are secret, and how to strike them from text.

An error may lose a word too many, so it loses whatever might be a credential. An answer is the user's data, so it
loses only what is surely one.
"""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from urllib.parse import parse_qsl, unquote, urlsplit

REDACTED = "[redacted]"

_SHORTEST = 6  # striking "x" or "none" would garble every message
_SHORTEST_IN_ANSWERS = 12
_SHORTEST_WITH_DIGITS = 10
_SHORTEST_RANDOM = 16

_CREDENTIAL_NAME = re.compile(r"auth(?!or\b)|key|token|secret|pass|pwd|cookie|sess|\bsid\b|credential|\bsig|jwt")
_STANDARD_HEADER = re.compile(r"accept.*|content-.*|cache-control|connection|host|origin|referer|user-agent")
_IDENTIFIER_NAME = re.compile(r"(\b|_)id$|model|version|tenant|project|organi[sz]ation|trace")
_PLACEHOLDER = re.compile(r"(sk-)?not?[-_ ][a-z_ -]+", re.I)  # such as "not-required"
_ALPHANUMERIC = re.compile(r"[A-Za-z0-9]+")
_OTHER_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", " ": "+"}


class Secret:
    def __init__(self, text: str) -> None:
        self.text = text
        self.raw = text.encode(errors="replace")
        # No encoding escapes letters or digits, so a plain search for some rules out nearly every reply.
        self._plain_part = max(_ALPHANUMERIC.findall(text), key=len, default="").encode()

    def strike(self, data: bytes) -> bytes:
        if self._plain_part not in data:
            return data
        return self._pattern.sub(REDACTED.encode(), data)

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return re.compile("".join(map(_however_escaped, self.text)).encode(errors="replace"))


class Secrets:
    """The secrets of one endpoint. The longest comes first, since it may hold a shorter one."""

    def __init__(self) -> None:
        self.in_errors: list[Secret] = []
        self.in_answers: list[Secret] = []

    def add_headers(self, headers: Mapping[str, str]) -> None:
        for name, value in headers.items():
            name = name.lower()
            if _STANDARD_HEADER.fullmatch(name):
                continue
            scheme, _, token = value.partition(" ")
            if scheme.lower() == "basic":
                self._add_basic(token.strip())
            if token and (name.endswith("authorization") or scheme.lower() in ("basic", "bearer", "token")):
                self._add("token", token.strip())
            else:
                self._add(name, value)
            self._add_pairs(value)

    def add_url(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.username or parts.password:
            login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
            self._add_basic(b64encode(login.encode()).decode())
        for name, value in parse_qsl(parts.query, keep_blank_values=True):
            self._add(name.lower(), value or name)

    def _add_basic(self, token: str) -> None:
        self._add("token", token)
        with suppress(ValueError):
            user, _, password = b64decode(token).decode().partition(":")
            self._add("password", password)
            if password:
                self._add("user", user)
            else:
                self._add("key", user)  # some services take the key as a user with no password

    def _add_pairs(self, value: str) -> None:
        """A server may quote one part of a cookie, or of a header such as `Token id="a", key="b"`."""
        for pair in re.split("[;,]", value):
            name, _, part = pair.partition("=")
            name = name.lower()
            if not _CREDENTIAL_NAME.search(name):
                name = "part"  # judged by its looks alone: a cookie that is named `id` holds a login
            part = part.strip().strip('"')
            self._add(name, part)
            self._add(name, unquote(part))

    def _add(self, name: str, value: str) -> None:
        if len(value) < _SHORTEST:
            return
        self.in_errors = _including(self.in_errors, value)
        if _is_surely_secret(name, value):
            self.in_answers = _including(self.in_answers, value)


def strike(secrets: Iterable[Secret], data: bytes) -> bytes:
    for secret in secrets:
        data = secret.strike(data)
    return data


def _including(secrets: list[Secret], text: str) -> list[Secret]:
    """A new list, as another thread may be reading the old one."""
    if any(secret.text == text for secret in secrets):
        return secrets
    return sorted([*secrets, Secret(text)], key=lambda secret: len(secret.text), reverse=True)


def _is_surely_secret(name: str, value: str) -> bool:
    if not _CREDENTIAL_NAME.search(name):
        return _looks_random(value) and not _IDENTIFIER_NAME.search(name)
    if _PLACEHOLDER.fullmatch(value):
        return False
    if _has_digit(value) and not value.isdigit():
        return len(value) >= _SHORTEST_WITH_DIGITS
    return len(value) >= _SHORTEST_IN_ANSWERS


def _looks_random(value: str) -> bool:
    """A name such as "llama-3-70b-instruct" is long too, but its parts are short or have no digit."""
    if len(value) < _SHORTEST_RANDOM or " " in value:
        return False
    return any(len(part) >= 8 and _has_digit(part) for part in _ALPHANUMERIC.findall(value))


def _has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def _however_escaped(character: str) -> str:
    """A pattern for a character as it is, or as HTML, a URL or JSON (also inside JSON) would write it."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    in_url = "".join(f"%{byte:02x}" for byte in character.encode(errors="replace"))
    escapes = [rf"\\{{1,4}}u{code:04x}", in_url, f"&#x0*{code:x};", f"&#0*{code};"]
    if character in _OTHER_ESCAPES:
        escapes.append(re.escape(_OTHER_ESCAPES[character]))
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,7}}{re.escape(character)})"
