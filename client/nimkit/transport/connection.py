"""A connection for one thread at a time. It is httpcore's own, since httpx's wrappers and pool cost CPU time."""

from __future__ import annotations

import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from time import monotonic
from typing import TYPE_CHECKING, Any

import httpx

if TYPE_CHECKING:
    import httpcore

KEEP_ALIVE_SECONDS = 4.0  # under uvicorn's 5, so that no request races the server's close


@dataclass(slots=True)
class Request:
    method: str
    address: str
    headers: Mapping[str, str]
    body: bytes | None
    connect_seconds: float


@dataclass(slots=True)
class OpenResponse:
    """A response whose body is still to be read. `socket` is None unless this response alone uses it."""

    status: int
    headers: httpx.Headers
    chunks: Iterator[bytes]
    close: Callable[[], None]
    socket: socket.socket | None


class Connection:
    """One connection at a time to the server, opened anew when it has ended."""

    def __init__(self, tls: ssl.SSLContext, proxy: httpx.Proxy | None) -> None:
        self._tls = tls
        self._proxy = proxy
        self._core: httpcore.HTTPConnection | httpcore.ConnectionPool | None = None
        self._stream: Any = None
        self.idle_since = 0.0

    def open_socket(self) -> socket.socket | None:
        """The socket that the next request will use. If there is none, that request connects first."""
        if self._stream is None:
            return None
        is_fresh = monotonic() - self.idle_since < KEEP_ALIVE_SECONDS
        if is_fresh and not self._stream.get_extra_info("is_readable"):  # between requests, that means closed
            return socket_of(self._stream)
        self.close()
        return None

    def send(self, request: Request, extensions: dict[str, Any]) -> OpenResponse:
        """Call `open_socket` first."""
        import httpcore  # it loads the async libraries too, which takes a while

        host, url = _target(request.address)
        headers = {"host": host, **request.headers}
        if request.body is not None:
            headers["content-length"] = str(len(request.body))
        if self._stream is None or self._core is None:
            self.close()
            self._core = self._connect(url)
        self._stream = None  # until this request has worked
        response = self._core.handle_request(
            httpcore.Request(
                request.method, url, headers=list(headers.items()), content=request.body, extensions=extensions
            )
        )
        self._stream = response.extensions["network_stream"]
        found = httpx.Headers(response.headers)
        chunks = response.iter_stream()
        if "content-encoding" in found:  # we ask for none, and some proxies compress all the same
            chunks = httpx.Response(response.status, headers=found, content=chunks).iter_bytes()
        return OpenResponse(response.status, found, chunks, response.close, socket_of(self._stream))

    def close(self) -> None:
        if self._core is not None:
            self._core.close()
        self._core = self._stream = None

    def _connect(self, url: httpcore.URL) -> httpcore.HTTPConnection | httpcore.ConnectionPool:
        import httpcore

        if self._proxy is None:
            return httpcore.HTTPConnection(url.origin, self._tls)
        proxy = httpcore.Proxy(str(self._proxy.url), self._proxy.raw_auth)
        return httpcore.ConnectionPool(self._tls, proxy)


@lru_cache(256)
def _target(address: str) -> tuple[str, httpcore.URL]:
    """The Host header, and the URL as it is sent."""
    import httpcore

    url = httpx.URL(address)
    return url.netloc.decode(), httpcore.URL(
        scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
    )


def socket_of(network_stream: Any) -> socket.socket | None:
    if network_stream is None:  # a transport with no network, as in tests
        return None
    found: socket.socket | None = network_stream.get_extra_info("socket")
    return found
