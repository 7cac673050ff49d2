"""Many prompts at bounded concurrency: what to start, what to hand out, and when to give up."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable, Iterable
from typing import Generic, TypeAlias, TypeVar

from nimkit.errors import (
    AccessDenied,
    DeadlineExceeded,
    ModelNotFound,
    NimkitError,
    PromptError,
    RequestRejected,
    ServerError,
    UsageError,
)
from nimkit.server.health import outage
from nimkit.server.server import Server
from nimkit.server.throttle import Throttle
from nimkit.types.messages import Prompt
from nimkit.types.options import whole_number
from nimkit.types.result import Result
from nimkit.types.steps import Flow

T = TypeVar("T")

Outcome: TypeAlias = Result[T] | NimkitError
Finished: TypeAlias = tuple[int, Outcome[T] | None, BaseException | None]

MOST_HELD = 4096
"""Outcomes that may wait behind one slow call before no further call is started."""

_OUTAGE = 16  # calls in a row that got no reply, each through all its retries
_HEALTH_SECONDS = 5.0


class Batch(Generic[T]):
    """While it `has_room`, a driver reads a prompt and runs the flow from `start`; it yields what is `ready`."""

    def __init__(
        self,
        server: Server,
        call: Callable[[Prompt, Throttle], Flow[Result[T]]],
        concurrency: int,
        ordered: bool,
    ) -> None:
        self._concurrency = whole_number("concurrency", concurrency, least=1)
        self._server = server
        self._call = call
        self._ordered = ordered
        self._throttle = Throttle(concurrency)
        self._held: dict[int, Outcome[T]] = {}
        self._started = self._handed = self._failures_in_a_row = 0
        self.reading = True
        self._fatal: BaseException | None = None
        self._crashed: set[int] = set()
        self._unreadable: Exception | None = None
        self.running = 0

    def has_room(self) -> bool:
        # Far ahead only of a slow call, never of a slow reader.
        ahead = self._concurrency + (MOST_HELD if self._next() is None else self._concurrency)
        return self.reading and self.running < self._concurrency and self._started - self._handed < ahead

    def start(self, prompt: Prompt) -> tuple[int, Flow[Outcome[T]]]:
        self._started += 1
        self.running += 1
        return self._started - 1, self._outcome(prompt)

    def stop_reading(self, error: Exception) -> None:
        """The prompts ended or broke off. The calls under way are still finished and handed out."""
        self.reading = False
        if not isinstance(error, StopIteration | StopAsyncIteration):
            self._unreadable = error

    def finish(self, index: int, outcome: Outcome[T] | None, crash: BaseException | None) -> None:
        self.running -= 1
        if outcome is not None:
            self._held[index] = outcome
        else:
            self._fatal = self._fatal or crash
            self._crashed.add(index)
            self.close()

    def ready(self) -> tuple[int, Outcome[T]] | None:
        """The next outcome, or None to wait for one. What ends the batch is raised after those before it."""
        if (index := self._next()) is not None:
            self._handed += 1
            return index, self._held.pop(index)
        at_the_end = not self.running or (self._ordered and self._handed in self._crashed)
        if at_the_end and (error := self._fatal or self._unreadable):
            raise error
        return None

    def close(self) -> None:
        """Calls that are still under way send nothing more."""
        self.reading, self._throttle.closed = False, True

    def _next(self) -> int | None:
        if self._ordered:
            return self._handed if self._handed in self._held else None
        return next(iter(self._held), None)

    def _outcome(self, prompt: Prompt) -> Flow[Outcome[T]]:
        try:
            result = yield from self._call(prompt, self._throttle)
        except NimkitError as error:
            if (yield from self._ends_the_batch(error)):
                raise
            return error.with_traceback(None)
        self._failures_in_a_row = 0
        return result

    def _ends_the_batch(self, error: NimkitError) -> Flow[bool]:
        """Whether every other prompt would fail the same way."""
        if isinstance(error, UsageError):
            return not isinstance(error, PromptError)
        status = error.status if isinstance(error, ServerError) else None
        about_this_prompt = isinstance(error, RequestRejected) and status in (400, 422)
        if about_this_prompt or not isinstance(error, ServerError | DeadlineExceeded):
            return False
        self._failures_in_a_row += 1
        # Once the server has answered one prompt, a 403 or a 404 may be a filter's verdict on another.
        misdirected = isinstance(error, AccessDenied | ModelNotFound) or status in (301, 302, 307, 308, 404, 405)
        if status == 401 or self._failures_in_a_row >= _OUTAGE or (misdirected and not self._throttle.successes):
            return True
        if status is not None and status < 500:
            return False
        return (yield from outage(self._server.endpoint, _HEALTH_SECONDS)) is not None


def check_prompts(prompts: object) -> None:
    if isinstance(prompts, str | bytes) or not isinstance(prompts, Iterable | AsyncIterable):
        raise UsageError("prompts must be an iterable of prompts; for one prompt, use generate().")
