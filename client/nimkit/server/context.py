"""What the requests of one call share."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from nimkit.errors import ServerBusy, ServerError
from nimkit.protocol.exchange import Watcher, exchange, read_json
from nimkit.protocol.faults import shows
from nimkit.protocol.request import QUIRKS, ChatRequest
from nimkit.protocol.wording import Symptom
from nimkit.server.retries import ON_TRANSIENT, ON_TRANSIENT_OR_CRASH, RetryLimit, retrying
from nimkit.server.throttle import Throttle
from nimkit.transport.endpoint import Endpoint
from nimkit.types.completion import Completion
from nimkit.types.modes import SCHEMA_MODES
from nimkit.types.steps import Deadline, Fetch, Flow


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

        return retrying(get, ON_TRANSIENT_OR_CRASH, self._retry_limit())

    def complete(self, request: ChatRequest, watcher: Watcher | None = None) -> Flow[Completion]:
        """The reply to a request. A refusal that shows a quirk adds it to `request.quirks`, and is tried again."""
        # A schema can be what kills an engine, so the caller decides whether one is sent again after a crash.
        retry = ON_TRANSIENT if request.mode in SCHEMA_MODES else ON_TRANSIENT_OR_CRASH
        while True:
            try:
                return (yield from retrying(lambda: self._send(request, watcher), retry, self._retry_limit()))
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

    def _retry_limit(self) -> RetryLimit:
        return RetryLimit(self.retries, self.deadline, self.throttle)


def _new_quirk(request: ChatRequest, error: ServerError) -> Symptom | None:
    """A quirk that the error shows, and that would change this request."""
    for quirk in QUIRKS:
        if shows(error, quirk) and replace(request, quirks=request.quirks | {quirk}).encode() != request.encode():
            return quirk
    return None
