"""The only module that touches httpx: connections, and one response at a time on them.

Requests go straight to a transport. httpx's client adds cookies, redirects and a shared pool, none of
which is wanted here, and its pool's cost grows with the square of the calls in flight.
"""

from __future__ import annotations

import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from threading import Timer
from typing import TYPE_CHECKING, Any

import httpx

from nimkit.errors import NimkitError, ServerError, ServerUnreachable, UsageError
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.limits import MAX_REPLY_BYTES, too_large
from nimkit.transport.proxy import proxy_for
from nimkit.types.steps import Deadline, Fetch, Response

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

CONNECT_SECONDS = 10.0
_KEEP_ALIVE_SECONDS = 4.0  # under uvicorn's 5, so that no request races the server's close
_BROKEN = (httpx.HTTPError, httpx.StreamError)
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

    @cached_property
    def _transport_options(self) -> dict[str, Any]:
        proxy = proxy_for(self.endpoint.url)
        try:
            # Loading the trusted certificates takes longer than many calls, and plain HTTP needs none.
            trust = (
                httpx.create_ssl_context() if self._url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            )
        except OSError as error:
            raise UsageError(f"cannot load the certificates of SSL_CERT_FILE or SSL_CERT_DIR: {error}") from error
        return {
            "verify": trust,
            "proxy": proxy and httpx.Proxy(proxy),
            "limits": httpx.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS),
        }

    def request(self, step: Fetch, patience: float | None) -> httpx.Request:
        if self._closed:
            raise UsageError("this client is closed. Use it inside its `with` block, or make another.")
        headers = {**self.endpoint.headers, "x-nimkit-probe": "1"} if step.probe else self.endpoint.headers
        connect = min(CONNECT_SECONDS, step.deadline.check())
        method, url = "GET" if step.body is None else "POST", _parse_url(self.endpoint.address(step.path))
        limits = {"timeout": {"connect": connect, "read": patience, "write": patience, "pool": patience}}
        if self._builder:
            return self._builder.build_request(method, url, headers=headers, content=step.body, extensions=limits)
        # Given a stream, httpx adds no headers of its own, which takes it a tenth of a call's CPU.
        headers = {"host": self._host, **headers}
        if step.body is not None:
            headers["content-length"] = str(len(step.body))
        body = httpx.ByteStream(step.body or b"")
        request = httpx.Request(method, url, headers=headers, stream=body, extensions=limits)
        request.read()
        return request

    def failure(self, error: Exception, deadline: Deadline) -> NimkitError:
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


def _is_event_stream(response: httpx.Response) -> bool:
    return response.status_code == 200 and "event-stream" in response.headers.get("content-type", "")


class Pool(_Connections):
    """A stack of idle transports with one connection each: the same cost at any number of threads."""

    def __init__(self, endpoint: Endpoint, client: httpx.Client | None = None) -> None:
        super().__init__(endpoint, client, httpx.Client)
        self.client = client
        self._idle: list[httpx.HTTPTransport] = []
        self._pid = os.getpid()

    def take(self) -> httpx.HTTPTransport:
        if self._pid != os.getpid():  # a forked child must not read its parent's replies
            self._pid, self._idle = os.getpid(), []
        try:
            return self._idle.pop()
        except IndexError:
            return httpx.HTTPTransport(**self._transport_options)

    def give_back(self, transport: httpx.HTTPTransport) -> None:
        self._idle.append(transport)
        if self._closed:
            self.close()

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


