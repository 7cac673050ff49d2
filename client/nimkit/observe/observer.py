"""The one place that sees every call end."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from copy import deepcopy
from os import PathLike
from threading import RLock
from time import perf_counter, time
from typing import TYPE_CHECKING, Any, TypeVar

from nimkit.errors import UsageError
from nimkit.observe import spans
from nimkit.observe.record import Ending
from nimkit.observe.stats import Stats
from nimkit.observe.trace import TraceFile
from nimkit.protocol.request import Message
from nimkit.types.result import Result
from nimkit.types.steps import Flow

if TYPE_CHECKING:
    from nimkit.engine.call import Call

T = TypeVar("T")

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

    def watch(
        self, call: Call[T], messages: Sequence[Message], flow: Flow[Result[T]], session: str | None = None
    ) -> Flow[Result[T]]:
        """`flow`, recorded once however it ends. `messages` are the prompt, or what is new in a turn."""
        began, clock, span = time(), perf_counter(), spans.start(call)
        try:
            result = yield from flow
        except BaseException as error:
            self._report(Ending(call, messages, session, began, perf_counter() - clock, None, error), span)
            raise
        self._report(Ending(call, messages, session, began, perf_counter() - clock, result, result.error), span)
        return result

    def _report(self, ending: Ending, span: Any) -> None:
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
