"""What the requests of one call share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from nimkit.errors import DeadlineExceeded, ServerBusy, ServerError
from nimkit.protocol.exchange import Watcher, exchange, read_json
from nimkit.protocol.faults import shows
from nimkit.protocol.request import QUIRKS, ChatRequest
from nimkit.protocol.wording import Symptom
from nimkit.server.retries import Retries, is_transient, is_transient_or_crash
from nimkit.server.throttle import Throttle
from nimkit.transport.endpoint import Endpoint
from nimkit.types.completion import Completion
from nimkit.types.modes import SCHEMA_MODES
from nimkit.types.steps import Deadline, Fetch, Flow, Sleep

T = TypeVar("T")


@dataclass(slots=True)
class RequestContext:
    """Where a call's requests go, their deadline, their retries and, in a batch, the throttle."""

    endpoint: Endpoint
    deadline: Deadline
    retries: int
    throttle: Throttle | None = None

    def get_json(self, route: str) -> Flow[dict[str, Any]]:
        def get() -> Flow[dict[str, Any]]:
            return read_json(self.endpoint, (yield Fetch(route, self.deadline)))

        return self._retrying(get, is_transient_or_crash)

    def complete(self, request: ChatRequest, watcher: Watcher | None = None) -> Flow[Completion]:
        """The reply to a request. A refusal that shows a quirk adds it to `request.quirks`, and is tried again."""
        # A schema can be what kills an engine, so the caller decides whether one is sent again after a crash.
        worth_it = is_transient if request.mode in SCHEMA_MODES else is_transient_or_crash
        while True:
            try:
                return (yield from self._retrying(lambda: self._send(request, watcher), worth_it))
            except ServerError as error:
                quirk = _new_quirk(request, error)
                if quirk is None:
                    raise
                request.quirks |= {quirk}

    def _send(self, request: ChatRequest, watcher: Watcher | None) -> Flow[Completion]:
        flow = exchange(self.endpoint, request, self.deadline, watcher)
        if self.throttle:
            flow = self.throttle.around(flow, self.deadline)
        try:
            return (yield from flow)
        except ServerBusy as error:
            if error.status == 504:  # NIM's proxy gives up on silence, and a stream is not silent
                request.stream = True
            raise

    def _retrying(self, send: Callable[[], Flow[T]], worth_it: Callable[[BaseException], bool]) -> Flow[T]:
        retries: Retries | None = None
        first_failure: ServerError | None = None
        successes = self._batch_successes()
        while True:
            try:
                return (yield from send())
            except (ServerError, DeadlineExceeded) as error:
                if first_failure:
                    error.add_note(f"The first failure: {first_failure}")
                if isinstance(error, DeadlineExceeded):
                    raise
                first_failure = first_failure or error
                retries = retries or Retries(worth_it, self.retries, self.deadline)
                pause = retries.pause_after(error, others_got_through=self._batch_successes() > successes)
            successes = self._batch_successes()
            yield Sleep(pause)

    def _batch_successes(self) -> int:
        return self.throttle.successes if self.throttle else 0


def _new_quirk(request: ChatRequest, error: ServerError) -> Symptom | None:
    """A quirk that the error shows, and that would change this request."""
    for quirk in QUIRKS:
        if shows(error, quirk) and replace(request, quirks=request.quirks | {quirk}).encode() != request.encode():
            return quirk
    return None
