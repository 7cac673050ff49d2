import socket
from contextlib import ExitStack, suppress
from threading import Event, Thread
from types import SimpleNamespace

import pytest


@pytest.fixture
def raw_server():
    """Starts a server whose function gets each connection. `hung_up` is set when a client leaves first."""
    with ExitStack() as stack:

        def start(serve):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            hung_up = Event()

            def handle(connection):
                with connection:
                    try:
                        serve(connection)
                    except OSError:
                        hung_up.set()

            def accept():
                with suppress(OSError):
                    while True:
                        Thread(target=handle, args=[listener.accept()[0]], daemon=True).start()

            Thread(target=accept, daemon=True).start()
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
            return SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}", hung_up=hung_up)

        yield start
