"""A request that the gateway answers itself: one call of the SDK's engine, whichever API it came in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from nimkit.engine import Call, Settings
from nimkit.schema import contract_for
from nimkit_gateway.answers import Answer
from nimkit_gateway.arguments import ToolCheck
from nimkit_gateway.constrained import Constrained
from nimkit_gateway.dispatch import Dispatch
from nimkit_gateway.isolation import can_check_arguments, checker_for
from nimkit_gateway.meter import NO_TOKENS
from nimkit_gateway.requests import EngineRequest
from nimkit_gateway.routing import Route
from nimkit_gateway.state import RequestState
from nimkit_gateway.streaming import LiveText
from nimkit_gateway.turn import Turn

UNCHECKED_HEADER = "X-Nimkit-Unchecked"

_MOST_NAMED = 20
_LONGEST_NAME = 80


def say_unchecked(state: RequestState, params: Sequence[str]) -> None:
    """Names the fields for whose sake tool calls go unchecked. They are the caller's words, so they are escaped."""
    named = [quote(param[:_LONGEST_NAME], safe="[]") for param in params[:_MOST_NAMED]]
    state.headers[UNCHECKED_HEADER] = ", ".join(named)


@dataclass(slots=True)
class Guarantee:
    dispatch: Dispatch
    route: Route
    request: EngineRequest
    settings: Settings
    constrained: Constrained | None
    check: ToolCheck | None

    @staticmethod
    async def of(dispatch: Dispatch, route: Route, request: EngineRequest, *, checks_tools: bool) -> Guarantee:
        """All schemas are tried here, before a stream's status and headers are written."""
        offload, deadline = dispatch.offload, dispatch.deadline
        constrained = None
        if request.constraint:
            checker = await checker_for(request.schema_json, offload, deadline, request.constraint.regex)
            constrained = Constrained(request.constraint, checker, request.tools)
        check = None
        if checks_tools and request.tools and not request.tools.unchecked:
            tools = request.tools.allowed.values()
            unusable = [tool.name for tool in tools if not await can_check_arguments(tool.schema_json, offload)]
            if unusable:
                say_unchecked(dispatch.state, [f"tools.{name}" for name in unusable])
            check = ToolCheck(request.tools, frozenset(unusable), offload)
        max_tokens = request.max_tokens
        if dispatch.state.is_probe:  # it allows a few tokens, and would take a thinking model's error for a refusal
            max_tokens = None
        settings = Settings(request.model, max_tokens=max_tokens, deadline=deadline.check(), fields=request.fields)
        return Guarantee(dispatch, route, request, settings, constrained, check)

    async def answer(self, live: LiveText | None = None) -> Answer:
        request, constrained = self.request, self.constrained
        if constrained and request.tools is None:
            report = await self.dispatch.run(self.route, constrained.call(request.messages, self.settings))
            answer = constrained.answer(report)
        else:
            # The turn makes calls of its own, each with the contract that it needs.
            call: Call[Any] = Call(contract_for({}), request.messages, self.settings)
            if live:
                live.model = self.route.name or ""
            turn = Turn(request.tools, constrained, self.check, live)
            report = await self.dispatch.run(self.route, call, turn.solve)
            answer = report.unwrap().value
        if self._is_validated(answer):
            self.dispatch.state.outcome = "valid"
        answer.model = self.route.name or report.model or ""
        answer.usage = sum((attempt.usage for attempt in report.attempts), NO_TOKENS)
        answer.summary = self.dispatch.state.summary
        return answer

    def _is_validated(self, answer: Answer) -> bool:
        if not answer.tool_calls:
            return self.constrained is not None
        return self.check is not None and self.check.unusable.isdisjoint(call.name for call in answer.tool_calls)
