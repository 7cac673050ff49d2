"""Finds a field that was written outside `properties`. Such a schema is legal, and says nothing of the field."""

from __future__ import annotations

from typing import Any

from nimkit.schema.nodes import HOLDERS, TYPES, Schema
from nimkit.schema.terms import BINDING

# With no more than these, a schema has still described no field.
_OF_A_BARE_OBJECT = frozenset({"type", "required", "additionalProperties"})
_NEVER_FIELDS = _OF_A_BARE_OBJECT | {"title", "description", "default", "example", "examples", "definitions"}


def stray_field(schema: Schema, normal: Schema) -> str | None:
    """The key `qty` of `{"qty": {"type": "integer"}}`, also beside `"type": "object"` or inside a misspelt keyword."""
    if not _describes_no_field(normal):
        return None
    for key, held in schema.items():
        if key in _NEVER_FIELDS or key.startswith(("$", "x-")):
            continue
        if _looks_like_a_field(held) or _looks_like_fields(held):
            return key
    return None


def _describes_no_field(normal: Schema) -> bool:
    rules = (BINDING | HOLDERS).intersection(normal)
    if not normal.get("properties"):
        rules -= {"properties"}
    is_a_map = isinstance(normal.get("additionalProperties"), dict)
    return rules <= _OF_A_BARE_OBJECT and normal.get("type", "object") == "object" and not is_a_map


def _looks_like_a_field(held: Any) -> bool:
    if not isinstance(held, dict):
        return held in TYPES
    named = held.get("type")
    if isinstance(named, list):
        return any(name in TYPES for name in named)
    return named in TYPES or isinstance(held.get("enum"), list)


def _looks_like_fields(held: Any) -> bool:
    return isinstance(held, dict) and any(
        isinstance(item, dict) and _looks_like_a_field(item) for item in held.values()
    )
