"""When to send a request again. Bad output is the engine's business, not this module's."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential, wait_random

from nimkit.errors import DeadlineExceeded, ServerBusy, ServerError, ServerUnreachable
from nimkit.protocol.faults import is_crash
from nimkit.server.throttle import Throttle
from nimkit.types.steps import Deadline, Flow, Sleep

T = TypeVar("T")

log = logging.getLogger("nimkit")

_BACKOFF = wait_exponential(multiplier=0.2, max=15) + wait_random(0, 0.2)
_TURNS_PER_RETRY = 4


def is_transient(error: BaseException) -> bool:
    return isinstance(error, ServerBusy | ServerUnreachable)


ON_TRANSIENT = retry_if_exception(is_transient)
ON_TRANSIENT_OR_CRASH = retry_if_exception(lambda error: is_transient(error) or is_crash(error))


def retrying(send: Callable[[], Flow[T]], retry: retry_if_exception, limit: RetryLimit) -> Flow[T]:
    pauses: list[float] = []  # tenacity cannot yield a step, so its sleep only notes the pause
    for attempt in Retrying(sleep=pauses.append, stop=limit, wait=_pause, retry=retry, reraise=True):
        with attempt:
            if pauses:
                log.info("asking again in %.1f s: %s", pauses[-1], limit.failures[-1])
                yield Sleep(pauses[-1])
            try:
                return (yield from send())
            except (ServerError, DeadlineExceeded) as error:
                if limit.failures:
                    error.add_note(f"The first failure: {limit.failures[0]}")
                raise
    raise AssertionError("tenacity ends by raising")


class RetryLimit:
    """Tells tenacity to stop once one request has used up its retries or its time."""

    def __init__(self, retries: int, deadline: Deadline, throttle: Throttle | None) -> None:
        self._retries = retries
        self._deadline = deadline
        self._throttle = throttle
        self._successes = self._batch_successes()
        self._spent = 0
        self.failures: list[ServerError] = []

    def __call__(self, state: RetryCallState) -> bool:
        failure = _failure(state)
        self.failures.append(failure)
        # While the rest of a batch gets through, "busy" only means that it was not this call's turn.
        others_got_through = self._batch_successes() > self._successes
        is_waiting_its_turn = isinstance(failure, ServerBusy) and others_got_through
        has_turns_left = state.attempt_number < _TURNS_PER_RETRY * self._retries
        if not (is_waiting_its_turn and has_turns_left):
            self._spent += 1
        self._successes = self._batch_successes()
        return self._spent > self._retries or state.upcoming_sleep >= self._deadline.left()

    def _batch_successes(self) -> int:
        return self._throttle.successes if self._throttle else 0


def _pause(state: RetryCallState) -> float:
    return max(_BACKOFF(state), _failure(state).retry_after or 0)


def _failure(state: RetryCallState) -> ServerError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ServerError)
    return error
