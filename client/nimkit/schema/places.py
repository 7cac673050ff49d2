"""Walks a value beside its schema, to learn what each number in it is meant to be."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from nimkit.schema.nodes import Node, Schema, in_place
from nimkit.schema.validator import Validator

Spelling = Callable[[Decimal], Any]

_DEPENDS_ON_VALUE = frozenset({"anyOf", "oneOf", "if", "dependentSchemas"})
_VISITED = frozenset({dict, list, Decimal})
_MAX_PLACES = 10_000


@dataclass(slots=True)
class _Place:
    """A position in the schema, with what has been worked out about it."""

    nodes: list[Node]
    governing: list[Schema] | None = None
    """All that `nodes` lead to, if that is the same for every value."""
    fields: dict[str, _Place] = field(default_factory=dict)
    spellings: dict[tuple[int, ...], Spelling] = field(default_factory=dict)
    """By the nodes that govern a number here."""


class Respeller:
    """Replaces each `Decimal` of a valid value, in place, by `spelling(the nodes that govern it)(number)`."""

    def __init__(self, validator: Validator, spelling: Callable[[list[Schema]], Spelling]) -> None:
        self._validator = validator
        self._spelling = spelling
        self._places: dict[tuple[int, ...], _Place] = {}

    def __call__(self, value: Any) -> Any:
        if type(value) not in _VISITED:
            return value
        return self._visit(value, self._place([self._validator.root]))

    def _visit(self, value: Any, place: _Place) -> Any:
        governing = place.governing
        if governing is None:
            governing = self._governing(place, value)
        if type(value) is Decimal:
            return self._spell(value, place, governing)
        if type(value) is dict:
            for key, part in value.items():
                if type(part) in _VISITED:
                    value[key] = self._visit(part, place.fields.get(key) or self._field(place, governing, key))
            return value
        prefix_length = max([len(node.get("prefixItems", ())) for node in governing], default=0)
        for index, part in enumerate(value):
            if index <= prefix_length:  # all later items share one place
                place = self._member(governing, index)
            if type(part) in _VISITED:
                value[index] = self._visit(part, place)
        return value

    def _spell(self, number: Decimal, place: _Place, governing: list[Schema]) -> Any:
        key = tuple(map(id, governing))
        if key not in place.spellings:
            place.spellings[key] = self._spelling(governing)
        return place.spellings[key](number)

    def _field(self, place: _Place, governing: list[Schema], key: str) -> _Place:
        member = self._member(governing, key)
        # Only declared keys are remembered, since a map can have any number of others.
        is_declared = any(key in node.get("properties", ()) for node in governing)
        if is_declared and place.governing is not None:
            place.fields[key] = member
        return member

    def _member(self, governing: list[Schema], step: str | int) -> _Place:
        return self._place([member for node in governing for member in self._validator.members(node, step)])

    def _place(self, nodes: list[Node]) -> _Place:
        key = tuple(map(id, nodes))
        if (place := self._places.get(key)) is None:
            if len(self._places) >= _MAX_PLACES:
                self._places.clear()
            place = self._places[key] = _Place(nodes)
        return place

    def _governing(self, place: _Place, value: Any) -> list[Schema]:
        validator = self._validator

        def onward(node: Schema) -> Iterator[Schema]:
            branches = (*node.get("anyOf", ()), *node.get("oneOf", ()))
            fitting = [branch for branch in branches if validator.fits(branch, value)]
            return (part for part in (*validator.parts(node, value), *fitting) if isinstance(part, dict))

        governing = in_place({"allOf": place.nodes}, onward)[1:]
        if all(map(_DEPENDS_ON_VALUE.isdisjoint, governing)):
            place.governing = governing
        return governing
