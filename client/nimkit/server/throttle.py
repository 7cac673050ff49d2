"""A limit on requests in flight that follows what the server can bear."""

from __future__ import annotations

from collections import deque
from concurrent.futures import CancelledError, Future
from threading import RLock
from time import monotonic
from typing import TypeVar

from nimkit.errors import ServerBusy
from nimkit.types.steps import Deadline, Flow, Sleep, Wait

T = TypeVar("T")

_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE = 60.0


class Throttle:
    """Halves the limit when the server is busy, and wins it back one request a round, as TCP does."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._in_flight = 0
        self._round = 0
        self._paused_until = 0.0
        self._waiting: deque[Future[None]] = deque()
        self._lock = RLock()
        self.successes = 0
        self.closed = False

    def around(self, request: Flow[T], deadline: Deadline) -> Flow[T]:
        slot: Future[None] = Future()
        try:
            with self._lock:
                self._waiting.append(slot)
                self._admit()
            if not slot.done():
                yield Wait(slot, deadline)
            while (pause := self._paused_until - monotonic()) > 0:
                yield Sleep(min(pause, deadline.check()))
            if self.closed:
                raise CancelledError
            sent_in = self._round
            try:
                reply = yield from request
            except ServerBusy as error:
                self._back_off(sent_in, error.retry_after or _PAUSE_SECONDS)
                raise
            with self._lock:
                self.successes += 1
                self._limit = min(self._most, self._limit + 1 / self._limit)
            return reply
        finally:
            with self._lock:
                if not slot.cancel():
                    self._in_flight -= 1
                self._admit()

    def _admit(self) -> None:
        while self._waiting and self._in_flight < int(self._limit):
            slot = self._waiting.popleft()
            if not slot.cancelled():
                self._in_flight += 1
                slot.set_result(None)

    def _back_off(self, sent_in: int, pause: float) -> None:
        with self._lock:
            self._paused_until = max(self._paused_until, monotonic() + min(pause, _LONGEST_PAUSE))
            if sent_in == self._round:  # requests sent together fail together, and count once
                self._round += 1
                self._limit = max(1.0, self._limit / 2)
