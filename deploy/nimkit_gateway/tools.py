"""The tools that a chat request offers, and which of them the model may or must call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import orjson

from nimkit.protocol.fields import TOOL_FIELDS, tool_names
from nimkit.schema.nodes import compact
from nimkit_gateway.constraints import Body
from nimkit_gateway.errors import invalid

_NO_ARGUMENTS = {"properties": {}, "additionalProperties": False}


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema_json: bytes


@dataclass(frozen=True, slots=True)
class Toolset:
    tools_json: bytes
    options: Body
    """`tool_choice` and `parallel_tool_calls`, as the caller wrote them."""
    names: frozenset[str]
    choice: str
    """`auto`, `none` or `required`."""
    allowed: dict[str, Tool]
    """By name, the tools that a reply may call."""
    unchecked: str | None = None
    """The field that keeps the calls from being checked."""

    @property
    def fields(self) -> Body:
        """Those that offer the tools to the server. A schema may hold integers that orjson cannot write."""
        return {"tools": orjson.Fragment(self.tools_json), **self.options}

    @property
    def forced(self) -> Tool | None:
        """The tool, if the answer can only be one call to it."""
        if self.choice != "required" or len(self.allowed) > 1:
            return None
        wants_several_calls = self.options.get("parallel_tool_calls") and self.options["tool_choice"] == "required"
        if wants_several_calls:
            return None
        return next(iter(self.allowed.values()))


class _Unreadable(Exception):
    """A server may know a form that the gateway does not, so it is not refused."""

    def __init__(self, param: str) -> None:
        self.param = param


def take_tools(body: Body) -> Toolset | None:
    fields = {name: body.pop(name) for name in TOOL_FIELDS if name in body}
    choice = fields.get("tool_choice", "auto")
    if not fields.get("tools"):
        if choice not in ("auto", "none"):
            raise invalid("tool_choice", "`tool_choice` demands a tool, and `tools` lists none.")
        return None
    names = frozenset(tool_names(fields))
    listed = fields.pop("tools")
    tools_json = compact(listed).encode()
    try:
        tools = _read_tools(listed)
        choice, allowed = _read_choice(choice, tools)
    except _Unreadable as unreadable:
        choice = "none" if choice == "none" else "auto"
        return Toolset(tools_json, fields, names, choice, {}, unchecked=unreadable.param)
    if not allowed or not names.issuperset(allowed):
        raise invalid("tool_choice", "`tool_choice` must name tools that `tools` lists.")
    return Toolset(tools_json, fields, names, choice, {name: tools[name] for name in allowed})


def _read_tools(listed: Any) -> dict[str, Tool]:
    if not isinstance(listed, list):
        raise _Unreadable("tools")
    tools = {}
    for index, entry in enumerate(listed):
        tool = _read_tool(entry)
        if tool is None or tool.name in tools:
            raise _Unreadable(f"tools[{index}]")
        tools[tool.name] = tool
    return tools


def _read_tool(entry: Any) -> Tool | None:
    match entry:
        case {"function": {"name": str(name)} as function} if entry.get("type", "function") == "function":
            parameters = function.get("parameters")
        case _:
            return None
    if parameters is None:
        parameters = _NO_ARGUMENTS
    if not isinstance(parameters, dict):
        return None
    schema = {"type": "object", **parameters}  # arguments are an object, whether or not their schema says so
    return Tool(name, str(function.get("description") or ""), compact(schema).encode())


def _read_choice(choice: Any, tools: dict[str, Tool]) -> tuple[str, list[str]]:
    match choice:
        case "auto" | "none" | "required":
            return choice, list(tools)
        case {"type": "allowed_tools", "allowed_tools": {"mode": "auto" | "required" as mode} as allowed}:
            return mode, tool_names(allowed)
        case {"function": {"name": str(name)}}:
            return "required", [name]
    raise _Unreadable("tool_choice")
