"""One response at a time for one call. Whatever is read through a channel has lost its secrets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

import httpx

from nimkit.transport.connection import Connection, OpenResponse, Request, socket_of
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.http import AsyncPool, AsyncResponse, Pool, send_with, timeouts
from nimkit.transport.limits import MAX_REPLY_BYTES, too_large
from nimkit.transport.redaction import EventRedactor, Redactor
from nimkit.transport.secrets import strike
from nimkit.transport.threads import in_background, wait_for
from nimkit.transport.watchdog import Alarm
from nimkit.types.steps import Deadline, Fetch, Response

_CONNECTED = (".connect_tcp.complete", ".connect_unix_socket.complete", ".start_tls.complete")
_SHARED = (".response_closed.started", ".send_connection_init.started")  # back in its pool, or HTTP/2


class _Reply:
    """What the sync and the async channel do alike with a response."""

    def __init__(self, endpoint: Endpoint, step: Fetch, response: OpenResponse | AsyncResponse) -> None:
        self._endpoint = endpoint
        self._status = response.status
        self._headers = _redacted_headers(endpoint, response.headers)
        self._body = bytearray()
        self.is_stream = self._status == 200 and "event-stream" in response.headers.get("content-type", "")
        if self.is_stream:
            self._redactor: Redactor = EventRedactor(endpoint.secrets, step.body)
        else:
            self._redactor = Redactor(endpoint.secrets, step.body, is_error=self._status >= 300)

    def head(self) -> Response:
        return Response(self._status, self._headers, None)

    def keep(self, chunk: bytes) -> None:
        self._body += chunk
        if len(self._body) > MAX_REPLY_BYTES:
            raise too_large(self._endpoint)

    def whole(self) -> Response:
        return Response(self._status, self._headers, self._redactor.strike(bytes(self._body)))

    def hand_on(self, chunk: bytes) -> bytes:
        """What may be read now that this chunk has come, which may be nothing yet."""
        if not self._endpoint.secrets.in_errors:
            return chunk
        safe = self._redactor.feed(chunk)
        if self._redactor.held > MAX_REPLY_BYTES:
            raise too_large(self._endpoint)
        return safe


def _redacted_headers(endpoint: Endpoint, headers: Mapping[str, str]) -> Mapping[str, str]:
    secrets = endpoint.secrets.in_errors
    if not secrets:
        return headers
    values = _raw("\n".join(headers.values()))
    if strike(secrets, values) == values:
        return headers
    return httpx.Headers([(_raw(name), strike(secrets, _raw(value))) for name, value in headers.items()])


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class Channel:
    """The open response of one sync call. An alarm holds it to its deadline."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._connection: Connection | None = None
        self._response: OpenResponse | None = None
        self._reply: _Reply
        self._chunks: Iterator[bytes] = iter(())
        self._alarm = Alarm()
        self._deadline: Deadline | None = None
        self._is_cancelled = False

    def fetch(self, step: Fetch) -> Response:
        self.hang_up()
        self._alarm = Alarm()
        self._check(step.deadline)
        self._hold_to(step.deadline)
        response = self._response = self._guarded(partial(self._send, step), step.deadline)
        self._chunks = response.chunks
        self._reply = _Reply(self._pool.endpoint, step, response)
        if self._reply.is_stream:
            return self._reply.head()
        while chunk := self._next_chunk(step.deadline):
            self._reply.keep(chunk)
        self.hang_up()
        return self._reply.whole()

    def read(self, deadline: Deadline) -> bytes:
        """The next bytes of the open stream, empty at its end."""
        if deadline is not self._deadline:
            self._hold_to(deadline)
        while True:
            chunk = self._next_chunk(deadline)
            safe = self._reply.hand_on(chunk)
            if safe or not chunk:
                return safe

    def hang_up(self) -> None:
        if self._deadline is None:
            return
        self._alarm.clear()
        self._deadline = None
        if self._response is not None:
            self._response.close()
        if self._connection is not None:
            self._pool.give_back(self._connection)
        self._response = self._connection = None

    def cancel(self) -> None:
        """From any thread: end the request, and make this and every later step raise CancelledError."""
        self._is_cancelled = True
        self._alarm.fire()

    def _hold_to(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._alarm.set(deadline)

    def _check(self, deadline: Deadline) -> None:
        if self._is_cancelled:
            from asyncio import CancelledError  # sync programs start without it

            raise CancelledError
        deadline.check()

    def _send(self, step: Fetch) -> OpenResponse:
        request = self._pool.request(step)
        if self._pool.client:  # it does not tell which of its connections a request takes
            return self._send_in_background(partial(send_with, self._pool.client), request, step.deadline)
        connection = self._connection = self._pool.take()
        open_socket = connection.open_socket()
        if open_socket is None:  # nothing can interrupt the lookup of a name
            return self._send_in_background(connection.send, request, step.deadline)
        self._alarm.guard(open_socket)
        response = connection.send(request, timeouts(request, step.deadline.check()))
        if response.socket is not open_socket:  # the connection to a proxy was made anew
            self._alarm.guard(response.socket)
        return response

    def _send_in_background(
        self, send: Callable[[Request, dict[str, Any]], OpenResponse], request: Request, deadline: Deadline
    ) -> OpenResponse:
        extensions = timeouts(request, deadline.check()) | {"trace": partial(_follow_socket, self._alarm)}
        sending = in_background(partial(send, request, extensions))
        try:
            wait_for(sending, deadline)
        except BaseException:
            self._connection = None  # the other thread still uses it
            self._alarm.fire()
            sending.add_done_callback(_discard)
            raise
        response = sending.result()
        if response.socket is not None:
            self._alarm.guard(response.socket)
        return response

    def _next_chunk(self, deadline: Deadline) -> bytes:
        chunk: bytes = self._guarded(partial(next, self._chunks, b""), deadline)
        self._check(deadline)  # a socket that was shut reads like the end of a body
        return chunk

    def _guarded(self, operation: Callable[[], Any], deadline: Deadline) -> Any:
        try:
            return operation()
        except Exception as error:
            if not _is_broken_connection(error):
                raise
            failure = self._pool.failure(error, deadline)
        self.hang_up()
        self._check(deadline)
        raise failure


def _follow_socket(alarm: Alarm, event: str, details: dict[str, Any]) -> None:
    """httpx's `trace` extension, which is the only way to learn of a socket before its response."""
    if event.endswith(_CONNECTED):
        alarm.guard(socket_of(details["return_value"]))
    elif event.endswith(_SHARED):
        alarm.guard(None)


def _discard(sending: Future[OpenResponse]) -> None:
    if sending.exception() is None:
        sending.result().close()


class AsyncChannel:
    """The open response of one async call. The driver holds it to its deadline, by cancelling."""

    def __init__(self, pool: AsyncPool) -> None:
        self._pool = pool
        self._response: AsyncResponse | None = None
        self._reply: _Reply

    @property
    def is_stream(self) -> bool:
        return self._reply.is_stream

    @property
    def has_arrived(self) -> bool:
        """Whether the body is known to be here whole, so that no read will wait."""
        return self._response is not None and self._response.has_arrived

    async def open(self, step: Fetch) -> Response:
        """Send a request, and leave the body of its response to `read`."""
        await self.hang_up()
        response = self._response = await self._send(step)
        self._reply = _Reply(self._pool.endpoint, step, response)
        return self._reply.head()

    async def fetch(self, step: Fetch) -> Response:
        head = await self.open(step)
        if self._reply.is_stream:
            return head
        while chunk := await self._next_chunk(step.deadline):
            self._reply.keep(chunk)
        await self.hang_up()
        return self._reply.whole()

    async def read(self, deadline: Deadline) -> bytes:
        """The next bytes of the open body, empty at its end."""
        while True:
            chunk = await self._next_chunk(deadline)
            safe = self._reply.hand_on(chunk)
            if safe or not chunk:
                return safe

    async def hang_up(self) -> None:
        response, self._response = self._response, None
        if response is not None:
            await response.close()

    async def _send(self, step: Fetch) -> AsyncResponse:
        request = self._pool.request(step)
        try:
            return await self._pool.send(request)
        except Exception as error:
            if not _is_broken_connection(error):
                raise
            failure = self._pool.failure(error, step.deadline)
        raise failure

    async def _next_chunk(self, deadline: Deadline) -> bytes:
        if self._response is None:
            return b""
        try:
            return await self._response.read()
        except Exception as error:
            if not _is_broken_connection(error):
                raise
            failure = self._pool.failure(error, deadline)
        await self.hang_up()
        raise failure


def _is_broken_connection(error: Exception) -> bool:
    if isinstance(error, httpx.HTTPError | httpx.StreamError):
        return True
    # Neither library's errors have one base class, and neither is loaded until it is needed.
    return type(error).__module__.startswith(("aiohttp", "httpcore"))
