"""Asking again after a transport fault. Bad output is the ladder's business, not this module's."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential, wait_random

from nimkit.errors import DeadlineExceeded, ServerBusy, ServerError, ServerUnreachable
from nimkit.protocol.completion import Completion
from nimkit.protocol.exchange import Watcher, exchange
from nimkit.protocol.request import ChatRequest
from nimkit.protocol.spellings import SCHEMA_SPELLINGS
from nimkit.server.throttle import Throttle
from nimkit.transport.endpoint import Endpoint
from nimkit.types.steps import Deadline, Flow, Sleep

T = TypeVar("T")

log = logging.getLogger("nimkit")

_BACKOFF = wait_exponential(multiplier=0.2, max=15) + wait_random(0, 0.2)


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, ServerBusy | ServerUnreachable)


def _is_transient_or_crash(error: BaseException) -> bool:
    return _is_transient(error) or (type(error) is ServerError and error.status == 500)


def _last_fault(state: RetryCallState) -> ServerError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ServerError)
    return error


def _pause(state: RetryCallState) -> float:
    return max(_BACKOFF(state), _last_fault(state).retry_after or 0)


@dataclass(slots=True)
class Line:
    """The way of one call to its server: its deadline, its retries and, in a batch, the throttle."""

    endpoint: Endpoint
    deadline: Deadline
    retries: int
    throttle: Throttle | None = None

    def complete(self, request: ChatRequest, watcher: Watcher | None = None) -> Flow[Completion]:
        def once() -> Flow[Completion]:
            flow = exchange(self.endpoint, request, self.deadline, watcher)
            try:
                return (yield from self.throttle.around(flow, self.deadline) if self.throttle else flow)
            except ServerBusy as error:
                if error.status == 504:  # NIM's proxy gives up on silence, and a stream is not silent
                    request.stream = True
                raise

        # A schema can be what kills an engine, so the ladder decides whether one is sent again after a 500.
        return self.retrying(once, _is_transient if request.mode in SCHEMA_SPELLINGS else _is_transient_or_crash)

    def retrying(
        self, once: Callable[[], Flow[T]], worth_it: Callable[[BaseException], bool] = _is_transient_or_crash
    ) -> Flow[T]:
        spent, successes = 0, self._successes()
        try:
            return (yield from once())  # most calls end here, without the cost of setting up tenacity
        except ServerError as error:
            faults = [error]

        def give_up(state: RetryCallState) -> bool:
            nonlocal spent, successes
            # While the rest of a batch gets through, "busy" only means that it was not this call's turn.
            taking_turns = isinstance(_last_fault(state), ServerBusy) and self._successes() > successes
            successes = self._successes()
            spent += not (taking_turns and self.retries and state.attempt_number < 4 * self.retries)
            return spent > self.retries or state.upcoming_sleep >= self.deadline.left()

        pauses: list[float] = []
        policy = Retrying(pauses.append, stop=give_up, wait=_pause, retry=retry_if_exception(worth_it), reraise=True)
        for attempt in policy:
            with attempt:
                if not pauses:
                    raise faults[0]
                log.info("asking again in %.1f s: %s", pauses[-1], faults[-1])
                yield Sleep(pauses[-1])
                try:
                    return (yield from once())
                except (ServerError, DeadlineExceeded) as error:
                    error.add_note(f"The first failure: {faults[0]}")
                    if isinstance(error, ServerError):
                        faults.append(error)
                    raise
        raise AssertionError("tenacity ends by raising")

    def _successes(self) -> int:
        return self.throttle.successes if self.throttle else 0
