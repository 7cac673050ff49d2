"""The call that asks for content which satisfies a request's constraint."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nimkit.engine import Call, Judgement, Report, Settings, Submission, Tools
from nimkit.types.completion import Completion
from nimkit.types.messages import Message
from nimkit.types.steps import Flow
from nimkit_gateway.answers import Answer, logprobs_of
from nimkit_gateway.constraints import Constraint
from nimkit_gateway.isolation import Checker
from nimkit_gateway.token_limit import token_limit
from nimkit_gateway.tools import Toolset

# OpenAI refuses JSON mode unless a message has the word JSON.
_JSON_MODE = "Answer with one JSON object, and nothing else."
_JSON_MODE_WITH_TOOLS = "Call tools as needed. Give your final answer as one JSON object, and nothing else."


class Constrained:
    def __init__(self, constraint: Constraint, checker: Checker, tools: Toolset | None) -> None:
        self._constraint = constraint
        self._checker = checker
        self._tools = tools
        self._last_judged: Completion

    def call(self, messages: Sequence[Message], settings: Settings) -> Call[Any]:
        constraint, tools = self._constraint, self._tools
        if constraint.bare:  # asked for a choice, a model may well leave out the quotes
            settings = replace(settings, lenient=True, max_tokens=token_limit(constraint, settings.max_tokens))
        call: Call[Any] = Call(self._checker.contract, messages, settings, judge=self._judge)
        if tools and tools.choice == "none":  # as ordinary fields, they let the request keep its constraint
            call.settings = replace(settings, fields={**settings.fields, **tools.fields})
        elif tools:
            call.tools = Tools(tools.fields, tools.names)
        if constraint.is_json_mode:
            call.shows_contract = False
            call.task = _JSON_MODE_WITH_TOOLS if call.tools else _JSON_MODE
        return call

    def answer(self, report: Report[Any]) -> Answer:
        """Of a call that ended in a result, or in tool calls."""
        last = report.attempts[-1]
        if report.result is None:
            # Words beside a tool call were never validated, and clients parse any content as the answer.
            return Answer(thought=last.reasoning, tool_calls=last.tool_calls, finish_reason="tool_calls")
        text = report.result.value if self._constraint.bare else report.result.json
        return Answer(text, last.reasoning, logprobs=logprobs_of(text, self._last_judged))

    def _judge(self, submission: Submission) -> Flow[Judgement[Any]]:
        self._last_judged = submission.completion
        if self._tools and submission.tool_names is None:
            # With `tool_choice: none` the model still sees the tools, and nothing parses a call that it writes.
            # Its thought may go over them, as it does after their results.
            submission = replace(submission, tool_names=self._tools.names, has_tool_results=True)
        return self._checker.judge(submission)