class Channel:
    """The open response of one sync call."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._transport: httpx.HTTPTransport | None = None
        self._response: httpx.Response | None = None
        self._chunks: Iterator[bytes] = iter(())
        self._alarm: Timer | None = None
        self._watched: Deadline | None = None

    def fetch(self, step: Fetch) -> Response:
        self.hang_up()
        request = self._pool.request(step, patience=step.deadline.check())
        try:
            if self._pool.client:
                response = self._pool.client.send(request, stream=True)
            else:
                self._transport = self._pool.take()
                response = self._transport.handle_request(request)
            self._response, self._chunks = response, response.iter_bytes()
            if _is_event_stream(response):
                return Response(200, response.headers, None)
            request.extensions["timeout"]["read"] = step.deadline.check()
            body = bytearray(next(self._chunks, b""))
            if str(len(body)) == response.headers.get("content-length"):
                body += b"".join(self._chunks)
        except _BROKEN as error:
            self.hang_up()
            raise self._pool.failure(error, step.deadline) from error
        while not response.is_closed and (chunk := self.read(step.deadline)):
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise too_large(self._pool.endpoint)
        self.hang_up()
        return Response(response.status_code, response.headers, bytes(body))

    def read(self, deadline: Deadline) -> bytes:
        if deadline is not self._watched:
            self._watch(deadline)
        try:
            chunk = next(self._chunks, b"")
        except _BROKEN as error:
            self.hang_up()
            raise self._pool.failure(error, deadline) from error
        deadline.check()
        return chunk

    def hang_up(self) -> None:
        self._unwatch()
        if self._response is not None:
            self._response.close()
        if self._transport is not None:
            self._pool.give_back(self._transport)
        self._response = self._transport = None

    def _watch(self, deadline: Deadline) -> None:
        """A socket's time-out starts anew with each read, so a timer has to end a reply that trickles."""
        self._unwatch()
        self._watched = deadline
        response = self._response
        if response is not None and response.http_version != "HTTP/2":  # there, other calls share the socket
            self._alarm = Timer(max(0, deadline.left()), _shut, [response])
            self._alarm.daemon = True
            self._alarm.start()

    def _unwatch(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm = self._watched = None


def _shut(response: httpx.Response) -> None:
    with suppress(KeyError, OSError):
        if not response.is_closed:
            response.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_RDWR)


class AsyncPool(_Connections):
    """aiohttp's connections, which belong to the event loop that opened them."""

    def __init__(self, endpoint: Endpoint, client: httpx.AsyncClient | None = None) -> None:
        super().__init__(endpoint, client, httpx.AsyncClient)
        self._client = client
        self._transports: dict[AbstractEventLoop, httpx.AsyncBaseTransport] = {}

    async def send(self, request: httpx.Request, loop: AbstractEventLoop) -> httpx.Response:
        if self._client:
            return await self._client.send(request, stream=True)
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


class AsyncChannel:
    """The open response of one async call. The driver holds it to its deadline, by cancelling."""

    def __init__(self, pool: AsyncPool) -> None:
        self._pool = pool
        self._response: httpx.Response | None = None
        self._chunks: AsyncIterator[bytes]

    async def open(self, step: Fetch, loop: AbstractEventLoop) -> httpx.Response:
        """Send a request, and leave the body of its response to `read`."""
        await self.hang_up()
        request = self._pool.request(step, patience=None)
        try:
            response = self._response = await self._pool.send(request, loop)
        except Exception as error:
            # httpx-aiohttp lets some of aiohttp's own errors through, such as a reply that is not HTTP.
            if isinstance(error, _BROKEN) or type(error).__module__.startswith("aiohttp"):
                raise self._pool.failure(error, step.deadline) from None  # aiohttp's errors quote the key
            raise
        self._chunks = response.aiter_bytes()
        return response

    async def fetch(self, step: Fetch, loop: AbstractEventLoop) -> Response:
        response = await self.open(step, loop)
        if _is_event_stream(response):
            return Response(200, response.headers, None)
        body = await self.read_rest(step.deadline)
        await self.hang_up()
        return Response(response.status_code, response.headers, body)

    async def read_rest(self, deadline: Deadline) -> bytes:
        body = bytearray()
        while chunk := await self.read(deadline):
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise too_large(self._pool.endpoint)
        return bytes(body)

    async def read(self, deadline: Deadline) -> bytes:
        try:
            return await anext(self._chunks, b"")
        except _BROKEN as error:
            await self.hang_up()
            raise self._pool.failure(error, deadline) from None

    async def hang_up(self) -> None:
        response, self._response = self._response, None
        if response is not None and not response.is_closed:
            await response.aclose()
