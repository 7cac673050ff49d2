"""One HTTP/1.1 connection on an event loop. llhttp, through httptools, reads the response."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import cast

import httpx
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
from multidict import CIMultiDict

_LONGEST_HEAD = 2**18
_MOST_UNREAD = 2**18  # past this, the server must wait for the reader


class AsyncConnection(asyncio.Protocol):
    def __init__(self) -> None:
        self.idle_since = 0.0
        self.is_open = True
        self.transport: asyncio.Transport
        self._response: DirectResponse | None = None

    def send(self, data: bytes, give_back: Callable[[AsyncConnection], None]) -> DirectResponse:
        self._response = DirectResponse(self, give_back)
        self.transport.write(data)
        return self._response

    def rest(self) -> None:
        """Its response has ended, and it may carry another request."""
        self._response = None
        self.idle_since = monotonic()

    def abort(self) -> None:
        self.is_open = False
        with suppress(RuntimeError):  # the loop has been closed
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._response is None:  # nobody asked, so it would be taken for the next request's answer
            self.abort()
        else:
            self._response.feed(data)

    def eof_received(self) -> None:
        self.is_open = False

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        response, self._response = self._response, None
        if response is not None:
            response.end(exc)


class DirectResponse:
    """The methods that begin with `on_` are the parser's."""

    def __init__(self, connection: AsyncConnection, give_back: Callable[[AsyncConnection], None]) -> None:
        self.status = 0
        self.headers: CIMultiDict[str] = CIMultiDict()
        self.has_arrived = False
        self._connection: AsyncConnection | None = connection
        self._give_back = give_back
        self._parser: HttpResponseParser | None = HttpResponseParser(self)
        self._head_size = 0
        self._chunks: list[bytes] = []
        self._unread = 0
        self._keeps_alive = False
        self._failure: str | None = None
        self._waiter: asyncio.Future[None] | None = None

    async def wait_for_head(self) -> None:
        while not self.status:
            await self._news()

    async def read(self) -> bytes:
        while not self._chunks and not self.has_arrived:
            await self._news()
        self._resume()
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)

    async def close(self) -> None:
        """Only the connection of a response that has come whole is kept. Any other is cut, which stops the server."""
        self._resume()
        connection, self._connection = self._connection, None
        self._parser = None
        if connection is None:
            return
        is_reusable = self.has_arrived and self._keeps_alive and connection.is_open
        if is_reusable and not connection.transport.get_write_buffer_size():  # a server may answer before it has read
            connection.rest()
        else:
            connection.abort()
        self._give_back(connection)

    def feed(self, data: bytes) -> None:
        if self._parser is None or self._connection is None:
            return
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self._break("the reply is not valid HTTP")
        if not self.status:
            self._head_size += len(data)
            if self._head_size > _LONGEST_HEAD:
                self._break("the reply's headers are too long")
        if self._unread > _MOST_UNREAD and self._connection.is_open:
            self._connection.transport.pause_reading()
        self._wake()

    def end(self, error: Exception | None) -> None:
        """The connection is gone."""
        has_length = "content-length" in self.headers or "transfer-encoding" in self.headers
        if self.status and not has_length and not error and not self._failure:
            self.has_arrived = True  # that is how such a body ends
        self._failure = self._failure or str(error or "") or "the server disconnected"
        self._wake()

    def on_message_begin(self) -> None:
        if self.has_arrived:
            raise HttpParserError("a second response")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # else it is a trailer
            self.headers.add(name.decode("latin-1"), value.decode(errors="surrogateescape").rstrip())

    def on_headers_complete(self) -> None:
        assert self._parser is not None
        status = self._parser.get_status_code()
        if status < 200:  # such as 100 Continue; the real one follows
            self.headers.clear()
            return
        self.status = status
        self._keeps_alive = self._parser.should_keep_alive()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._unread += len(chunk)

    def on_message_complete(self) -> None:
        self.has_arrived = bool(self.status)

    async def _news(self) -> None:
        if self._failure:
            raise httpx.ReadError(self._failure)
        self._waiter = asyncio.get_running_loop().create_future()
        await self._waiter

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    def _resume(self) -> None:
        if self._unread > _MOST_UNREAD and self._connection is not None and self._connection.is_open:
            self._connection.transport.resume_reading()
        self._unread = 0

    def _break(self, why: str) -> None:
        self._failure = why
        if self._connection is not None:
            self._connection.abort()
