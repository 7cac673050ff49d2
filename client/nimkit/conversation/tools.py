"""Runs the tools that a model calls."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from nimkit.conversation.arguments import read_arguments
from nimkit.conversation.signature import Signature, signature_of
from nimkit.engine import Settings, ToolOutcome, Tools
from nimkit.errors import NimkitError, OutputError, ToolError, UsageError
from nimkit.protocol.history import tool_fields
from nimkit.types.completion import Completion, ToolCall
from nimkit.types.result import ToolRun
from nimkit.types.steps import Await, Block, Deadline, Flow

log = logging.getLogger("nimkit")


class Toolbox:
    def __init__(self, functions: Sequence[Callable[..., Any]]) -> None:
        if not isinstance(functions, Sequence):
            raise UsageError("tools must be a list of functions.")
        self._tools: dict[str, tuple[Callable[..., Any], Signature]] = {}
        for function in functions:
            signature = signature_of(function)
            if signature.name in self._tools:
                raise UsageError(f"two tools are named {signature.name}. Rename one, or set its __name__.")
            self._tools[signature.name] = function, signature

    def offer(self, max_steps: int) -> Tools | None:
        if not self._tools:
            return None
        definitions = [signature.definition for _, signature in self._tools.values()]
        return Tools(tool_fields(definitions), tuple(self._tools), self.run, max_steps)

    def run(
        self, reply: Completion, settings: Settings, deadline: Deadline, ran: list[ToolRun]
    ) -> Flow[list[ToolOutcome]]:
        outcomes = []
        for call in reply.tool_calls:
            outcomes.append((yield from self._run_one(call, settings, deadline, ran)))
        return outcomes

    def _run_one(self, call: ToolCall, settings: Settings, deadline: Deadline, ran: list[ToolRun]) -> Flow[ToolOutcome]:
        if call.name not in self._tools:
            problem = f"there is no tool {call.name!r:.80}"
            return ToolOutcome(f"Error: {problem}. The tools are: {', '.join(self._tools)}.", problem)
        function, signature = self._tools[call.name]
        contract = signature.contract.with_context(settings.context)
        try:
            data, arguments = read_arguments(call.arguments, contract, lenient=settings.lenient)
        except OutputError as error:
            faults = "; ".join(map(str, error.problems))
            message = f"Error: the tool did not run, for its arguments are wrong: {faults}"
            return ToolOutcome(message, problem=f"the arguments of {call.name} are wrong ({faults})")

        deadline.check()
        run = ToolRun(call.name, data)
        ran.append(run)
        positional = [arguments.pop(parameter.name, parameter.default) for parameter in signature.positional]
        try:
            value = yield from _invoke(partial(function, *positional, **arguments), deadline)
        except ToolError as error:
            run.result, run.error = f"Error: {error}", error
        except Exception as error:
            if isinstance(error, NimkitError) and deadline.left() <= 0:
                raise
            # The text of any other exception may hold secrets, so neither the model nor the log sees it.
            log.warning("the tool %s raised %s", call.name, type(error).__name__)
            run.result, run.error = f"Error: the tool failed with {type(error).__name__}.", error
        else:
            run.result, run.error = _as_text(call.name, value)
        return ToolOutcome(run.result)


def _invoke(function: Callable[[], Any], deadline: Deadline) -> Flow[Any]:
    if inspect.iscoroutinefunction(function):
        value = function()
    else:
        value = yield Block(function, deadline)
    if inspect.isawaitable(value):
        value = yield Await(value, deadline)
    return value


def _as_text(name: str, value: Any) -> tuple[str, Exception | None]:
    """What the model is told of a tool that has done its work. Told of a failure, it would call the tool again."""
    from pydantic_core import to_json

    if isinstance(value, str):
        return value.encode(errors="replace").decode(), None  # half a surrogate pair cannot be sent
    try:
        return to_json(value).decode(), None
    except Exception as error:
        log.warning("the tool %s returned a %s, which cannot be written as JSON", name, type(value).__name__)
        return "The tool has run, but its result cannot be shown. Do not call it again.", error
