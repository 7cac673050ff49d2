"""A mock server that a test, or the command line, starts and controls."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from nimkit_mock.script import Script
from nimkit_mock.settings import Settings

if TYPE_CHECKING:
    from nimkit_mock.server import Server

Body = dict[str, Any]


@dataclass
class Record:
    """What the server saw and did."""

    limit: int  # of request bodies; the oldest go first
    requests: list[Body] = field(default_factory=list)
    probes: list[Body] = field(default_factory=list)
    injected: Counter[str] = field(default_factory=Counter)
    disconnects: int = 0
    error: Exception | None = None

    def keep(self, body: Body, *, is_probe: bool) -> None:
        kept = self.probes if is_probe else self.requests
        kept.append(body)
        if len(kept) > self.limit:
            del kept[0]


class _Live(NamedTuple):
    """A started server, and what another thread needs to reach it."""

    server: Server
    loop: asyncio.AbstractEventLoop
    stopping: asyncio.Event


class Mock:
    """A server on a thread of its own and a free loopback port. The keywords are those of `Settings`."""

    def __init__(self, profile: str = Settings.profile, *, keep: int = 10_000, **settings: Any) -> None:
        self.settings = Settings(profile, **settings)
        self._script, self._record = Script(), Record(keep)
        self.requests, self.probes = self._record.requests, self._record.probes
        self.injected = self._record.injected
        self.url = ""
        self._live: _Live | None = None

    @property
    def disconnects(self) -> int:
        """How many callers left before their answer was complete."""
        return self._record.disconnects

    @property
    def running(self) -> int:
        """How many answers are being generated now."""
        return self._live.server.engine.running if self._live else 0

    def script(self, *steps: Any) -> None:
        """Queues answers, one a request: text, plain data, a Reply, a Fault, or a function of the body."""
        self._script.steps.extend(steps)

    def respond(self, function: Callable[[Body], Any] | None) -> None:
        """Answers every request that the script does not. Where it returns None, the mock generates."""
        self._script.responder = function

    def configure(self, **changes: Any) -> None:
        """Changes settings for every request sent from now on. `load_seconds` starts a new loading period."""
        self.settings = replace(self.settings, **changes)
        if self._live:
            server, loop, _ = self._live
            if threading.current_thread() is self._thread:  # from a scripted function
                server.configure(self.settings, list(changes))
            else:
                loop.call_soon_threadsafe(server.configure, self.settings, list(changes))

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, host: str = "127.0.0.1", ports: Sequence[int] = (0,)) -> Self:
        started: Future[None] = Future()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(host, ports, started)), name="nimkit-mock", daemon=True
        )
        self._thread.start()
        started.result()
        return self

    def stop(self) -> None:
        """Drops running answers. Raises what a scripted function raised, since its caller saw only a 500."""
        self._shut_down()
        error, self._record.error = self._record.error, None
        if error:
            raise error

    def run(self, host: str, ports: Sequence[int], announce: Callable[[str], None]) -> None:
        """Serves until SIGTERM or SIGINT, as a container does."""
        signalled = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: signalled.set())
        announce(self.start(host, ports).url)
        while not signalled.wait(0.2):  # a signal that lands on another thread does not end a wait
            pass
        self._shut_down()

    def _shut_down(self) -> None:
        if self._live:
            _, loop, stopping = self._live
            self._live = None
            loop.call_soon_threadsafe(stopping.set)
            self._thread.join()

    async def _serve(self, host: str, ports: Sequence[int], started: Future[None]) -> None:
        try:
            from nimkit_mock.server import Server  # aiohttp and llguidance are slow to import

            server, stopping = Server(self.settings, self._script, self._record), asyncio.Event()
            async with server.listening(host, ports) as port:
                address = f"[{host}]" if ":" in host else host
                self.url = f"http://{address}:{port}/v1"
                self._live = _Live(server, asyncio.get_running_loop(), stopping)
                started.set_result(None)
                await stopping.wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)
