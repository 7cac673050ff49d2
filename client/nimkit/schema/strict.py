"""The OpenAI-strict form: every field required, every object closed, the root an object."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from nimkit.errors import SchemaError
from nimkit.schema import scalars
from nimkit.schema.nodes import Node, Schema, children, compact, in_place, json_type, neighbours, types_of, walk
from nimkit.schema.validator import Validator
from nimkit.schema.wire import WireWriter

WRAPPER_KEY = "value"
_ADDED_NULL = "addedNull"

_MAX_LEVELS = 10
_LARGE_ENUM = 250
_LIMITS = {
    "properties": 5_000,
    "enum values": 1_000,
    "characters of names and values": 120_000,
    f"characters in an enum of over {_LARGE_ENUM} values": 15_000,
}


class StrictForm:
    """A strict schema, and what it takes to read its answers as the original's."""

    def __init__(self, writer: StrictWriter) -> None:
        schema = writer.write()
        self.wrapped = schema.get("type") != "object"
        if self.wrapped:
            definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
            schema = {"type": "object", **_closed({WRAPPER_KEY: schema}), **definitions}
        self.schema = schema
        self.added_nulls = {id(node) for node in walk(schema) if node.pop(_ADDED_NULL, False)}
        _check_limits(schema)

    def without_added_nulls(self, data: Any) -> Any:
        return self._strip(data, self.schema)

    def _strip(self, data: Any, node: Schema) -> Any:
        if not isinstance(data, (dict, list)):
            return data
        node = self._branch(data, node)
        if isinstance(data, list):
            return [self._strip(item, node["items"]) for item in data] if "items" in node else data
        fields = node.get("properties", {})
        return {
            key: self._strip(item, fields[key]) if key in fields else item
            for key, item in data.items()
            if item is not None or id(fields.get(key)) not in self.added_nulls
        }

    def _branch(self, data: Any, node: Schema) -> Schema:
        """The alternative that a value was written for: one that it fits, else the nearest by its keys."""
        options = [option for option in _options(self.schema, node) if json_type(data) in types_of(option)]
        if len(options) < 2:
            return options[0] if options else {}
        fitting = (option for option in options if self.validator.fits(option, data))
        keys = set(data) if isinstance(data, dict) else set()
        return next(fitting, None) or min(options, key=lambda o: len(keys - o.get("properties", {}).keys()))

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.schema)


class StrictWriter(WireWriter):
    def __init__(self, validator: Validator, *, python: bool) -> None:
        super().__init__(validator.root, python=python, has_default=validator.has_default)
        self._validator = validator

    def _attempt(self) -> Schema | None:
        wire = super()._attempt()
        return wire and {**self._described([self._root]), **wire}

    def _all_of(self, terms: list[Any], path: str) -> Schema | None:
        wire = super()._all_of(terms, path)
        return wire and {**wire, **self._described([term for term in terms if isinstance(term, dict)][:1])}

    def _value(self, nodes: list[Schema], dropped: list[Any], path: str) -> Schema | None:
        wire = super()._value(nodes, dropped, path)
        if wire is None or wire.keys() & {"type", "anyOf"}:
            return wire
        if "enum" not in wire:
            return {"type": "object" if "properties" in wire else "array", **wire}
        if any(isinstance(value, (dict, list)) for value in wire["enum"]):
            raise SchemaError("a choice among objects or arrays has no strict form", path)
        return {"type": list(dict.fromkeys(map(json_type, wire["enum"]))), **wire}

    def _sent_kinds(self, kinds: list[str], nodes: list[Schema], path: str) -> list[str]:
        sent = super()._sent_kinds(kinds, nodes, path)
        if len(sent) > 1 and not any("type" in node for node in nodes):
            raise SchemaError("a value of any type has no strict form: give it a type", path)
        return sent

    def _property(self, wire: Schema, fields: list[Node], optional: bool) -> Schema:
        if optional and not all(self._validator.fits(field, None) for field in fields):
            wire = {"anyOf": [*wire.get("anyOf", [_undescribed(wire)]), {"type": "null"}], _ADDED_NULL: True}
        # OpenAI refuses any keyword beside $ref.
        described = self._described(fields)
        return {**({"anyOf": [wire]} if "$ref" in wire and described else wire), **described}

    def _with_other_keys(self, form: Schema, nodes: list[Schema], declares: bool, path: str) -> Schema:
        others = super()._with_other_keys(form, nodes, declares, path).get("additionalProperties", False)
        if isinstance(others, dict) or any(node.get("patternProperties") for node in nodes):
            raise SchemaError("a map has no strict form: use a list of objects with a key and a value", path)
        if others and (not declares or scalars.limit(nodes, "minProperties") > len(form.get("properties", ()))):
            raise SchemaError("a free object has no strict form: declare its properties", path)
        return _closed(form.get("properties", {}))

    def _passes_free(self, members: list[Node]) -> bool:
        return False

    def _sequence(self, items: list[Schema], least: int, most: float, length: int) -> Schema:
        return super()._sequence(items or [{"type": "null"}], least, most, length=0)

    @staticmethod
    def _described(nodes: list[Any]) -> Schema:
        """A description for the model, with the default that the strict form has no keyword for."""
        notes = [node for node in nodes if isinstance(node, dict)]
        words = [node["description"] for node in notes if "description" in node][:1]
        words += [f"(default: {compact(node['default'])})" for node in notes if node.get("default") is not None]
        return {"description": " ".join(words)} if words else {}


def _undescribed(wire: Schema) -> Schema:
    return {key: value for key, value in wire.items() if key != "description"}


def _closed(properties: dict[str, Schema]) -> Schema:
    return {"properties": properties, "required": list(properties), "additionalProperties": False}


def _options(root: Schema, node: Schema) -> list[Schema]:
    def onward(current: Schema) -> Iterator[Schema]:
        return neighbours(root, current)

    return [option for option in in_place(node, onward) if "type" in option]


def _check_limits(schema: Schema) -> None:
    nodes = list(walk(schema))
    names = [name for node in nodes for name in node.get("properties", ())]
    enums = [node["enum"] for node in nodes if "enum" in node]
    sizes = [sum(len(value) for value in enum if isinstance(value, str)) for enum in enums]
    counts = (
        len(names),
        sum(map(len, enums)),
        sum(map(len, [*names, *schema.get("$defs", ())])) + sum(sizes),
        max((size for size, enum in zip(sizes, enums, strict=True) if len(enum) > _LARGE_ENUM), default=0),
    )
    measured = [*zip(_LIMITS, _LIMITS.values(), counts, strict=True)]
    for what, limit, count in [*measured, ("levels of nesting", _MAX_LEVELS, _levels(schema))]:
        if count > limit:
            raise SchemaError(f"the schema is past OpenAI's strict limit of {limit:,} {what}: it has {count:,}")


def _levels(root: Schema) -> int:
    """How deep objects nest. Recursion is allowed, and counts once."""
    known: dict[int, int] = {}

    def levels(node: Schema) -> int:
        if id(node) not in known:
            known[id(node)] = 0
            below = [*_options(root, node), *children(node, frozenset({"properties", "items"}))]
            known[id(node)] = ("properties" in node) + max(map(levels, below), default=0)
        return known[id(node)]

    try:
        return levels(root)
    except RecursionError:
        return len(known)
