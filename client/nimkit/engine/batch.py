"""Many prompts at bounded concurrency: what to start, what to hand out, and when to give up."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from typing import Any, Generic, TypeAlias, TypeVar

from nimkit.errors import (
    DeadlineExceeded,
    ModelNotFound,
    NimkitError,
    PromptError,
    ServerError,
    UsageError,
)
from nimkit.protocol.faults import is_bad_request, is_wrong_key, may_be_down, may_be_wrong_place
from nimkit.server.health import outage
from nimkit.server.server import Server
from nimkit.server.throttle import Throttle
from nimkit.types.messages import Prompt
from nimkit.types.options import whole_number
from nimkit.types.result import Result
from nimkit.types.steps import Flow

T = TypeVar("T")

Outcome: TypeAlias = Result[T] | NimkitError

MOST_HELD = 4096
"""Outcomes that may wait behind one slow call before no further call is started."""

_FAILURES_BEFORE_A_TEST = 16  # calls in a row that got no reply, each through all its retries
_TEST_PROMPT = "This is a test. Give the shortest answer that fits."
_HEALTH_SECONDS = 5.0


class Batch(Generic[T]):
    """While it `has_room`, a driver reads a prompt and runs the flow from `start`; it yields what is `ready`."""

    def __init__(
        self,
        server: Server,
        call: Callable[[Prompt, Throttle], Flow[Result[T]]],
        concurrency: int,
        *,
        ordered: bool,
    ) -> None:
        self._concurrency = whole_number("concurrency", concurrency, least=1)
        self._server = server
        self._call = call
        self._ordered = ordered
        self._throttle = Throttle(concurrency)
        self.reading = True
        self.running = 0
        self._started = 0
        self._handed_out = 0
        self._held: dict[int, Outcome[T]] = {}
        self._failures_in_a_row = 0
        self._is_testing = False
        self._fatal: BaseException | None = None
        self._crashed: set[int] = set()
        self._source_error: Exception | None = None

    def has_room(self) -> bool:
        if not self.reading or self._is_testing or self.running >= self._concurrency:
            return False
        # The batch runs far ahead of a slow call, but not of a slow reader.
        reader_is_waiting = self._next() is None
        most_held = MOST_HELD if reader_is_waiting else self._concurrency
        return self._started - self._handed_out < self._concurrency + most_held

    def start(self, prompt: Prompt) -> tuple[int, Flow[Outcome[T]]]:
        flow = self._outcome(_copied(prompt))  # it runs later, and the source may reuse its list or dict
        index = self._started
        self._started += 1
        self.running += 1
        return index, flow

    def stop_reading(self, error: Exception) -> None:
        """The prompts ended or broke off. The calls under way are still finished and handed out."""
        self.reading = False
        if not isinstance(error, StopIteration | StopAsyncIteration):
            self._source_error = error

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
        index = self._next()
        if index is not None:
            self._handed_out += 1
            return index, self._held.pop(index)
        next_has_crashed = self._ordered and self._handed_out in self._crashed
        error = self._fatal or self._source_error
        if error and (next_has_crashed or not self.running):
            raise error
        return None

    def close(self) -> None:
        """Calls that are still under way send nothing more."""
        self.reading = False
        self._throttle.closed = True

    def _next(self) -> int | None:
        if not self._ordered:
            return next(iter(self._held), None)
        if self._handed_out in self._held:
            return self._handed_out
        return None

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
        if isinstance(error, DeadlineExceeded):
            return (yield from self._is_down()) or (yield from self._fails_every_prompt())
        if not isinstance(error, ServerError) or is_bad_request(error):  # about this prompt alone
            return False
        if is_wrong_key(error):
            return True
        if not self._throttle.successes:
            if isinstance(error, ModelNotFound):
                return True
            if may_be_wrong_place(error):  # or a filter in front of the server refuses just this prompt
                return not (yield from self._answers_a_test())
        if may_be_down(error) and (yield from self._is_down()):
            return True
        return (yield from self._fails_every_prompt())

    def _is_down(self) -> Flow[bool]:
        return (yield from outage(self._server.endpoint, _HEALTH_SECONDS)) is not None

    def _fails_every_prompt(self) -> Flow[bool]:
        """Counts one more failure. Many in a row may be bad prompts, or a broken server that still looks healthy."""
        self._failures_in_a_row += 1
        if self._failures_in_a_row < _FAILURES_BEFORE_A_TEST or self._is_testing:
            return False
        self._is_testing = True
        if not (yield from self._answers_a_test()):
            return True
        self._failures_in_a_row = 0
        self._is_testing = False
        return False

    def _answers_a_test(self) -> Flow[bool]:
        """Whether the server replies to a harmless prompt, under the same contract and options."""
        try:
            yield from self._call(_TEST_PROMPT, self._throttle)
        except NimkitError as error:
            return bool(error.attempts)
        return True


def check_prompts(prompts: object) -> None:
    # pandas would give the names of the columns, and Polars and Arrow the columns themselves.
    if not {"columns", "__dataframe__"}.isdisjoint(dir(prompts)):
        raise UsageError('prompts is a table. Pass the texts of one column, such as frame["prompt"].')
    if isinstance(prompts, Mapping):
        raise UsageError("prompts is a mapping, whose keys would be sent. Pass its .values(), or a list of prompts.")
    if isinstance(prompts, str | bytes) or not isinstance(prompts, Iterable | AsyncIterable):
        raise UsageError("prompts must be an iterable of prompts; for one prompt, use generate().")


def _copied(prompt: Any) -> Any:
    if isinstance(prompt, str):
        return prompt
    if isinstance(prompt, Mapping):
        return {key: _copied(value) for key, value in prompt.items()}
    if isinstance(prompt, list | tuple):
        return [_copied(item) for item in prompt]
    return prompt
