"""A value made of pieces of the source, for the setting `from_source`."""

import json
import re
from collections.abc import Iterator
from random import Random
from typing import Any

from nimkit_mock.draft import Drafter, Schema, validator
from nimkit_mock.pieces import Pieces

_FREE_ITEMS = 3  # of a list that no labels fill
_MAX_DEPTH = 6
_KINDS = {"date": "date", "time": "time", "date-time": "date_time"}

# The wording of nimkit's prompts: a repair, an instruction that joined the user's message, and an inferred field.
_CORRECTION = "That answer cannot be used"
_INSTRUCTION = re.compile(r"Answer (?:in minified JSON|with one JSON value).*?(?:\n\n|\Z)", re.DOTALL)
_INFERRED = "(work this out yourself)"


def source_in(messages: list[tuple[str, str]]) -> str:
    for role, text in reversed(messages):
        if role == "user" and not text.startswith(_CORRECTION):
            return _INSTRUCTION.sub("", text, count=1)
    return ""


class Quoter(Drafter):
    """Choices, booleans and inferred fields are made up, unless a label gives them. None stands for no value."""

    def __init__(self, root: Any, random: Random, source: str) -> None:
        super().__init__(root, random, full=True)
        self._pieces = Pieces(source, set(_field_names(root)))

    def answer(self) -> Any:
        return self._required(self._root, self._quote(self._root, "", 0))

    def _branch(self, branches: list[Any]) -> Any:
        return branches[0]

    def _quote(self, node: Any, field: str, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            return None
        self._spend(1)
        schema = self._flatten(node, full=True)
        kind = self._type(schema, full=True)
        if _is_judged(schema):
            return self._judged(schema, field)
        if kind == "object":
            return self._fields(schema, depth + 1)
        if kind == "array":
            return self._items(schema, field, depth + 1)
        if kind in ("integer", "number"):
            return self._pieces.take(field, "number", validator(json.dumps(schema)))
        if schema.get("format") in _KINDS:  # JSON Schema demands a time zone, which few texts state
            return self._pieces.take(field, _KINDS[schema["format"]], lambda _: True)
        return self._pieces.take(field, "string", validator(json.dumps(schema)))

    def _judged(self, schema: Schema, field: str) -> Any:
        if not self._pieces.has_label(field):
            return self.value(schema)
        line = self._pieces.take_label(field)
        if line is None:
            return None
        for choice in schema.get("enum", (True, False)):
            if str(choice).casefold() == line.casefold():
                return choice
        if validator(json.dumps(schema))(line):
            return line
        return self.value(schema)

    def _fields(self, schema: Schema, depth: int) -> dict[str, Any] | None:
        nodes = schema.get("properties", {})
        # Lists come last, or they would use up the pieces.
        in_turn = sorted(nodes, key=lambda name: self._flatten(nodes[name], full=True).get("type") == "array")
        values = {name: self._quote(nodes[name], name, depth) for name in in_turn}
        if depth > 1 and all(value is None for value in values.values()):
            return None
        required = schema.get("required", ())
        present = [name for name in nodes if name in required or values[name] is not None]
        return {name: self._required(nodes[name], values[name]) for name in present}

    def _items(self, schema: Schema, field: str, depth: int) -> list[Any] | None:
        if first := schema.get("prefixItems"):
            return [self._required(node, self._quote(node, field, depth)) for node in first]
        items: list[Any] = []
        while len(items) != schema.get("maxItems"):
            labels_used = self._pieces.labels_used
            item = self._quote(schema.get("items", True), field, depth)
            is_labelled = self._pieces.labels_used > labels_used
            if item is None or (len(items) >= _FREE_ITEMS and not is_labelled):
                break
            if items and not is_labelled and _size(item) < _size(items[0]):  # the pieces ran out half way
                break
            items.append(item)
        return items or None

    def _required(self, node: Any, value: Any) -> Any:
        """Where a value is demanded and the text has none, a model makes one up."""
        if value is not None or _allows_null(node):
            return value
        return self.value(node)


def _is_judged(schema: Schema) -> bool:
    if "const" in schema or "enum" in schema or schema.get("type") in ("boolean", "null"):
        return True
    return _INFERRED in schema.get("description", "")


def _allows_null(node: Any) -> bool:
    if not isinstance(node, dict):
        return False
    return "null" in node.get("type", ()) or any(map(_allows_null, node.get("anyOf", ())))


def _size(item: Any) -> int:
    if not isinstance(item, dict):
        return 1
    return len([value for value in item.values() if value is not None])


def _field_names(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from node.get("properties", ())
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _field_names(child)
