"""HTTP as servers and proxies speak it, byte by byte. The sync client and httpx's own must read it alike."""

import asyncio
import gzip
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import httpx
import pytest

from nimkit import DeadlineExceeded, ServerUnreachable
from nimkit.transport.async_driver import AsyncDriver
from nimkit.transport.channels import AsyncChannel
from nimkit.transport.driver import Driver
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.http import AsyncPool, Pool
from nimkit.types.steps import Deadline, Fetch

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
STALE = HELLO.replace(b"hello", b"stale")
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3;x=y\r\nllo\r\n"
ZIPPED = gzip.compress(b"hello")
CLOSE = object()


@asynccontextmanager
async def answering(*pieces):
    """A server that writes these pieces for each request."""
    seen = SimpleNamespace(connections=[], heads=[], written=0, replies=0)

    async def handle(reader, writer):
        seen.connections.append(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                seen.heads.append(await reader.readuntil(b"\r\n\r\n"))
                for piece in pieces:
                    if piece is CLOSE:
                        writer.close()
                    else:
                        writer.write(piece)
                        await writer.drain()
                        await asyncio.sleep(0.001)
                        seen.written += 1
                seen.replies += 1
        writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1", 0) as server:
        seen.url = f"http://localhost:{server.sockets[0].getsockname()[1]}"
        yield seen
        for connection in seen.connections:
            connection.cancel()


@pytest.fixture(params=["async", "sync", "httpx"])
async def get(request):
    pools = {}

    async def get(url, seconds=10):
        def flow():
            return (yield Fetch("/v1/a b", Deadline(seconds)))

        if request.param == "sync":
            return await asyncio.to_thread(Driver(pools.setdefault(url, Pool(Endpoint(url))), flow()).run)
        own = client if request.param == "httpx" else None
        return await AsyncDriver(pools.setdefault(url, AsyncPool(Endpoint(url), own)), flow()).run()

    async with httpx.AsyncClient(verify=False) as client:
        yield get
    for pool in pools.values():
        if closing := pool.close():
            await closing


@pytest.mark.parametrize(
    ("pieces", "connections"),
    [
        ([HELLO], 1),
        ([HELLO[index : index + 1] for index in range(len(HELLO))], 1),
        ([CHUNKED, b"0\r\nTrailer: x\r\n\r\n"], 1),
        ([b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n", HELLO], 1),
        ([OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b" % (len(ZIPPED), ZIPPED)], 1),
        ([OK + b"Connection: close\r\nContent-Length: 5\r\n\r\nhello"], 2),
        ([b"HTTP/1.0 200 OK\r\n\r\nhel", b"lo", CLOSE], 2),
        ([HELLO, CLOSE], 2),
    ],
)
async def test_a_reply_is_read_however_it_is_framed_and_its_connection_kept_if_it_can_be(get, pieces, connections):
    async with answering(*pieces) as server:
        for turn in (1, 2):
            response = await get(server.url)
            assert (response.status, response.body) == (200, b"hello")
            assert "link" not in response.headers and "trailer" not in response.headers
            while server.replies < turn:  # a close comes after the body
                await asyncio.sleep(0.001)
            await asyncio.sleep(0.03)
    assert len(server.connections) == connections
    assert server.heads[0].lower().startswith(b"get /v1/a%20b http/1.1\r\nhost: localhost:")


@pytest.mark.parametrize(
    "pieces",
    [
        [CLOSE],
        [OK, CLOSE],
        [HELLO[:-1], CLOSE],
        [CHUNKED, CLOSE],
        [CHUNKED + b"nonsense\r\n"],
        [b"SSH-2.0-OpenSSH\r\n\r\n"],
        [OK + b"X: ", b"y" * 2**20],
        [OK + b"Content-Encoding: gzip\r\nContent-Length: 5\r\n\r\nhello"],
    ],
)
async def test_a_cut_or_broken_reply_never_passes_for_a_whole_one(get, pieces):
    async with answering(*pieces) as server:
        with pytest.raises(ServerUnreachable):
            await get(server.url)


async def test_a_reply_that_came_too_late_is_not_taken_for_the_next(get):
    async with answering(HELLO[:-1]) as server:
        for _ in range(2):
            with pytest.raises(DeadlineExceeded):
                await get(server.url, seconds=0.2)
    assert len(server.connections) == 2


@pytest.mark.parametrize("pieces", [[HELLO + STALE], [HELLO, STALE]])
async def test_a_response_that_nobody_asked_for_is_never_read(pieces):
    async with answering(*pieces) as server:
        channel = AsyncChannel(pool := AsyncPool(Endpoint(server.url)))
        for _ in range(2):
            assert (await channel.fetch(Fetch("/", Deadline(10)))).body == b"hello"
            await asyncio.wait_for(server.connections[-1], 10)  # it has been closed
        await pool.close()


async def test_a_slow_reader_holds_the_server_back_and_loses_nothing():
    async with answering(OK + b"Content-Length: %d\r\n\r\n" % 2**26, *[bytes(2**20)] * 64) as server:
        channel, size = AsyncChannel(pool := AsyncPool(Endpoint(server.url))), 0
        await channel.open(Fetch("/", Deadline(60)))
        await asyncio.sleep(0.3)
        assert server.written < 32
        while chunk := await channel.read(Deadline(60)):
            size += len(chunk)
        assert size == 2**26
        await pool.close()


async def test_idle_connections_are_closed(monkeypatch):
    monkeypatch.setattr("nimkit.transport.session.KEEP_ALIVE_SECONDS", 0.02)
    async with answering(HELLO) as server:
        pool = AsyncPool(Endpoint(server.url))
        await asyncio.gather(*(AsyncChannel(pool).fetch(Fetch("/", Deadline(10))) for _ in range(3)))
        await asyncio.wait_for(asyncio.gather(*server.connections), 10)
        await pool.close()
