"""A plausible value for a schema. It is only a draft: the grammar and the validator may still refuse it."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from random import Random
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from nimkit_mock.patterns import matching
from nimkit_mock.words import formatted, phrase

_FULL_DEPTH = 4  # below this, or after this many values, only what is required is written
_FULL_VALUES = 150
_MAX_DEPTH = 60
_MAX_VALUES = 600_000
_CHARACTERS_A_VALUE = 16  # a long string counts as many values
_IMPLIED_TYPES = {"properties": "object", "required": "object", "items": "array", "minimum": "number"}

Schema = dict[str, Any]


class TooLarge(Exception):
    """The schema asks for megabytes, so another try is not worth its time."""


@lru_cache(maxsize=256)
def validator(schema: str) -> Callable[[Any], bool]:
    try:
        return jsonschema_rs.validator_for(json.loads(schema), offline=True, validate_formats=True).is_valid
    except (ValueError, jsonschema_rs.ReferencingError):
        return lambda _: True


class Drafter:
    """Raises ValueError, or whatever a malformed schema causes, when it finds no value.

    A `full` value has optional properties and several items; a bare one has only what the schema requires.
    """

    def __init__(self, root: Any, random: Random, *, full: bool) -> None:
        self._root = root
        self._random = random
        self._full = full
        self._values = 0

    def value(self, node: Any, depth: int = 0) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError("the schema asks for a value without end")
        self._spend(1)
        full = self._full and depth < _FULL_DEPTH and self._values < _FULL_VALUES
        schema = self._flatten(node, full=full)
        if "const" in schema:
            return schema["const"]
        if "enum" in schema:
            return self._random.choice([v for v in schema["enum"] if v is not None] or [None])
        match self._type(schema, full=full):
            case "object":
                return self._object(schema, depth + 1, full=full)
            case "array":
                return self._array(schema, depth + 1, full=full)
            case "integer" | "number" as kind:
                return self._number(schema, kind)
            case "boolean":
                return self._random.random() < 0.5
            case "null":
                return None
        return self._string(schema)

    def _spend(self, values: int) -> None:
        self._values += values
        if self._values > _MAX_VALUES:
            raise TooLarge

    def _flatten(self, node: Any, *, full: bool) -> Schema:
        """One plain schema: references followed, `allOf` merged, one branch of a union chosen."""
        if not isinstance(node, dict):
            return {}
        schema = dict(node)
        parts = list(schema.pop("allOf", ()))
        if "$ref" in schema:
            parts.append(self._resolve(schema.pop("$ref")))
        if "if" in schema:  # aim at either outcome; the validator sees whether it came true
            condition, then, otherwise = (schema.pop(keyword, True) for keyword in ("if", "then", "else"))
            parts += self._random.choice([[condition, then], [otherwise]])
        for keyword in ("anyOf", "oneOf"):
            if branches := schema.pop(keyword, None):
                if full:
                    branches = [branch for branch in branches if branch != {"type": "null"}] or branches
                parts.append(self._branch(branches))
        for part in parts:
            schema = _merge(schema, self._flatten(part, full=full))
        return schema

    def _branch(self, branches: list[Any]) -> Any:
        return self._random.choice(branches)

    def _resolve(self, reference: str) -> Any:
        node = self._root
        for step in unquote(reference.partition("#")[2]).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            node = node[int(key)] if isinstance(node, list) else node[key]
        return node

    def _type(self, schema: Schema, *, full: bool) -> Any:
        kind = schema.get("type") or _implied_type(schema)
        if not isinstance(kind, list):
            return kind
        if full:
            kind = [name for name in kind if name != "null"] or kind
        return self._random.choice(kind)

    def _object(self, schema: Schema, depth: int, *, full: bool) -> dict[str, Any]:
        properties, required = schema.get("properties", {}), dict.fromkeys(schema.get("required", ()))
        extra = schema.get("additionalProperties", True)
        least, most = schema.get("minProperties", 0), schema.get("maxProperties", math.inf)
        optional = [name for name, node in properties.items() if name not in required and node is not False]
        wanted = most if full else least
        room = min(len(optional), wanted - len(required))
        chosen = {*required, *optional[: max(room, 0)]}
        nodes = {name: properties.get(name, extra) for name in (*properties, *required) if name in chosen}
        is_map = not properties and (extra is not False or "patternProperties" in schema)
        if full and most and is_map:
            least = max(least, 1)
        for _ in range(3 * least):  # a made-up key may come twice
            if len(nodes) < least:
                nodes.setdefault(*self._free_entry(schema, extra))
        return {name: self.value(node, depth) for name, node in nodes.items()}

    def _free_entry(self, schema: Schema, extra: Any) -> tuple[str, Any]:
        for pattern, node in schema.get("patternProperties", {}).items():
            return self._string({"pattern": pattern}), node
        return str(self.value(schema.get("propertyNames"))), extra

    def _array(self, schema: Schema, depth: int, *, full: bool) -> list[Any]:
        first, rest = schema.get("prefixItems", []), schema.get("items", True)
        if isinstance(rest, list):
            first, rest = rest, schema.get("additionalItems", True)
        if "contains" in schema and not first:
            first = [{"allOf": [rest, schema["contains"]]}] * schema.get("minContains", 1)
        wanted = len(first)
        if not first and full and rest is not False:
            wanted = self._random.randint(2, 3)
        count = min(max(wanted, schema.get("minItems", 0)), schema.get("maxItems", math.inf))

        def item_at(index: int) -> Any:
            node = first[index] if index < len(first) else rest
            return self.value(node, depth)

        if not schema.get("uniqueItems"):
            return [item_at(index) for index in range(count)]
        items: dict[str, Any] = {}
        for _ in range(20 * count):
            if len(items) < count:
                item = item_at(len(items))
                items[repr(item)] = item
        return list(items.values())

    def _number(self, schema: Schema, kind: str) -> int | float:
        usual_step = 1 if kind == "integer" else 0.25
        step = Decimal(str(schema.get("multipleOf", usual_step)))
        low, high = _steps_within(schema, step)
        while low > high and kind == "number" and "multipleOf" not in schema and step > 1e-12:
            step /= 10
            low, high = _steps_within(schema, step)
        start = max(low, min(1, high - 99))  # as near to 1..100 as the bounds allow
        value = step * self._random.randint(int(start), int(min(high, start + 99)))
        return int(value) if value == int(value) else float(value)

    def _string(self, schema: Schema) -> str:
        least, most = schema.get("minLength", 0), schema.get("maxLength")
        self._spend(least // _CHARACTERS_A_VALUE)
        text = formatted(schema.get("format", ""), self._random)
        if text is None:
            length = most if least < 20 else least  # a long text is exactly as long as it must be
            text = phrase(self._random, 2 + least // 5)[:length]
        if "pattern" not in schema:
            return text
        with suppress(re.error):
            if len(text) < 80 and "format" in schema and re.search(schema["pattern"], text):
                return text
        for repeats in (3, least, 1, 0, 2 * least):
            text = matching(schema["pattern"], self._random, repeats)
            if least <= len(text) and (most is None or len(text) <= most):
                break
        return text


def _implied_type(schema: Schema) -> str:
    for keyword, kind in _IMPLIED_TYPES.items():
        if keyword in schema:
            return kind
    return "string"


def _merge(first: Schema, second: Schema) -> Schema:
    merged = second | first
    if "required" in first and "required" in second:
        merged["required"] = first["required"] + second["required"]
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        shared = {name: {"allOf": [ours[name], theirs[name]]} for name in ours.keys() & theirs}
        merged["properties"] = ours | theirs | shared
    return merged


def _steps_within(schema: Schema, step: Decimal) -> tuple[float, float]:
    """The least and the greatest multiple of `step` that the bounds allow."""

    def limit(inclusive: str, exclusive: str, sign: int) -> float:
        least = -math.inf
        for keyword in (inclusive, exclusive):
            if type(bound := schema.get(keyword)) in (int, float):
                steps = sign * Decimal(str(bound)) / step
                is_open = keyword == exclusive or schema.get(exclusive) is True  # draft 4 has a flag
                nearest = math.floor(steps) + 1 if is_open else math.ceil(steps)
                least = max(least, nearest)
        return sign * least

    return limit("minimum", "exclusiveMinimum", 1), limit("maximum", "exclusiveMaximum", -1)
