"""Pools of connections to a server, and the requests that go out on them.

Unless the caller brings an httpx client, none is used. It adds cookies, redirects and a shared pool, none of
which is wanted here, and its pool's cost grows with the square of the calls in flight.
"""

from __future__ import annotations

import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakKeyDictionary

import httpx

from nimkit.errors import NimkitError, ServerError, ServerUnreachable, UsageError
from nimkit.transport.connection import Connection, OpenResponse, Request, socket_of
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.proxy import proxy_for
from nimkit.types.steps import Deadline, Fetch

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from nimkit.transport.session import Session

PROBE_HEADER = "x-nimkit-probe"
CONNECT_SECONDS = 10.0
_TLS_OBJECT = re.compile(r" ssl:<[^>]*>")  # aiohttp prints it, even for plain HTTP

_tls_contexts: WeakKeyDictionary[Endpoint, ssl.SSLContext] = WeakKeyDictionary()  # the gateway renews its pools often


class _Connections:
    def __init__(self, endpoint: Endpoint, client: httpx.Client | httpx.AsyncClient | None, kind: type) -> None:
        self.endpoint = endpoint
        self._has_client = client is not None
        self._closed = False
        if client is not None and not isinstance(client, kind):
            raise UsageError(f"http_client must be an httpx.{kind.__name__}.")
        try:
            self._url = httpx.URL(endpoint.url)
        except httpx.InvalidURL as error:
            raise UsageError(f"the server's URL is not valid: {error}") from None
        if client is not None:
            endpoint.secrets.add_headers(client.headers)

    @cached_property
    def _proxy(self) -> httpx.Proxy | None:
        proxy = proxy_for(self.endpoint.url)
        if not proxy:
            return None
        self.endpoint.secrets.add_url(proxy)
        return httpx.Proxy(proxy)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        if self.endpoint not in _tls_contexts:
            _tls_contexts[self.endpoint] = self._new_tls_context()
        return _tls_contexts[self.endpoint]

    def _new_tls_context(self) -> ssl.SSLContext:
        if self._url.scheme != "https":  # loading the trusted certificates takes longer than many calls
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            return httpx.create_ssl_context()
        except OSError as error:
            raise UsageError(f"cannot load the certificates of SSL_CERT_FILE or SSL_CERT_DIR: {error}") from error

    def request(self, step: Fetch) -> Request:
        if self._closed:
            raise UsageError("this client is closed. Use it inside its `with` block, or make another.")
        method = "GET" if step.body is None else "POST"
        headers = self.endpoint.headers
        if step.probe:
            headers = {**headers, PROBE_HEADER: "1"}
        connect = min(CONNECT_SECONDS, step.deadline.check())
        return Request(method, self.endpoint.address(step.path), headers, step.body, connect)

    def failure(self, error: Exception, deadline: Deadline) -> NimkitError:
        """Raise it outside the `except` block, unchained: a library's error may quote the request or the reply."""
        if deadline.left() <= 0.005:
            return deadline.error()
        cause = self.endpoint.redact(_TLS_OBJECT.sub("", str(error))) or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            advice = "For a private CA, set SSL_CERT_FILE to its certificate."
            return ServerError(f"the certificate of {self.endpoint.url} is not trusted ({cause}). {advice}")
        advice = "Check the URL and that the server is up; wait_until_ready() waits for one that is starting."
        if not self._has_client and self._proxy:
            advice = "It goes through the environment's proxy: check that, or list the server in NO_PROXY."
        return ServerUnreachable(f"the connection to {self.endpoint.url} failed ({cause}). {advice}")


def timeouts(request: Request, longest_silence: float | None) -> dict[str, Any]:
    """As the extensions of a request of httpx's or httpcore's."""
    silence = dict.fromkeys(("read", "write", "pool"), longest_silence)
    return {"timeout": {"connect": request.connect_seconds, **silence}}


def _built(client: httpx.Client | httpx.AsyncClient, request: Request, extensions: dict[str, Any]) -> httpx.Request:
    return client.build_request(
        request.method, request.address, headers=request.headers, content=request.body, extensions=extensions
    )


def send_with(client: httpx.Client, request: Request, extensions: dict[str, Any]) -> OpenResponse:
    response = client.send(_built(client, request, extensions), stream=True)
    own_socket = None
    if response.http_version != "HTTP/2" and not response.is_closed:  # there, other calls share the socket
        own_socket = socket_of(response.extensions.get("network_stream"))
    return OpenResponse(response.status_code, response.headers, response.iter_bytes(), response.close, own_socket)


class Pool(_Connections):
    """A stack of idle connections: the same cost at any number of threads."""

    def __init__(self, endpoint: Endpoint, client: httpx.Client | None = None) -> None:
        super().__init__(endpoint, client, httpx.Client)
        self.client = client
        self._idle: list[Connection] = []
        self._pid = os.getpid()

    def take(self) -> Connection:
        if self._pid != os.getpid():  # a forked child must not read its parent's replies
            self._pid = os.getpid()
            self._idle = []
        try:
            return self._idle.pop()
        except IndexError:
            return Connection(self._tls, self._proxy)

    def give_back(self, connection: Connection) -> None:
        connection.idle_since = monotonic()
        self._idle.append(connection)
        if self._closed:
            self.close()

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


class AsyncResponse(Protocol):
    """A response whose body is still to be read."""

    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Mapping[str, str]:
        """Their names are in any letter case."""

    @property
    def has_arrived(self) -> bool:
        """Whether the body is known to be here whole, so that no read will wait."""

    async def read(self) -> bytes:
        """The next bytes, empty at the end."""

    async def close(self) -> None: ...


class _HttpxResponse:
    has_arrived = False

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        self.headers = response.headers
        self._response = response
        self._chunks = response.aiter_bytes()

    async def read(self) -> bytes:
        return await anext(self._chunks, b"")

    async def close(self) -> None:
        if not self._response.is_closed:
            await self._response.aclose()


class AsyncPool(_Connections):
    """aiohttp's connections, which belong to the event loop that opened them."""

    def __init__(self, endpoint: Endpoint, client: httpx.AsyncClient | None = None) -> None:
        super().__init__(endpoint, client, httpx.AsyncClient)
        self._client = client
        self._sessions: dict[AbstractEventLoop, Session] = {}

    async def send(self, request: Request) -> AsyncResponse:
        if self._client:
            built = _built(self._client, request, timeouts(request, None))
            return _HttpxResponse(await self._client.send(built, stream=True))
        import asyncio  # sync programs start without it

        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            from nimkit.transport.session import Session

            self._sessions[loop] = Session(self._url, self._tls, self._proxy, CONNECT_SECONDS)
            for ended in [other for other in self._sessions if other.is_closed()]:
                await self._sessions.pop(ended).close()
        return await self._sessions[loop].send(request)

    async def close(self) -> None:
        self._closed = True
        while self._sessions:
            await self._sessions.popitem()[1].close()
