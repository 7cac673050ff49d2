"""One event loop's connections straight to a server.

aiohttp's client takes as much CPU time for a request as all the rest of a small call, for redirects, cookies, forms
and tracing that are not wanted here.
"""

from __future__ import annotations

import asyncio
import socket
import ssl
from collections import deque
from contextlib import suppress
from functools import lru_cache
from time import monotonic
from typing import Any

import httpx
from aiohappyeyeballs import start_connection

from nimkit.transport.async_connection import AsyncConnection, DirectResponse
from nimkit.transport.connection import KEEP_ALIVE_SECONDS, Request

_ADDRESS_SECONDS = 10.0
_NEXT_ADDRESS_SECONDS = 0.25  # as RFC 8305 advises


class DirectSession:
    def __init__(self, url: httpx.URL, tls: ssl.SSLContext) -> None:
        self._loop = asyncio.get_running_loop()
        self._host = url.raw_host.decode()
        self._tls = tls if url.scheme == "https" else None
        self._port = url.port or (443 if self._tls else 80)
        self._connections: set[AsyncConnection] = set()
        self._idle: deque[AsyncConnection] = deque()  # the longest idle comes first
        self._sweep: asyncio.TimerHandle | None = None
        self._lookup: asyncio.Task[deque[Any] | str] | None = None
        self._lookup_expires = 0.0

    async def send(self, request: Request) -> DirectResponse:
        connection = self._take_idle() or await self._connect(request.connect_seconds)
        response = connection.send(_encoded(request), self._give_back)
        try:
            await response.wait_for_head()
        except BaseException:
            await response.close()
            raise
        return response

    async def close(self) -> None:
        connections, self._connections = self._connections, set()
        self._idle.clear()
        if self._loop.is_closed():  # nothing can be asked of it, and its sockets close when they are collected
            return
        if self._sweep:
            self._sweep.cancel()
        for connection in connections:
            connection.abort()
        await asyncio.sleep(0)  # the loop closes the sockets in its next turn

    def _take_idle(self) -> AsyncConnection | None:
        while self._idle:
            connection = self._idle.pop()
            if _is_usable(connection):
                return connection
            self._discard(connection)
        return None

    def _give_back(self, connection: AsyncConnection) -> None:
        if not connection.is_open or connection not in self._connections:
            self._discard(connection)
            return
        self._idle.append(connection)
        if self._sweep is None:
            self._sweep = self._loop.call_later(KEEP_ALIVE_SECONDS, self._discard_stale)

    def _discard_stale(self) -> None:
        while self._idle and not _is_usable(self._idle[0]):
            self._discard(self._idle.popleft())
        self._sweep = self._loop.call_later(KEEP_ALIVE_SECONDS, self._discard_stale) if self._idle else None

    def _discard(self, connection: AsyncConnection) -> None:
        self._connections.discard(connection)
        connection.abort()

    async def _connect(self, seconds: float) -> AsyncConnection:
        name = self._host if self._tls else None
        try:
            async with asyncio.timeout(seconds):
                opened = await start_connection(await self._addresses(), happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
                _, connection = await self._loop.create_connection(
                    AsyncConnection, sock=opened, ssl=self._tls, server_hostname=name
                )
        except TimeoutError:
            raise httpx.ConnectTimeout(f"no connection within {seconds:.0f} s") from None
        except OSError as error:
            self._lookup_expires = 0  # the server may have moved
            raise httpx.ConnectError(str(error)) from None
        self._connections.add(connection)
        return connection

    async def _addresses(self) -> list[Any]:
        """One lookup serves all the connections that open meanwhile, and each begins with the next address."""
        if self._lookup is None or (self._lookup.done() and monotonic() > self._lookup_expires):
            self._lookup = self._loop.create_task(self._look_up())
            self._lookup_expires = monotonic() + _ADDRESS_SECONDS
        addresses = await asyncio.shield(self._lookup)
        if isinstance(addresses, str):
            raise OSError(addresses)
        in_order = list(addresses)
        addresses.rotate(-1)
        return in_order

    async def _look_up(self) -> deque[Any] | str:
        """The addresses, or why there are none. An error would be logged if every caller had left."""
        with suppress(OSError, UnicodeError):  # an address needs no thread, of which the program may have none free
            return deque(
                socket.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
            )
        try:
            return deque(await self._loop.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM))
        except (OSError, UnicodeError) as error:
            return str(error)


def _is_usable(connection: AsyncConnection) -> bool:
    return connection.is_open and monotonic() - connection.idle_since < KEEP_ALIVE_SECONDS


def _encoded(request: Request) -> bytes:
    head = _head(request.method, request.address, tuple(request.headers.items()))
    if request.body is None:
        return head + b"\r\n"
    return b"%bContent-Length: %d\r\n\r\n%b" % (head, len(request.body), request.body)


@lru_cache(256)
def _head(method: str, address: str, headers: tuple[tuple[str, str], ...]) -> bytes:
    """The endpoint has checked the headers, and httpx escapes the path."""
    url = httpx.URL(address)
    fields = {"host": url.netloc.decode(), **dict(headers)}
    lines = [
        f"{method} {url.raw_path.decode()} HTTP/1.1",
        *(f"{name.title()}: {value}" for name, value in fields.items()),
    ]
    return "".join(f"{line}\r\n" for line in lines).encode()
