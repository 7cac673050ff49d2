"""Pools of connections to a server, and the requests that go out on them.

Requests go straight to a transport. httpx's client adds cookies, redirects and a shared pool, none of
which is wanted here, and its pool's cost grows with the square of the calls in flight.
"""

from __future__ import annotations

import os
import re
import socket
import ssl
from asyncio import AbstractEventLoop, get_running_loop
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from time import monotonic
from typing import Any

import httpx

from nimkit.errors import NimkitError, ServerError, ServerUnreachable, UsageError
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.proxy import proxy_for
from nimkit.types.steps import Deadline, Fetch

PROBE_HEADER = "x-nimkit-probe"
CONNECT_SECONDS = 10.0
_KEEP_ALIVE_SECONDS = 4.0  # under uvicorn's 5, so that no request races the server's close
_TLS_OBJECT = re.compile(r" ssl:<[^>]*>")  # aiohttp prints it, even for plain HTTP

_parse_url = lru_cache(256)(httpx.URL)


class _Connections:
    def __init__(self, endpoint: Endpoint, client: httpx.Client | httpx.AsyncClient | None, kind: type) -> None:
        self.endpoint = endpoint
        self._builder = client
        self._closed = False
        if client is not None and not isinstance(client, kind):
            raise UsageError(f"http_client must be an httpx.{kind.__name__}.")
        try:
            self._url = _parse_url(endpoint.url)
        except httpx.InvalidURL as error:
            raise UsageError(f"the server's URL is not valid: {error}") from None
        self._host = self._url.netloc.decode()
        if client is not None:
            endpoint.secrets.add_headers(client.headers)

    @cached_property
    def _transport_options(self) -> dict[str, Any]:
        proxy = proxy_for(self.endpoint.url)
        if proxy:
            self.endpoint.secrets.add_url(proxy)
        return {
            "verify": self._tls_context(),
            "proxy": proxy and httpx.Proxy(proxy),
            "limits": httpx.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS),
        }

    def _tls_context(self) -> ssl.SSLContext:
        if self._url.scheme != "https":  # loading the trusted certificates takes longer than many calls
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            return httpx.create_ssl_context()
        except OSError as error:
            raise UsageError(f"cannot load the certificates of SSL_CERT_FILE or SSL_CERT_DIR: {error}") from error

    def request(self, step: Fetch, *, longest_silence: float | None) -> httpx.Request:
        if self._closed:
            raise UsageError("this client is closed. Use it inside its `with` block, or make another.")
        method = "GET" if step.body is None else "POST"
        url = _parse_url(self.endpoint.address(step.path))
        headers = self.endpoint.headers
        if step.probe:
            headers = {**headers, PROBE_HEADER: "1"}
        connect = min(CONNECT_SECONDS, step.deadline.check())
        timeout = {"connect": connect, "read": longest_silence, "write": longest_silence, "pool": longest_silence}
        extensions = {"timeout": timeout}
        if self._builder:
            return self._builder.build_request(method, url, headers=headers, content=step.body, extensions=extensions)
        # Given a stream, httpx adds no headers of its own, which takes it a tenth of a call's CPU.
        headers = {"host": self._host, **headers}
        if step.body is not None:
            headers["content-length"] = str(len(step.body))
        body = httpx.ByteStream(step.body or b"")
        request = httpx.Request(method, url, headers=headers, stream=body, extensions=extensions)
        request.read()
        return request

    def failure(self, error: Exception, deadline: Deadline) -> NimkitError:
        """Raise it outside the `except` block, unchained: a library's error may quote the request or the reply."""
        if deadline.left() <= 0.005:
            return deadline.error()
        cause = self.endpoint.redact(_TLS_OBJECT.sub("", str(error))) or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            advice = "For a private CA, set SSL_CERT_FILE to its certificate."
            return ServerError(f"the certificate of {self.endpoint.url} is not trusted ({cause}). {advice}")
        advice = "Check the URL and that the server is up; wait_until_ready() waits for one that is starting."
        if not self._builder and self._transport_options["proxy"]:
            advice = "It goes through the environment's proxy: check that, or list the server in NO_PROXY."
        return ServerUnreachable(f"the connection to {self.endpoint.url} failed ({cause}). {advice}")


class Connection:
    """One connection at a time to the server, opened anew when it has ended."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._transport = httpx.HTTPTransport(**options)
        self._stream: Any = None
        self.idle_since = 0.0

    def open_socket(self) -> socket.socket | None:
        """The socket that the next request will use; None if it must connect first."""
        if self._stream is None or monotonic() - self.idle_since > _KEEP_ALIVE_SECONDS - 0.1:
            return None
        if self._stream.get_extra_info("is_readable"):  # between requests, that means closed
            return None
        return socket_of(self._stream)

    def send(self, request: httpx.Request) -> httpx.Response:
        response = self._transport.handle_request(request)
        self._stream = response.extensions.get("network_stream")
        return response

    def close(self) -> None:
        self._transport.close()


def socket_of(network_stream: Any) -> socket.socket | None:
    if network_stream is None:  # a transport with no network, as in tests
        return None
    found: socket.socket | None = network_stream.get_extra_info("socket")
    return found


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
            return Connection(self._transport_options)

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


class AsyncPool(_Connections):
    """aiohttp's connections, which belong to the event loop that opened them."""

    def __init__(self, endpoint: Endpoint, client: httpx.AsyncClient | None = None) -> None:
        super().__init__(endpoint, client, httpx.AsyncClient)
        self._client = client
        self._transports: dict[AbstractEventLoop, httpx.AsyncBaseTransport] = {}

    async def send(self, request: httpx.Request) -> httpx.Response:
        if self._client:
            return await self._client.send(request, stream=True)
        loop = get_running_loop()
        if loop not in self._transports:
            from httpx_aiohttp import AiohttpTransport

            self._transports[loop] = AiohttpTransport(**self._transport_options)
            for ended in [other for other in self._transports if other.is_closed()]:
                await self._transports.pop(ended).aclose()
        return await self._transports[loop].handle_async_request(request)

    async def close(self) -> None:
        self._closed = True
        while self._transports:
            await self._transports.popitem()[1].aclose()
