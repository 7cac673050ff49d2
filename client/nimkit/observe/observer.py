"""The one place that sees every call end."""

from __future__ import annotations

import logging
from collections.abc import Callable
from copy import deepcopy
from os import PathLike
from threading import RLock
from time import perf_counter, time
from typing import Any

from nimkit.engine import Call, Report
from nimkit.errors import UsageError
from nimkit.observe import spans
from nimkit.observe.record import Ending
from nimkit.observe.stats import Stats
from nimkit.observe.trace import TraceFile

log = logging.getLogger("nimkit")


class Observer:
    def __init__(self, trace: str | PathLike[str] | None = None, content: bool = False) -> None:
        if content and trace is None:
            raise UsageError("content is added to a trace, and there is none. Name a file for the trace too.")
        self._trace = None if trace is None else TraceFile(trace, content)
        self._stats = Stats()
        self._lock = RLock()  # the collector may close an abandoned stream in a thread that holds it
        self._warned = False

    @property
    def stats(self) -> Stats:
        with self._lock:
            return deepcopy(self._stats)

    def watch(self, call: Call[Any], url: str, session: str | None) -> Callable[[Report[Any]], None]:
        """Notes that a call begins, and gives the function that records its end."""
        began, clock = time(), perf_counter()
        span = spans.start(call, url)

        def on_end(report: Report[Any]) -> None:
            self._record(Ending(call, report, session, began, perf_counter() - clock), span)

        return on_end

    def _record(self, ending: Ending, span: Any) -> None:
        with self._lock:
            self._stats.count(ending)
        try:
            if span is not None:
                spans.finish(span, ending)
            if self._trace:
                self._trace.write(ending)
        except Exception as error:  # a full disk must not cost an answer that has been paid for
            if not self._warned:
                log.warning("calls go on, but are not being traced: %s", error)
            self._warned = True
        else:
            self._warned = False
