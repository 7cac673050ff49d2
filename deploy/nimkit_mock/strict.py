"""The rules that OpenAI's strict mode holds a schema to."""

from collections.abc import Iterator
from typing import Any

_FORBIDDEN = ("allOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas")
_MAX_LEVELS = 10

Node = tuple[dict[str, Any], tuple[str, ...], int]


def objections(schema: Any) -> Iterator[str]:
    if not isinstance(schema, dict) or schema.get("type") != "object" or "anyOf" in schema:
        yield "schema must be a JSON Schema of 'type: \"object\"'."
        return
    names: list[str] = []
    values: list[Any] = []
    for node, path, level in _nodes(schema, (), 1):
        yield from (f"In context={path}, {objection}" for objection in _objections_to(node, level))
        names += node.get("properties", ())
        values += node.get("enum", ())
    characters = sum(len(text) for text in names + values if isinstance(text, str))
    totals = [
        (len(names), 5000, "properties"),
        (len(values), 1000, "enum values"),
        (characters, 120_000, "characters of names and values"),
    ]
    for count, limit, what in totals:
        if count > limit:
            yield f"Expected at most {limit} {what} in total, but received {count}."


def _objections_to(node: dict[str, Any], level: int) -> Iterator[str]:
    yield from (f"'{keyword}' is not permitted." for keyword in _FORBIDDEN if keyword in node)
    values = node.get("enum", ())
    if len(values) > 250 and sum(len(str(value)) for value in values) > 15_000:
        yield "an enum of more than 250 values may hold at most 15000 characters."
    if "properties" not in node and "object" not in node.get("type", ()):
        return
    if level > _MAX_LEVELS:
        yield f"{level} levels of nesting exceeds limit of {_MAX_LEVELS}."
    if node.get("additionalProperties") is not False:
        yield "'additionalProperties' is required to be supplied and to be false."
    required = set(node.get("required", ()))
    for name in node.get("properties", ()):
        if name not in required:
            yield f"'required' must be an array including every key in properties. Missing '{name}'."


def _nodes(node: Any, path: tuple[str, ...], level: int) -> Iterator[Node]:
    if not isinstance(node, dict):
        return
    yield node, path, level
    for keyword, below in (("properties", level + 1), ("$defs", 1), ("definitions", 1)):
        for name, child in node.get(keyword, {}).items():
            yield from _nodes(child, (*path, keyword, name), below)
    for keyword in ("anyOf", "prefixItems"):
        for index, child in enumerate(node.get(keyword, ())):
            yield from _nodes(child, (*path, keyword, str(index)), level)
    yield from _nodes(node.get("items"), (*path, "items"), level)
