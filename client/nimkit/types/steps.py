"""The I/O that a flow can ask for.

All of the SDK's logic is written as flows: generators that yield a step and are sent its outcome.
A flow never touches a socket or sleeps, so one copy serves the sync and the async driver.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from time import monotonic
from typing import Any, TypeAlias, TypeVar

from nimkit.errors import DeadlineExceeded

T = TypeVar("T")


class Deadline:
    """One limit in time, shared by every step of a call."""

    __slots__ = ("_ends", "seconds")

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._ends = monotonic() + seconds

    def left(self) -> float:
        return self._ends - monotonic()

    def check(self) -> float:
        """The seconds left, which must be some."""
        left = self._ends - monotonic()
        if left <= 0:
            raise self.error()
        return left

    def error(self) -> DeadlineExceeded:
        return DeadlineExceeded(
            f"no usable answer within {self.seconds:g} s. "
            "Raise `deadline`, ask for a shorter answer, or lower the load on the server."
        )


@dataclass(slots=True)
class Fetch:
    """Send a request, a POST if it has a body. The outcome is a `Response`."""

    path: str
    deadline: Deadline
    body: bytes | None = None
    probe: bool = False


@dataclass(slots=True)
class Response:
    """`body` is None for an event stream, which stays open for `Read` until `HangUp` or the next `Fetch`."""

    status: int
    headers: Mapping[str, str]
    body: bytes | None


@dataclass(slots=True)
class Read:
    """The outcome is the next bytes of the open stream, empty at its end."""

    deadline: Deadline


class HangUp:
    """Close the open stream, which also stops the server's work on it."""


@dataclass(slots=True)
class Sleep:
    seconds: float


@dataclass(slots=True)
class Wait:
    """Wait for another call, which may run in another thread or event loop."""

    future: Future[Any]
    deadline: Deadline


@dataclass(slots=True)
class Await:
    """Finish what a user's async function returned."""

    awaitable: Awaitable[Any]
    deadline: Deadline


@dataclass(slots=True)
class Block:
    """Call a function that may block, without holding up an event loop."""

    function: Callable[[], Any]
    deadline: Deadline
    must_finish: bool = False
    """For a write: once begun it runs to its end, and the process waits for it before it exits."""


@dataclass(slots=True)
class Gather:
    """Run flows side by side. The outcome is the list of their values; the first error ends them all."""

    flows: Sequence[Flow[Any]]
    concurrency: int


@dataclass(slots=True)
class Partial:
    """Hand a partial value to the reader of a stream."""

    value: Any
    attempt: int


Step: TypeAlias = Fetch | Read | HangUp | Sleep | Wait | Await | Block | Gather | Partial
Flow: TypeAlias = Generator[Step, Any, T]
