"""The processes of a comparison: one for the mock, and one for each contender."""

import os
import signal
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging import CRITICAL, disable
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar, cast

T = TypeVar("T")

_NO_TELEMETRY = {
    "NVIDIA_USAGE_TELEMETRY_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "no_proxy": "*",
}
_AMBIENT = ("NIM_", "NVIDIA_", "OPENAI_", "VLLM_", "LANGCHAIN_", "LANGSMITH_", "LOGFIRE_")


class Overran(Exception):
    """A worker passed its limit in time, and has ended."""


class Failed(Exception):
    """A function raised in a worker. Only the text comes back, since not every error can be pickled."""


class Worker:
    """Runs functions in a process of its own, which starts anew after one has overrun."""

    def __init__(self, prepare: Callable[[], object] = dict) -> None:
        self._prepare = prepare
        self._pipe: Connection | None = None

    def run(self, function: Callable[..., T], *arguments: Any, cpu: float = 0, wall: float = 120) -> T:
        if self._pipe is None:
            context = get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=[theirs], daemon=True)
            self._process.start()
            theirs.close()
            self.run(self._prepare)
        self._pipe.send((function, arguments, cpu, wall))
        try:
            outcome = self._pipe.recv()
        except EOFError:
            self._process.join()
            self._pipe = None
            limit_signal = signal.SIGPROF if cpu else signal.SIGALRM
            if self._process.exitcode == -limit_signal:
                raise Overran from None
            raise Failed(f"the process ended with {self._process.exitcode}") from None
        if isinstance(outcome, Failed):
            raise outcome
        return cast(T, outcome)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pipe:
            self._process.kill()
            self._process.join()


def _serve(pipe: Connection) -> None:
    _isolate()
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            function, arguments, cpu, wall = pipe.recv()
            # Neither signal has a handler, so each ends the process whatever it is doing.
            signal.setitimer(signal.ITIMER_PROF, cpu)
            signal.setitimer(signal.ITIMER_REAL, wall)
            try:
                outcome = function(*arguments)
            except Exception as error:
                outcome = Failed(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            pipe.send(outcome)


def _isolate() -> None:
    """No key of the user's, no telemetry, no logging, and no host but the mock's."""
    for name in [name for name in os.environ if name.startswith(_AMBIENT)]:
        del os.environ[name]
    os.environ.update(_NO_TELEMETRY)
    warnings.simplefilter("ignore")
    disable(CRITICAL)
    resolve = socket.getaddrinfo

    def loopback_only(host: Any, *arguments: Any, **options: Any) -> Any:
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise OSError(f"a contender may call only the mock, not {host!r}")
        return resolve(host, *arguments, **options)

    socket.getaddrinfo = loopback_only


@contextmanager
def mock_process(respond: Callable[[dict[str, Any]], Any], **settings: Any) -> Iterator[str]:
    """The URL of a mock whose CPU time and memory are not the client's."""
    with Worker() as worker:
        yield worker.run(start_mock, respond, settings)


def start_mock(respond: Callable[[dict[str, Any]], Any], settings: dict[str, Any]) -> str:
    from nimkit_mock import Mock

    mock = Mock(keep=0, **settings).start()
    mock.respond(respond)
    return mock.url
