"""Tells a copy of the schema from an answer. Small models often repeat what they were shown."""

from __future__ import annotations

from typing import Any

from nimkit.schema.nodes import HOLDERS, TYPES, Schema, declared_keys

_LABELS = frozenset({"title", "description", "$schema", "$id"})
_STRUCTURE = HOLDERS | {"$ref", "$schema", "definitions", "required", "enum"}


class Echoes:
    """`normal` is a schema in normal form; `others` are the other spellings that a model may have seen."""

    def __init__(self, normal: Schema, *others: Schema) -> None:
        self._forms = (normal, *others)
        self._fields = frozenset(declared_keys(normal, normal))
        self._keywords = frozenset(key for form in self._forms for key in form) | _LABELS
        self._structure = (self._keywords & _STRUCTURE) - self._fields

    def __contains__(self, data: object) -> bool:
        if not isinstance(data, dict) or self._keywords.isdisjoint(data):
            return False
        if any(key in self._fields and key not in self._keywords for key in data):
            return False
        return any(self._copies(data, form) for form in self._forms)

    def _copies(self, data: Schema, form: Schema) -> bool:
        bare = _without_labels(data)
        if bare and bare == _without_labels(form):
            return True
        if "properties" in self._fields or not self._fields:
            # The answer may itself be a schema, or a map, so it takes the very same structure.
            same = [key for key in _STRUCTURE - {"$schema"} if key in form and data.get(key) == form[key]]
            return any(isinstance(form[key], (dict, list)) and key != "required" for key in same)
        if data.get("type") in TYPES and data["type"] == form.get("type") and "type" not in self._fields:
            return True
        return any(key in form and _alike(data[key], form[key]) for key in self._structure if key in data)


def _without_labels(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key not in _LABELS}


def _alike(copy: Any, original: Any) -> bool:
    """Whether a keyword was copied, perhaps in part or with answers written into it."""
    if isinstance(copy, dict) and isinstance(original, dict):
        return not original.keys().isdisjoint(copy)
    return bool(copy == original)
