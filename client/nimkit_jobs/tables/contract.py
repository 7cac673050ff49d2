"""The type of column that holds a contract's values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from nimkit.schema import Contract
from nimkit.schema.drafts import normal_form
from nimkit.schema.nodes import TYPES, Node, Schema, always_applied, in_place, json_type, types_of
from nimkit.schema.scalars import LOCAL_TIMES
from nimkit_jobs.tables.types import (
    MOST_DIGITS,
    Boolean,
    ColumnType,
    Date,
    Double,
    Fixed,
    Integer,
    Json,
    ListOf,
    MapOf,
    Struct,
    Text,
    Timestamp,
)

_MOST_STEPS = 20_000  # definitions that refer to one another can unfold to any size
_DEEPEST = 16
_NESTED = (Json, ListOf, MapOf, Struct)
# The pattern of a Decimal's text, where the type bounds its digits.
_DECIMAL_BOUNDS = re.compile(r"\(\[0-9\](?:\{1,(?P<whole>\d+)\}|\+)\)\(\[\.\](?:0|\[0-9\]\{1,(?P<places>\d+)\})0\{")


def type_of(contract: Contract[Any], *, any_time: ColumnType) -> ColumnType:
    """`any_time` is for Python's `datetime`, which may or may not have an offset."""
    root = normal_form(contract.schema)
    return _Typer(root, any_time if contract.is_type else Timestamp()).of([root], ()) or Json()


class _Typer:
    """`above` has the id of each node that describes an object or a list around the present place."""

    def __init__(self, root: Schema, any_time: ColumnType) -> None:
        self._root = root
        self._any_time = any_time
        self._steps = 0

    def of(self, nodes: Sequence[Node], above: Sequence[set[int]]) -> ColumnType | None:
        """For a value that satisfies all the nodes. None if it can only be null."""
        alternatives = [(kind, parts) for parts in self._alternatives(nodes, ()) for kind in _json_types(parts)]
        if any(kind == "number" and _first(parts, "format") == "decimal" for kind, parts in alternatives):
            return self._with_decimal(alternatives, above)
        return _merged([self._single(kind, parts, above) for kind, parts in alternatives])

    def _with_decimal(self, alternatives: list[tuple[str, list[Schema]]], above: Sequence[set[int]]) -> ColumnType:
        """Pydantic describes a Decimal as a number, or a string with a pattern."""
        types = []
        for kind, parts in alternatives:
            if kind == "string" and (pattern := _first(parts, "pattern")):
                types.append(_decimal(pattern))
            elif kind != "number":
                types.append(self._single(kind, parts, above))
        return _merged(types) or Fixed()

    def _alternatives(self, nodes: Sequence[Node], decided: Sequence[int]) -> Iterator[list[Schema]]:
        """For each choice of one member from every union, the nodes that then apply."""
        if any(node is False for node in nodes):
            return
        self._steps += 1
        parts = in_place({"allOf": list(nodes)}, lambda node: always_applied(self._root, node))
        unions = (part[keyword] for part in parts for keyword in ("anyOf", "oneOf") if keyword in part)
        union = next((union for union in unions if id(union) not in decided), None)
        if union is None or self._steps > _MOST_STEPS:
            yield parts
            return
        for member in union:
            yield from self._alternatives([*nodes, member], [*decided, id(union)])

    def _single(self, kind: str, parts: list[Schema], above: Sequence[set[int]]) -> ColumnType:
        if kind == "string":
            return self._string(parts)
        if kind not in ("object", "array"):
            return {"boolean": Boolean(), "integer": Integer(), "number": Double()}[kind]
        own = {id(part) for part in parts if not {"properties", "items", "additionalProperties"}.isdisjoint(part)}
        is_recursive = own in above
        if is_recursive or len(above) >= _DEEPEST or self._steps > _MOST_STEPS:
            return Json()
        if kind == "array":
            return self._array(parts, [*above, own])
        return self._object(parts, [*above, own])

    def _string(self, parts: list[Schema]) -> ColumnType:
        name, pattern = _first(parts, "format"), _first(parts, "pattern")
        if name == "date":
            return Date()
        if name == "decimal":
            return Fixed()
        if name != "date-time":
            return Text()
        if pattern is None:
            return self._any_time
        return Timestamp(is_local=pattern == f"^{LOCAL_TIMES['date-time']}$")

    def _array(self, parts: list[Schema], above: Sequence[set[int]]) -> ColumnType:
        rest = [part["items"] for part in parts if "items" in part]
        prefix = _first(parts, "prefixItems")
        if prefix is None:
            return ListOf(self._inner(rest, above))
        first, *others = [self._inner([node], above) for node in prefix] or [Json()]
        is_uniform = _first(parts, "maxItems") == len(prefix) and all(other == first for other in others)
        return ListOf(first) if is_uniform else Json()

    def _object(self, parts: list[Schema], above: Sequence[set[int]]) -> ColumnType:
        others = [node for part in parts for node in _other_values(part) if node is not False]
        fields = {name: self._inner(nodes, above) for name, nodes in _fields(parts).items()}
        if fields:
            return Struct(fields, is_open=bool(others))
        item = _merged([self._inner([node], above) for node in others])
        return Json() if item in (None, Json()) else MapOf(item)

    def _inner(self, nodes: Sequence[Node], above: Sequence[set[int]]) -> ColumnType:
        return _closed(self.of(nodes, above) or Text())


