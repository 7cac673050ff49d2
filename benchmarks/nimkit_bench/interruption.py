"""Ctrl-C, or the SIGTERM with which Kubernetes and CI end a job: it stops the measuring, and nothing else."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interruption:
    def __init__(self) -> None:
        self._happened = False
        self._stops: list[Callable[[], object]] = []

    def happen(self) -> None:
        self._happened = True
        for stop in self._stops:
            stop()

    @contextmanager
    def calls(self, stop: Callable[[], object]) -> Iterator[None]:
        """For each signal within the block, and at once if one came before it."""
        self._stops.append(stop)
        try:
            if self._happened:
                stop()
            yield
        finally:
            self._stops.remove(stop)


@contextmanager
def catching_signals() -> Iterator[Interruption]:
    interruption = Interruption()
    before = {number: signal.signal(number, lambda *_: interruption.happen()) for number in _SIGNALS}
    try:
        with _masked(blocked=False):
            yield interruption
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def blocking_signals() -> Iterator[None]:
    """A process started within gets no signal until it is `catching_signals`, so none dies while it loads."""
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # the first child would start it, and that lifts the mask
    with _masked(blocked=True):
        yield


@contextmanager
def _masked(*, blocked: bool) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    how = signal.SIG_BLOCK if blocked else signal.SIG_UNBLOCK
    before = signal.pthread_sigmask(how, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
