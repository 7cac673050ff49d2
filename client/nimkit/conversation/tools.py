"""Plain functions as tools."""

from __future__ import annotations

import inspect
import json
import logging
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, NotRequired, TypeAlias, get_type_hints
from weakref import WeakKeyDictionary

from nimkit.errors import NimkitError, OutputError, ToolError, UsageError
from nimkit.protocol.completion import ToolCall
from nimkit.reply import decode
from nimkit.schema import Contract, contract_for
from nimkit.types.result import ToolRun
from nimkit.types.steps import Await, Block, Deadline, Flow

log = logging.getLogger("nimkit")

_Form: TypeAlias = tuple[Contract[dict[str, Any]], dict[str, Any]]

# Deriving a tool's contract costs more than a turn, and a server makes a session for each request.
# A function is known both plain and bound to an object, since binding takes away an argument.
_FORMS: WeakKeyDictionary[Callable[..., Any], dict[bool, _Form]] = WeakKeyDictionary()


class Tool:
    """The signature gives the schema of the arguments, and the docstring their descriptions."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name: str = getattr(function, "__name__", "")
        if not (inspect.isroutine(function) and re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name)):
            raise UsageError(f"a tool must be a function or method with a plain ASCII name, not {function!r}.")
        source = getattr(function, "__func__", function)
        known = _FORMS.setdefault(source, {}) if inspect.isfunction(source) else {}
        if (bound := source is not function) not in known:
            known[bound] = self._form()
        self.contract, self.definition = known[bound]

    def _form(self) -> _Form:
        import docstring_parser

        doc = docstring_parser.parse(inspect.getdoc(self.function) or "")
        contract = contract_for(self._arguments_type({param.arg_name: param.description for param in doc.params}))
        described = {"description": (doc.description or "").strip(), "parameters": json.loads(contract.text)}
        return contract, {"type": "function", "function": {"name": self.name, **described}}

    def _arguments_type(self, described: dict[str, str | None]) -> Any:
        """A TypedDict, so that an argument which is left out gets the function's own default."""
        from pydantic import Field
        from pydantic.fields import FieldInfo
        from typing_extensions import TypedDict

        try:
            hints = get_type_hints(self.function, include_extras=True)
        except NameError as error:
            raise UsageError(f"the tool {self.name} has a type that is not at module level: {error}") from error
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(self.function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise UsageError(f"the tool {self.name} must take each argument by name, and {parameter} is not.")
            hint = hints.get(name, Any)
            if described.get(name):
                hint = Annotated[hint, Field(description=described[name])]
            if isinstance(parameter.default, FieldInfo):
                fields[name] = Annotated[hint, parameter.default]
            else:
                fields[name] = hint if parameter.default is parameter.empty else NotRequired[hint]
        return TypedDict(self.name, fields)  # type: ignore[operator]


class Toolbox:
    def __init__(self, functions: Sequence[Callable[..., Any]]) -> None:
        if not isinstance(functions, Sequence):
            raise UsageError("tools must be a list of functions.")
        self._tools = {tool.name: tool for tool in map(Tool, functions)}
        if len(self._tools) < len(functions):
            raise UsageError("two tools have the same name, so the model could not tell them apart. Rename one.")
        self.fields = {"tools": [tool.definition for tool in self._tools.values()]} if functions else None

    def run(self, call: ToolCall, deadline: Deadline, ran: list[ToolRun]) -> Flow[str]:
        """What to tell the model. A tool is added to `ran` as it starts, so that an interrupted turn lists it."""
        tool = self._tools.get(call.name)
        if tool is None:
            return f"Error: there is no tool {call.name!r}. The tools are: {', '.join(self._tools)}."
        text = call.arguments.strip() or "{}"
        try:
            data = decode(text)
            arguments = tool.contract.validate(data, text)
        except OutputError as error:
            return "Error: the tool did not run, for its arguments are wrong: " + "; ".join(map(str, error.problems))

        deadline.check()
        run = ToolRun(call.name, data)
        ran.append(run)
        try:
            run.result = yield from _invoke(partial(tool.function, **arguments), deadline)
        except ToolError as error:
            run.result, run.error = f"Error: {error}", error
        except Exception as error:
            if isinstance(error, NimkitError) and deadline.left() <= 0:
                raise
            # The text of any other exception may hold secrets, so neither the model nor the log sees it.
            log.warning("the tool %s raised %s", call.name, type(error).__name__)
            run.result, run.error = f"Error: the tool failed with {type(error).__name__}.", error
        return run.result


def _invoke(function: Callable[[], Any], deadline: Deadline) -> Flow[str]:
    from pydantic_core import to_json

    value = function() if inspect.iscoroutinefunction(function) else (yield Block(function, deadline))
    if inspect.isawaitable(value):
        value = yield Await(value, deadline)
    return value.encode(errors="replace").decode() if isinstance(value, str) else to_json(value).decode()
