"""Where a server is, and the credentials that go with each request."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

from nimkit.errors import UsageError

_EXAMPLE = "such as http://localhost:8000"


class Endpoint:
    """`url` ends in /v1 and holds no secret, so it may be shown."""

    def __init__(
        self, base_url: str | None, api_key: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        if not base_url:
            raise UsageError(f"no server was named. Pass base_url or set NIM_BASE_URL, {_EXAMPLE}.")
        try:
            parts = urlsplit(str(base_url).strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not parts.netloc.isprintable() or " " in parts.netloc:
            raise UsageError(f"the server's URL must be an http:// or https:// address, {_EXAMPLE}.")

        prefix = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
        self.root = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{prefix}"
        self.url = f"{self.root}/v1"
        self._query = f"?{parts.query}" if parts.query else ""

        api_key = (api_key or "").strip()
        password = unquote(parts.password or "")
        self.headers = {"content-type": "application/json", "user-agent": "nimkit"}
        if api_key:
            self.headers["authorization"] = f"Bearer {api_key}"
        elif parts.username:
            login = f"{unquote(parts.username)}:{password}"
            self.headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        self.headers |= {name.lower(): value for name, value in (headers or {}).items()}
        for name, value in self.headers.items():
            if not ((name + value).isascii() and (name + value).isprintable() and value == value.strip()):
                what = "the API key" if name == "authorization" else f"the header {name!r}"
                raise UsageError(f"{what} holds a line break or another character that HTTP cannot carry.")

        token = self.headers.get("authorization", "").rpartition(" ")[2]
        named = (value for name, value in self.headers.items() if "key" in name or "token" in name)
        # A placeholder such as "x" or "none" is no secret, and hiding it would garble messages.
        given = (token, password, parts.query, *named, *(value for _, value in parse_qsl(parts.query)))
        self._secrets = [_however_escaped(secret) for secret in given if len(secret) > 5]

    def address(self, path: str) -> str:
        return f"{self.root}{path}{self._query}"

    def redact(self, text: str) -> str:
        """Servers and proxies like to quote the key that they refuse."""
        for secret in self._secrets:
            text = re.sub(secret, "[redacted]", text)
        return text


def _however_escaped(secret: str) -> str:
    """A pattern for a secret as it is, or as JSON, HTML or a URL would spell it."""

    def spellings(character: str) -> str:
        code = ord(character)
        escaped = rf"(?i:\\u{code:04x}|%{code:02x}|&#x{code:x};|&#{code};)"
        return character if character.isalnum() else rf"(?:\\?{re.escape(character)}|{escaped})"

    return "".join(map(spellings, secret))
