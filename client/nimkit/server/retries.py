"""When to send a request again. Bad output is the engine's business, not this module's."""

from __future__ import annotations

import logging
from collections.abc import Callable

from tenacity import DoSleep, RetryCallState, Retrying, retry_if_exception, wait_exponential, wait_random

from nimkit.errors import ServerBusy, ServerError, ServerUnreachable
from nimkit.protocol.faults import is_crash
from nimkit.types.steps import Deadline

log = logging.getLogger("nimkit")

_BACKOFF = wait_exponential(multiplier=0.2, max=15) + wait_random(0, 0.2)
_TURNS_PER_RETRY = 4


def is_transient(error: BaseException) -> bool:
    return isinstance(error, ServerBusy | ServerUnreachable)


def is_transient_or_crash(error: BaseException) -> bool:
    return is_transient(error) or is_crash(error)


class Retries:
    """Of one request, from its first failure on. It steps through tenacity's policy, since a flow cannot sleep."""

    def __init__(self, worth_it: Callable[[BaseException], bool], limit: int, deadline: Deadline) -> None:
        self._limit = limit
        self._deadline = deadline
        self._spent = 0
        self._policy = Retrying(retry=retry_if_exception(worth_it), wait=_pause, stop=self._is_over, reraise=True)
        self._state = RetryCallState(self._policy, fn=None, args=(), kwargs={})

    def pause_after(self, error: ServerError, *, others_got_through: bool) -> float:
        """The seconds to wait before the next try. If there is to be none, the error is raised."""
        # While the rest of a batch gets through, "busy" only means that it was not this call's turn.
        is_waiting_its_turn = isinstance(error, ServerBusy) and others_got_through
        has_turns_left = self._state.attempt_number < _TURNS_PER_RETRY * self._limit
        if not (is_waiting_its_turn and has_turns_left):
            self._spent += 1
        self._policy.begin()  # it keeps statistics by thread, and a flow may move to another
        self._state.set_exception((type(error), error, error.__traceback__))
        pause = self._policy.iter(self._state)
        assert isinstance(pause, DoSleep)
        self._state.prepare_for_next_attempt()
        log.info("asking again in %.1f s: %s", pause, error)
        return float(pause)

    def _is_over(self, state: RetryCallState) -> bool:
        return self._spent > self._limit or state.upcoming_sleep >= self._deadline.left()


def _pause(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ServerError)
    return max(_BACKOFF(state), error.retry_after or 0)
