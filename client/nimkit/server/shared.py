"""Work that many calls need and one of them does."""

from __future__ import annotations

import os
from concurrent.futures import Future
from copy import copy

from nimkit.errors import ServerError
from nimkit.types.steps import Deadline, Flow, Wait


class SharedWork:
    def __init__(self) -> None:
        # By process, since the call that was at work does not exist in a forked child.
        self._flights: dict[int, Future[ServerError | None]] = {}

    @property
    def running(self) -> bool:
        return os.getpid() in self._flights

    def join(self, work: Flow[None], deadline: Deadline) -> Flow[None]:
        """Do the work, or wait for the call that does. That one may be cancelled, so check what came of it."""
        mine: Future[ServerError | None] = Future()
        flight = self._flights.setdefault(os.getpid(), mine)
        if flight is not mine:
            yield Wait(flight, deadline)
            if failure := flight.result():
                raise copy(failure)
            return
        failure = None
        try:
            yield from work
        except ServerError as error:
            failure = error
            raise
        finally:
            del self._flights[os.getpid()]
            mine.set_result(failure)
