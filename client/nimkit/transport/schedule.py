"""What a driver needs to know of a batch."""

from __future__ import annotations

from typing import Any, Protocol, TypeVar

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
