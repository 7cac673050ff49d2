"""What the model is told of a function: its name, its description, and the contract of its arguments."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NotRequired, get_type_hints
from weakref import WeakKeyDictionary

from nimkit.errors import UsageError
from nimkit.protocol.history import tool_definition
from nimkit.schema import Contract, contract_for

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True, slots=True)
class Signature:
    name: str
    contract: Contract[dict[str, Any]]
    definition: dict[str, Any]
    positional: tuple[inspect.Parameter, ...]
    """The parameters that cannot be passed by name."""


# Deriving a signature costs more than a turn, and a server makes a session for each request.
_KNOWN: WeakKeyDictionary[Callable[..., Any], dict[tuple[Any, ...], Signature]] = WeakKeyDictionary()


def signature_of(tool: Callable[..., Any]) -> Signature:
    if not callable(tool):
        raise UsageError(f"a tool must be a function or another callable, not {tool!r:.80}.")
    inner, fixed = _without_partials(tool)
    if decorated := _decorated_partial(inner):
        # Read through the decorator, the signature would show what is fixed as a default that the model may change.
        inner, also_fixed = _without_partials(decorated)
        fixed |= also_fixed
    name = getattr(tool, "__name__", None) or getattr(inner, "__name__", type(inner).__name__)
    if not _NAME.fullmatch(name):
        raise UsageError(f"a tool needs a plain ASCII name, not {name!r}. Write it with def, or set its __name__.")
    parameters = _open_parameters(tool, name, fixed)
    source = _source_of(inner)
    doc = vars(tool).get("__doc__") if isinstance(tool, partial) else None
    doc = doc or _docstring(inner, source)
    known = _KNOWN.setdefault(source, {}) if inspect.isfunction(source) else {}
    key = name, doc, *(parameter.name for parameter in parameters)
    if key not in known:
        known[key] = _derive(name, doc, parameters, source)
    return known[key]


def _without_partials(tool: Callable[..., Any]) -> tuple[Callable[..., Any], set[str]]:
    """What a `partial` calls, and the keywords that it has fixed."""
    fixed: set[str] = set()
    while isinstance(tool, partial):
        fixed.update(tool.keywords)
        tool = tool.func
    return tool, fixed


def _decorated_partial(tool: Callable[..., Any]) -> partial[Any] | None:
    found = inspect.unwrap(tool, stop=lambda layer: isinstance(layer, partial))
    return found if isinstance(found, partial) else None


def _source_of(tool: Any) -> Any:
    """The function or class that has the annotations."""
    if inspect.isclass(tool):
        return tool
    if inspect.isroutine(tool) or hasattr(tool, "__wrapped__"):
        return getattr(tool, "__func__", tool)
    return type(tool).__call__


def _docstring(tool: Any, source: Any) -> str:
    """An object that can be called is described by its `__call__`, or else by its class."""
    return inspect.cleandoc(source.__doc__ or inspect.getdoc(tool) or "")


def _open_parameters(tool: Callable[..., Any], name: str, fixed: set[str]) -> list[inspect.Parameter]:
    """A keyword that `partial` has fixed, such as the id of the user, is not the model's to see or to change."""
    if isinstance(tool, partial):  # after `update_wrapper`, its signature would be that of the whole function
        tool = partial(tool.func, *tool.args, **tool.keywords)
    try:
        parameters = inspect.signature(tool).parameters.values()
    except ValueError as error:
        raise UsageError(f"the tool {name} has no signature that can be read ({error}). Wrap it in a def.") from None
    for parameter in parameters:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise UsageError(f"the tool {name} must name each of its arguments, and {parameter} does not.")
    return [parameter for parameter in parameters if parameter.name not in fixed]


def _derive(name: str, docstring: str, parameters: list[inspect.Parameter], source: Any) -> Signature:
    import docstring_parser

    doc = docstring_parser.parse(docstring)
    descriptions = {parameter.arg_name: parameter.description for parameter in doc.params}
    contract = contract_for(_arguments_type(name, parameters, _hints(name, source), descriptions))
    definition = tool_definition(name, (doc.description or "").strip(), json.loads(contract.text))
    positional = tuple(parameter for parameter in parameters if parameter.kind is parameter.POSITIONAL_ONLY)
    return Signature(name, contract, definition, positional)


def _hints(name: str, source: Any) -> dict[str, Any]:
    try:
        hints = get_type_hints(source, include_extras=True)
        if inspect.isclass(source):
            hints |= get_type_hints(source.__init__, include_extras=True)
    except NameError as error:
        raise UsageError(f"the tool {name} has a type that is not at module level: {error}") from error
    return hints


def _arguments_type(
    name: str, parameters: list[inspect.Parameter], hints: dict[str, Any], descriptions: dict[str, str | None]
) -> Any:
    """A TypedDict, so that an argument which is left out gets the function's own default."""
    from pydantic import Field
    from pydantic.fields import FieldInfo
    from typing_extensions import TypedDict

    fields: dict[str, Any] = {}
    for parameter in parameters:
        hint = hints.get(parameter.name, Any)
        if description := descriptions.get(parameter.name):
            hint = Annotated[hint, Field(description=description)]
        if isinstance(parameter.default, FieldInfo):
            hint = Annotated[hint, parameter.default]
        elif parameter.default is not parameter.empty:
            hint = NotRequired[hint]
        fields[parameter.name] = hint
    return TypedDict(name, fields)  # type: ignore[operator]
