"""Tells a copy of the schema from an answer. Small models often repeat what they were shown."""

from __future__ import annotations

from typing import Any

from nimkit.schema.nodes import HOLDERS, HOLDS_NAMED, Schema, declared_keys

_LABELS = frozenset({"title", "description", "$schema", "$id", "id"})
_STRUCTURE = HOLDERS | {"definitions", "enum"}
_BY_NAME = HOLDS_NAMED | {"definitions"}


class Echoes:
    """`normal` is a schema in normal form; `others` are the other spellings that a model may have seen."""

    def __init__(self, normal: Schema, *others: Schema) -> None:
        self._forms = (normal, *others)
        self._fields = frozenset(declared_keys(normal, normal))
        self._keywords = frozenset(key for form in self._forms for key in form) - _LABELS
        self._answer_keys = self._fields - self._keywords - _LABELS

    def __contains__(self, data: object) -> bool:
        if not isinstance(data, dict) or self._keywords.isdisjoint(data):
            return False
        return self._answer_keys.isdisjoint(data) and any(self._copies(data, form) for form in self._forms)

    def _copies(self, data: Schema, form: Schema) -> bool:
        if _without_labels(data) == _without_labels(form):
            return True
        # Under a grammar for a map, a model can copy the keywords but not their values.
        if not self._fields and "additionalProperties" in data and data.keys() <= form.keys():
            return True
        for keyword in _STRUCTURE.intersection(data, form):
            copy, original = data[keyword], form[keyword]
            if original and isinstance(original, (dict, list)) and copy == original:
                return True
            # Where the answer has such a key of its own, as GeoJSON has, only an exact copy counts.
            if keyword in _BY_NAME and keyword not in self._fields and _still_schemas(copy, original):
                return True
        return False


def _without_labels(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key not in _LABELS}


def _still_schemas(copy: Any, original: Any) -> bool:
    """Whether most entries still hold some keyword of the schema under their name."""
    if not isinstance(copy, dict) or not isinstance(original, dict):
        return False
    kept = [
        name
        for name, entry in copy.items()
        if isinstance(entry, dict)
        and isinstance(source := original.get(name), dict)
        and any(key in source and source[key] == value for key, value in entry.items())
    ]
    return 2 * len(kept) >= len(copy) > 0
