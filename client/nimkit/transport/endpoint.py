"""Where a server is, and the credentials that go with each request."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from nimkit.errors import UsageError
from nimkit.transport.secrets import Secrets, strike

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
        _, _, host = parts.netloc.rpartition("@")
        self.root = f"{parts.scheme}://{host}{prefix}"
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
            _check_header(name, value)

        self.secrets = Secrets()
        self.secrets.add_headers(self.headers)
        self.secrets.add_url(parts.geturl())

    def address(self, path: str) -> str:
        return f"{self.root}{path}{self._query}"

    def redact(self, text: str) -> str:
        """The text of an error, less all that may be secret. Servers and proxies quote the key that they refuse."""
        raw = text.encode(errors="surrogatepass")
        return strike(self.secrets.in_errors, raw).decode(errors="surrogatepass")


def _check_header(name: str, value: str) -> None:
    """An HTTP library would refuse it too, in an error that quotes the value."""
    line = name + value
    if not line.isascii() or not line.isprintable() or value != value.strip():
        what = "the API key" if name == "authorization" else f"the header {name!r}"
        raise UsageError(f"{what} holds a line break or another character that HTTP cannot carry.")
