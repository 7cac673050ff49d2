"""A tool's schema as a contract: for the arguments of a forced call, and to repair those of any other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nimkit import OutputError, Usage
from nimkit.engine import Call, Judgement, Submission
from nimkit.schema.nodes import compact
from nimkit.types.completion import Completion, ToolCall
from nimkit.types.messages import Message
from nimkit.types.steps import Await, Flow
from nimkit_gateway.answers import Answer
from nimkit_gateway.asking import Asker
from nimkit_gateway.isolation import Checker, Offload, checker_for
from nimkit_gateway.tools import Tool, Toolset

_ANY_OBJECT = b'{"type":"object"}'
_LONGEST_QUOTE = 2000  # characters


@dataclass(frozen=True, slots=True)
class ToolCheck:
    tools: Toolset
    unusable: frozenset[str]
    """The tools whose schema cannot be checked. Their arguments need only be an object."""
    offload: Offload


class Arguments:
    def __init__(self, check: ToolCheck, asker: Asker, messages: Sequence[Message]) -> None:
        self._check = check
        self._asker = asker
        self._messages = messages

    def force(self, tool: Tool) -> Flow[Answer]:
        """The server is offered no tools, so it needs no tool parser."""
        checker = yield from self._checker(tool)
        report = yield from self._asker.run(self._call_for(tool, checker))
        calls = [ToolCall("", tool.name, report.unwrap().json)]
        return Answer(thought=report.attempts[-1].reasoning, tool_calls=calls, finish_reason="tool_calls")

    def choose_tool(self) -> Flow[Tool]:
        tools = self._check.tools.allowed
        if len(tools) == 1:
            return next(iter(tools.values()))
        checker = yield from self._compile(compact({"type": "string", "enum": list(tools)}).encode())
        listed = "\n".join(f"- {tool.name}: {tool.description}" for tool in tools.values())
        settings = replace(self._asker.settings, lenient=True)  # a model may well leave out the quotes
        call: Call[Any] = Call(checker.contract, self._messages, settings, judge=checker.judge)
        call.task = f"It is the name of the function to call next. These are the functions:\n{listed}"
        report = yield from self._asker.run(call)
        return tools[report.unwrap().value]

    def make_valid(self, calls: Sequence[ToolCall]) -> Flow[list[ToolCall]]:
        """Each call keeps its id, its tool and its place, and one that is valid its arguments."""
        uses = Counter(call.name for call in calls)
        valid = []
        for call in calls:
            arguments = yield from self._valid_arguments(call, has_siblings=uses[call.name] > 1)
            valid.append(replace(call, arguments=arguments))
        return valid

    def _valid_arguments(self, written: ToolCall, *, has_siblings: bool) -> Flow[str]:
        tool = self._check.tools.allowed[written.name]
        checker = yield from self._checker(tool)
        reply = Completion(written.arguments.strip() or "{}", "stop", Usage())
        judgement = yield from checker.judge(Submission(reply))
        if judgement.error is None:
            return judgement.json
        call = self._call_for(tool, checker, first=(reply, judgement))
        if has_siblings:  # a repair that starts over could not tell which of them it is
            call.task += f"\nThe call is the one that was first written as: {reply.text[:_LONGEST_QUOTE]}"
        report = yield from self._asker.run(call)
        return report.unwrap().json

    def _call_for(
        self, tool: Tool, checker: Checker, first: tuple[Completion, Judgement[Any]] | None = None
    ) -> Call[Any]:
        first_reply, first_judgement = first or (None, None)

        def judge(submission: Submission) -> Flow[Judgement[Any]]:
            if first_judgement and submission.completion is first_reply:  # written under no constraint, it broke none
                return first_judgement
            judgement = yield from checker.judge(replace(submission, tool_names=[tool.name], has_tool_results=True))
            if judgement.is_tool_call and submission.completion.finish_reason != "length":
                # A schema with no required field would take the whole call for the arguments.
                return Judgement(error=OutputError("shape", "write only the arguments, with no call around them"))
            return judgement

        call: Call[Any] = Call(checker.contract, self._messages, self._asker.settings, judge=judge)
        call.task = f"It is the arguments of your call to the function {tool.name}. {tool.description}".rstrip()
        call.first_reply = first_reply
        return call

    def _checker(self, tool: Tool) -> Flow[Checker]:
        return self._compile(_ANY_OBJECT if tool.name in self._check.unusable else tool.schema_json)

    def _compile(self, schema_json: bytes) -> Flow[Checker]:
        deadline = self._asker.progress.deadline
        checker: Checker = yield Await(checker_for(schema_json, self._check.offload, deadline), deadline)
        return checker
