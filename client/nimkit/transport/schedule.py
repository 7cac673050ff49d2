"""What a driver needs to know of a batch."""

from __future__ import annotations

from collections import deque
from typing import Any, Generic, Protocol, TypeVar

from nimkit.types.steps import Flow

T = TypeVar("T")


class Schedule(Protocol[T]):
    """Decides when each flow of a batch starts, and when its outcome, a `T`, is handed out."""

    @property
    def reading(self) -> bool:
        """Whether more prompts may be read."""

    @property
    def running(self) -> int:
        """How many flows have started and not finished."""

    def has_room(self) -> bool:
        """Whether the next prompt should be read now."""

    def start(self, prompt: Any) -> tuple[int, Flow[T]]:
        """The prompt's index, and the flow to run for it."""

    def stop_reading(self, error: Exception) -> None:
        """Reading the next prompt raised this, which may be the plain end of the prompts."""

    def finish(self, index: int, outcome: T | None, crash: BaseException | None) -> None:
        """A flow returned an outcome, or raised."""

    def ready(self) -> tuple[int, T] | None:
        """The next outcome to hand out, if there is one. Raises what ends the batch."""

    def close(self) -> None:
        """Nobody will read further outcomes."""


class AllAtOnce(Generic[T]):
    """The schedule of a `Gather`, whose prompts are the flows themselves."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._started = 0
        self._finished: deque[tuple[int, T]] = deque()
        self._crash: BaseException | None = None
        self.reading = True
        self.running = 0

    def has_room(self) -> bool:
        return self.reading and self.running < self._concurrency

    def start(self, prompt: Flow[T]) -> tuple[int, Flow[T]]:
        self._started += 1
        self.running += 1
        return self._started - 1, prompt

    def stop_reading(self, error: Exception) -> None:
        self.close()

    def finish(self, index: int, outcome: T | None, crash: BaseException | None) -> None:
        self.running -= 1
        if outcome is not None:
            self._finished.append((index, outcome))
        else:
            self._crash = self._crash or crash
            self.close()

    def ready(self) -> tuple[int, T] | None:
        if self._crash:
            raise self._crash
        return self._finished.popleft() if self._finished else None

    def close(self) -> None:
        self.reading = False
