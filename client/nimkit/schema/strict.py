"""The OpenAI-strict form: every field required, every object closed, the root an object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from nimkit.errors import SchemaError
from nimkit.schema import scalars
from nimkit.schema.nodes import Node, Schema, children, compact, in_place, json_type, neighbours, types_of, walk
from nimkit.schema.terms import Term, Union, implied_type
from nimkit.schema.validator import Validator
from nimkit.schema.wire import WireWriter

WRAPPER_KEY = "value"
_ADDED_NULL = "addedNull"

_LARGE_ENUM = 250


class StrictForm:
    """A strict schema, and what it takes to read its answers as the original's."""

    def __init__(self, original: Validator) -> None:
        schema = StrictWriter(original).write()
        self.wrapped = schema.get("type") != "object"
        if self.wrapped:
            schema = _wrapped(schema)
        self.schema = schema
        # The ids of the fields that allow null only because they may not be left out.
        self.added_nulls = {id(node) for node in walk(schema) if node.pop(_ADDED_NULL, False)}
        _check_limits(schema)

    def without_added_nulls(self, data: Any) -> Any:
        return self._strip(data, self.schema)

    def _strip(self, data: Any, node: Schema) -> Any:
        if not isinstance(data, (dict, list)):
            return data
        node = self._branch(data, node)
        if isinstance(data, list):
            if "items" not in node:
                return data
            return [self._strip(item, node["items"]) for item in data]
        fields = node.get("properties", {})
        kept = {}
        for key, item in data.items():
            if key not in fields:
                kept[key] = item
            elif item is not None or id(fields[key]) not in self.added_nulls:
                kept[key] = self._strip(item, fields[key])
        return kept

    def _branch(self, data: Any, node: Schema) -> Schema:
        """The alternative that a value was written for: one that it fits, else the nearest by its keys."""
        options = [option for option in _options(self.schema, node) if json_type(data) in types_of(option)]
        if not options:
            return {}
        if len(options) == 1:
            return options[0]
        for option in options:
            if self._validator.fits(option, data):
                return option
        keys = set(data) if isinstance(data, dict) else set()
        return min(options, key=lambda option: len(keys - option.get("properties", {}).keys()))

    @cached_property
    def _validator(self) -> Validator:
        return Validator(self.schema)


class StrictWriter(WireWriter):
    """Unlike the wire schema, this one is also shown to the model, so it keeps descriptions."""

    def _give_up(self) -> Schema:
        raise SchemaError("the schema combines too many alternatives to have a strict form")

    def _attempt(self, *, multiply: bool) -> Schema | None:
        return _described(super()._attempt(multiply=multiply), [self._root])

    def _all_of(self, terms: list[Term], path: str) -> Schema | None:
        return _described(super()._all_of(terms, path), terms[:1])

    def _untyped(self, nodes: list[Schema], dropped: list[Union], path: str) -> Schema | None:
        kind = implied_type(nodes)
        if kind is None:
            raise SchemaError("a value of any type has no strict form: give it a type", path)
        form = self._form(kind, nodes, dropped, path)
        if not form:
            return form
        return {"type": kind, **form}

    def _choice(self, values: list[Any], path: str) -> Schema:
        kinds = list(dict.fromkeys(map(json_type, values)))
        if "object" in kinds or "array" in kinds:
            raise SchemaError("a choice among objects or arrays has no strict form", path)
        named = kinds if len(kinds) > 1 else kinds[0]
        return {"type": named, "enum": values}

    def _is_sent_as_required(self, fields: list[Node]) -> bool:
        return any(map(self._validator.has_default, fields))

    def _property(self, wire: Schema, fields: list[Node], *, optional: bool) -> Schema:
        if optional and not all(self._validator.fits(field, None) for field in fields):
            wire.pop("description", None)
            wire = {"anyOf": [*wire.get("anyOf", [wire]), {"type": "null"}], _ADDED_NULL: True}
        return _described(wire, fields) or wire

    def _with_other_keys(self, form: Schema, nodes: list[Schema], path: str) -> Schema:
        others = super()._with_other_keys(form, nodes, path).get("additionalProperties", False)
        has_key_patterns = any(node.get("patternProperties") for node in nodes)
        if isinstance(others, dict) or (others and has_key_patterns):
            raise SchemaError("a map has no strict form: use a list of objects with a key and a value", path)
        properties = form.get("properties", {})
        if others and len(properties) < max(scalars.limit(nodes, "minProperties"), 1):
            raise SchemaError("a free object has no strict form: declare its properties", path)
        return _closed(properties)

    def _needs_no_items(self, members: list[Node]) -> bool:
        return False

    def _sequence(self, items: list[Schema], least: int, most: float, *, is_tuple: bool) -> Schema:
        """OpenAI has no tuples, and wants `items` even for an array that must be empty."""
        return super()._sequence(items or [{"type": "null"}], least, most, is_tuple=False)


def _described(wire: Schema | None, sources: Sequence[Node | Term]) -> Schema | None:
    """Adds the description, and in it the default, for which the strict form has no keyword."""
    nodes = [node for node in sources if isinstance(node, dict)]
    words = [node["description"] for node in nodes if "description" in node][:1]
    words += [f"(default: {compact(node['default'])})" for node in nodes if node.get("default") is not None]
    if wire is None or not words:
        return wire
    if "$ref" in wire:  # OpenAI refuses any keyword beside it
        wire["anyOf"] = [{"$ref": wire.pop("$ref")}]
    return {**wire, "description": " ".join(words)}


def _wrapped(schema: Schema) -> Schema:
    """OpenAI wants an object at the root."""
    wrapper = {"type": "object", **_closed({WRAPPER_KEY: schema})}
    if "$defs" in schema:
        wrapper["$defs"] = schema.pop("$defs")
    return wrapper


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
    name_characters = _characters([*names, *schema.get("$defs", ())])
    large_enum_characters = [_characters(enum) for enum in enums if len(enum) > _LARGE_ENUM]
    _check_limit(len(names), 5_000, "properties")
    _check_limit(sum(map(len, enums)), 1_000, "enum values")
    _check_limit(name_characters + sum(map(_characters, enums)), 120_000, "characters of names and values")
    _check_limit(max(large_enum_characters, default=0), 15_000, f"characters in an enum of over {_LARGE_ENUM} values")
    _check_limit(_levels(schema), 10, "levels of nesting")


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SchemaError(f"the schema is past OpenAI's strict limit of {limit:,} {what}: it has {count:,}")


def _characters(values: list[Any]) -> int:
    return sum(len(value) for value in values if isinstance(value, str))


def _levels(root: Schema) -> int:
    """How deep objects nest. Recursion is allowed, and counts once."""
    known: dict[int, int] = {}

    def levels(node: Schema) -> int:
        if id(node) not in known:
            known[id(node)] = 0
            below = [*_options(root, node), *children(node, frozenset({"properties", "items"}))]
            depth = max(map(levels, below), default=0)
            if "properties" in node:
                depth += 1
            known[id(node)] = depth
        return known[id(node)]

    try:
        return levels(root)
    except RecursionError:
        return len(known)