def _closed(column_type: ColumnType) -> ColumnType:
    """An object whose keys are not all known fits no struct."""
    if isinstance(column_type, Struct) and column_type.is_open:
        return Json()
    return column_type


def _json_types(parts: list[Schema]) -> list[str]:
    """Those that every part allows, apart from null."""
    allowed = set(TYPES)
    for part in parts:
        named = set(types_of(part))
        if "number" in named:
            named.add("integer")
        allowed &= named
        if "const" in part or "enum" in part:
            allowed &= set(map(json_type, part["enum"] if "enum" in part else [part["const"]]))
    if allowed == set(TYPES) and _first(parts, "properties"):  # authors often leave out the type
        return ["object"]
    if "number" in allowed:
        allowed.discard("integer")
    return [kind for kind in TYPES if kind in allowed and kind != "null"]


def _fields(parts: list[Schema]) -> dict[str, list[Node]]:
    fields: dict[str, list[Node]] = {}
    for part in parts:
        for name, node in part.get("properties", {}).items():
            fields.setdefault(name, []).append(node)
    for part in parts:
        for branch in (part.get("then"), part.get("else"), *part.get("dependentSchemas", {}).values()):
            if isinstance(branch, dict):
                for name, node in branch.get("properties", {}).items():
                    fields.setdefault(name, [node])
        for name in part.get("required", ()):
            fields.setdefault(name, [])
    return fields


def _other_values(part: Schema) -> list[Node]:
    return [part.get("additionalProperties", False), *part.get("patternProperties", {}).values()]


def _first(parts: list[Schema], keyword: str) -> Any:
    return next((part[keyword] for part in parts if keyword in part), None)


def _decimal(pattern: str) -> ColumnType:
    bounds = _DECIMAL_BOUNDS.search(pattern)
    if bounds is None:
        return Fixed()
    places = int(bounds["places"] or 0)
    digits = int(bounds["whole"]) + places if bounds["whole"] else MOST_DIGITS
    return Fixed(digits, places) if places <= digits <= MOST_DIGITS else Fixed()


def _merged(types: Sequence[ColumnType]) -> ColumnType | None:
    return reduce(_either, types) if types else None


def _either(one: ColumnType, other: ColumnType) -> ColumnType:
    """The type of a union of two."""
    if one == other:
        return one
    if isinstance(one, Struct) and isinstance(other, Struct):
        shared = {
            name: _either(field, other.fields[name]) for name, field in one.fields.items() if name in other.fields
        }
        return Struct({**one.fields, **other.fields, **shared}, is_open=one.is_open or other.is_open)
    if isinstance(one, ListOf) and isinstance(other, ListOf):
        return ListOf(_either(one.item, other.item))
    if isinstance(one, _NESTED) or isinstance(other, _NESTED):
        return Json()
    classes = {type(one), type(other)}
    if classes == {Integer, Double}:
        return Double()
    return Fixed() if classes <= {Integer, Double, Fixed} else Text()
