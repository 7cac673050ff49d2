"""What one caller's own requests have taught.

A refusal may be the caller's own mistake, and servers echo a caller's words. So it counts only once another form
of the request has succeeded, and only for that caller: a client, or one key of the gateway.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from nimkit.protocol.exchange import Watcher
from nimkit.protocol.request import ChatRequest
from nimkit.protocol.wording import Symptom
from nimkit.server.context import RequestContext
from nimkit.server.expiring import Expiring
from nimkit.server.server import Server
from nimkit.types.completion import Completion
from nimkit.types.result import Downgrade
from nimkit.types.steps import Flow

_MOST_MODELS = 64


@dataclass(slots=True)
class Lessons:
    """Of one model."""

    refused_schemas: Expiring[list[Downgrade]]
    """By fingerprint, the modes to avoid for a schema."""
    quirks: frozenset[Symptom] = frozenset()
    context_tokens: int | None = None
    streams_swallow_answers: bool = False
    """Whether the tool parser takes a streamed JSON answer for a call."""


class Caller:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.lessons = lru_cache(_MOST_MODELS)(lambda model: Lessons(Expiring(server.lifetime)))
        self._logged: Expiring[bool] = Expiring(server.lifetime)

    def complete(
        self, context: RequestContext, request: ChatRequest, watcher: Watcher | None = None
    ) -> Flow[Completion]:
        """The reply to a request that is adapted to the model's quirks, known and new."""
        lessons = self.lessons(request.model)
        request.quirks = lessons.quirks
        completion = yield from context.complete(request, watcher)
        lessons.quirks |= request.quirks
        return completion

    def is_news(self, *event: str) -> bool:
        """True once in a verdict's lifetime, so that a batch does not fill the log with one warning."""
        if self._logged.get(event):
            return False
        self._logged.put(event, True)
        return True
