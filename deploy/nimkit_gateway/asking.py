"""The requests that one turn makes of one server. Their attempts add up in the turn's own report."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

from nimkit import Attempt, NimkitError
from nimkit.engine import Call, Progress, Report, Settings, run_call
from nimkit.protocol import routes
from nimkit.protocol.request import ChatRequest
from nimkit.protocol.responses import read_base_models
from nimkit.protocol.tool_calls import is_cut_call
from nimkit.server.caller import Caller
from nimkit.server.context import RequestContext
from nimkit.server.expiring import Expiring
from nimkit.server.server import Server
from nimkit.types.completion import Completion
from nimkit.types.messages import Message
from nimkit.types.steps import Deadline, Flow
from nimkit_gateway.streaming import LiveText
from nimkit_gateway.tools import Toolset

_CONTEXT_SECONDS = 30.0  # an upgrade may bring a longer context
_LISTING_SECONDS = 5.0

_contexts: WeakKeyDictionary[Server, Expiring[dict[str, int | None]]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class Asker:
    settings: Settings
    caller: Caller
    progress: Progress

    def run(self, call: Call[Any]) -> Flow[Report[Any]]:
        """A call of the engine. Its error is raised."""
        progress = self.progress

        def note(report: Report[Any]) -> None:
            progress.model = report.model or progress.model
            progress.attempts += report.attempts[1:] if call.first_reply else report.attempts  # that one is noted
            progress.downgrades += [each for each in report.downgrades if each not in progress.downgrades]

        call.deadline = progress.deadline
        report = yield from run_call(call, self.caller, note)
        if report.error is not None:
            raise report.error
        return report

    def ask_freely(self, messages: Sequence[Message], tools: Toolset | None, live: LiveText | None) -> Flow[Completion]:
        """One reply to the caller's own request, with nothing added to it."""
        settings, progress, server = self.settings, self.progress, self.caller.server
        context = RequestContext(server.endpoint, progress.deadline, settings.retries)
        model = yield from server.find_model(context, settings.model)
        progress.model = model.name
        if live:
            live.model = live.model or model.name
        request = ChatRequest(model.name, messages, settings.fields, stream=bool(live), max_tokens=settings.max_tokens)
        request.tools = tools.fields if tools else None
        started = perf_counter()
        reply = yield from self.caller.complete(context, request, live)
        seconds = perf_counter() - started
        progress.attempts.append(Attempt(reply.text, "prompt", reply.finish_reason, reply.usage, seconds))
        if reply.calls_tools and is_cut_call(reply, settings.max_tokens, (yield from self._context_of(model.name))):
            reply.finish_reason = "length"
        return reply

    def count_as_repair(self, attempt: int) -> None:
        attempts = self.progress.attempts
        attempts[attempt] = replace(attempts[attempt], repair=True)

    def _context_of(self, model: str) -> Flow[int | None]:
        """In tokens, where the server lists it. With no token limit, the context is what cuts a call."""
        server = self.caller.server
        known = _contexts.setdefault(server, Expiring(_CONTEXT_SECONDS))
        contexts = known.get(routes.MODELS)
        if contexts is None:
            contexts = {}
            deadline = Deadline(min(_LISTING_SECONDS, self.progress.deadline.left()))
            with suppress(NimkitError):  # the answer is at hand, and is not lost for want of a list
                listing = yield from RequestContext(server.endpoint, deadline, retries=0).get_json(routes.MODELS)
                contexts = {card.name: card.context for card in read_base_models(listing)}
            known.put(routes.MODELS, contexts)
        if len(contexts) == 1:  # so `model` is that one, or an adapter of it
            return next(iter(contexts.values()))
        return contexts.get(model)
