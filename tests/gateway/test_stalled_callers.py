"""A caller that stops reading is dropped at the deadline, and its place is free again."""

import asyncio
import json
import socket

import pytest

from tests.gateway.support import CHAT, KEY, chat

LONG = "word " * 100_000


@pytest.fixture
def small_socket_buffers(monkeypatch):
    """The kernel would take megabytes off the gateway's hands."""
    accept = socket.socket.accept

    def accept_with_small_buffer(listener):
        connection, address = accept(listener)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
        return connection, address

    monkeypatch.setattr(socket.socket, "accept", accept_with_small_buffer)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("constraint", [{}, {"guided_json": {"type": "string"}}])
async def test_a_caller_that_stops_reading_is_dropped(serve, nim_mock, small_socket_buffers, constraint, stream):
    http = await serve(calls=1, deadline=1.5)
    nim_mock.script(json.dumps(LONG))
    body = json.dumps(chat(**constraint, stream=stream, max_tokens=200_000))
    head = f"POST /v1{CHAT} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {len(body)}\r\n\r\n"
    loop = asyncio.get_running_loop()
    with socket.socket() as caller:
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        caller.setblocking(False)
        await loop.sock_connect(caller, (http.base_url.host, http.base_url.port))
        await loop.sock_sendall(caller, (head + body).encode())
        assert await loop.sock_recv(caller, 12) == b"HTTP/1.1 200"
        async with asyncio.timeout(30):
            while 'outcome="disconnected"' not in (await http.get(http.metrics)).text:
                await asyncio.sleep(0.05)
            assert (await http.get("/models")).status_code == 200
            received = 0
            while chunk := await loop.sock_recv(caller, 2**20):
                received += len(chunk)
    assert received < len(LONG)
