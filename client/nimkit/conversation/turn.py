"""One turn, from the user's message to a stored answer. `chat` and `stream` both run it."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from nimkit.conversation.memory import Memory
from nimkit.conversation.store import Store, Turn
from nimkit.conversation.tools import Toolbox
from nimkit.engine.call import Call
from nimkit.errors import ContextOverflow, NimkitError, OutputError, StepLimitExceeded
from nimkit.protocol.completion import Completion, ToolCall
from nimkit.protocol.request import Message
from nimkit.reply import decode, without_thought
from nimkit.schema import canonical_json
from nimkit.types.result import Result, ToolRun
from nimkit.types.steps import Flow

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Conversation:
    system: Sequence[Message]
    toolbox: Toolbox
    store: Store
    memory: Memory
    max_steps: int

    def turn(self, call: Call[T], asked: Sequence[Message]) -> Flow[Result[T]]:
        """History changes only at the very end, so a turn that fails or is cancelled leaves it as it was."""
        ran: list[ToolRun] = []
        try:
            yield from call.admit(asked)
            recalled = yield from self.memory.recall(call.line.deadline)
            past, messages = list(recalled), list(asked)
            result = yield from self._answer(call, past, messages, ran)
            yield from self.store.append([*messages, {"role": "assistant", "content": canonical_json(result.json)}])
        except BaseException as error:
            error.tools = tuple(ran)  # type: ignore[attr-defined]  # also on CancelledError, which is not ours
            if isinstance(error, NimkitError):
                error.attempts = tuple(call.attempts)
            if ran:
                error.add_note(f"These tools ran before the turn ended: {', '.join(run.name for run in ran)}")
            raise
        if trimmed := len(recalled) - len(past):
            self.memory.forget_up_to(recalled[trimmed - 1].number)
        return replace(result, tools=tuple(ran))

    def _answer(self, call: Call[T], past: list[Turn], messages: list[Message], ran: list[ToolRun]) -> Flow[Result[T]]:
        steps = 0
        while not isinstance(reply := (yield from self._ask(call, past, messages)), Result):
            if steps == self.max_steps:
                limit = StepLimitExceeded(
                    f"the model still called tools after {steps} steps. Raise max_steps, or give a fallback."
                )
                limit.tools = tuple(ran)
                return (yield from call.fall_back(limit))
            steps += 1
            calls = [replace(asked, id=asked.id or secrets.token_hex(5)[:9]) for asked in reply.tool_calls]
            said = without_thought(reply.text).strip() or None
            messages.append({"role": "assistant", "content": said, "tool_calls": [_as_message(c) for c in calls]})
            for asked in calls:
                outcome = yield from self.toolbox.run(asked, call.line.deadline, ran)
                messages.append({"role": "tool", "tool_call_id": asked.id, "content": outcome})
        return reply

    def _ask(self, call: Call[T], past: list[Turn], messages: list[Message]) -> Flow[Result[T] | Completion]:
        """On an overflow the older half of the turns is dropped from `past`, until the request fits."""
        while True:
            call.rungs.budget.can_trim = bool(past)
            shown = [*self.system, *(message for turn in past for message in turn.messages), *messages]
            answered = any(attempt.error not in (None, "truncated") for attempt in call.attempts)
            try:
                return (yield from call.climb(shown, None if answered else self.toolbox.fields))
            except ContextOverflow:
                if not past:
                    raise
                del past[: (len(past) + 1) // 2]


def _as_message(call: ToolCall) -> dict[str, Any]:
    try:
        readable = isinstance(decode(call.arguments), dict)
    except OutputError:
        readable = False
    # Servers parse the arguments in history, and would refuse every later request for broken ones.
    function = {"name": call.name, "arguments": call.arguments if readable else "{}"}
    return {"id": call.id, "type": "function", "function": function}
