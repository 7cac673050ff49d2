"""What a contract says of each place in a value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from nimkit.schema.nodes import Node, Schema, always_applied, in_place, json_type, types_of
from nimkit.schema.sparse import HAS_DEFAULT, INFERRED
from nimkit.schema.validator import Validator

_MOST_SHAPES = 10_000


class Shapes:
    """The shapes of one contract. Each is worked out once."""

    def __init__(self, validator: Validator) -> None:
        self.validator = validator
        self._known: dict[tuple[int, ...], Shape] = {}
        self.root = self.of([validator.root])

    def of(self, nodes: Sequence[Node], decided: Sequence[list[Node]] = ()) -> Shape:
        key = (*map(id, nodes), *map(id, decided))
        if key not in self._known:
            if len(self._known) >= _MOST_SHAPES:
                self._known = {}
            self._known[key] = Shape(self, nodes, decided)
        return self._known[key]


class Shape:
    """The nodes that govern one place. `decided` are the unions among them whose member has been chosen."""

    def __init__(self, shapes: Shapes, nodes: Sequence[Node], decided: Sequence[list[Node]]) -> None:
        self._shapes = shapes
        self._decided = decided
        self._fields: dict[str, Shape] = {}
        self.nodes = nodes
        root = shapes.validator.root
        self._parts = in_place({"allOf": list(nodes)}, lambda node: always_applied(root, node))
        self.is_inferred = any(part.get(INFERRED) is True for part in self._parts)
        self.is_choice = any("enum" in part or "const" in part for part in self._parts)
        self.is_tuple = any("prefixItems" in part for part in self._parts)
        self.required = list(dict.fromkeys(key for part in self._parts for key in part.get("required", ())))

    def field(self, key: str) -> Shape:
        if key in self._fields:
            return self._fields[key]
        shape = self._member(key)
        if key in self._declared_keys:  # a map can have any number of others
            self._fields[key] = shape
        return shape

    def item(self, index: int) -> Shape:
        return self._member(index) if self.is_tuple else self._any_item

    def choose(self, value: Any) -> Shape:
        """This shape, with the member of each union that the value was written for."""
        if not self._members:
            return self
        members = [member for member in self._members if member.may_hold(value)] or self._members
        if len(members) > 1:
            members = [max(members, key=lambda member: member.match(value))]
        return members[0].choose(value)

    def may_hold(self, value: Any) -> bool:
        """By its JSON type alone."""
        kind = json_type(value)
        kinds = {"number", "integer"} if kind in ("number", "integer") else {kind}
        if any(kinds.isdisjoint(types_of(part)) for part in self._parts):
            return False
        return not self._members or any(member.may_hold(value) for member in self._members)

    def match(self, value: Any) -> tuple[int, ...]:
        """How well the value suits this member of a union. Higher is better."""
        if self._members:
            return self.choose(value).match(value)
        if not isinstance(value, dict):
            return self.fits(value), self.is_choice or self.is_inferred, bool(self.formats)
        given = {key: held for key, held in value.items() if held is not None}
        scalars = {key: held for key, held in given.items() if not isinstance(held, dict | list)}
        wrong = [key for key, held in scalars.items() if not self.field(key).fits(held)]
        wrong_tags = [key for key in wrong if self.field(key).is_choice]
        unknown = given.keys() - self._declared_keys
        missing = [key for key in self.required if key not in given]
        return -len(wrong_tags), -len(unknown), -len(wrong), -len(missing)

    def fits(self, value: Any) -> bool:
        return all(self._shapes.validator.fits(node, value) for node in self.nodes)

    @cached_property
    def allows_null(self) -> bool:
        return self.fits(None)

    @cached_property
    def has_default(self) -> bool:
        """Whether the type fills the field in when it is absent."""
        return any(HAS_DEFAULT in part for part in self._parts)

    @cached_property
    def default(self) -> Any:
        return next((part["default"] for part in self._parts if "default" in part), None)

    @cached_property
    def description(self) -> str:
        return next((part["description"] for part in self._parts if "description" in part), "")

    @cached_property
    def formats(self) -> set[str]:
        """Its own, and those of its members."""
        own = {part["format"] for part in self._parts if "format" in part}
        return own.union(*(member.formats for member in self._members))

    @cached_property
    def only_type(self) -> str | None:
        """The JSON type, if there is just one and no union."""
        kinds = {kind for part in self._parts if "type" in part for kind in types_of(part)}
        return kinds.pop() if len(kinds) == 1 and not self._members else None

    @cached_property
    def _members(self) -> list[Shape]:
        """Of the first union that is still open."""
        for part in self._parts:
            for union in (part.get("anyOf"), part.get("oneOf")):
                if union and not any(union is decided for decided in self._decided):
                    return [self._shapes.of([*self.nodes, member], [*self._decided, union]) for member in union]
        return []

    @cached_property
    def _declared_keys(self) -> set[str]:
        return {key for part in self._parts for key in part.get("properties", ())}

    @cached_property
    def _any_item(self) -> Shape:
        return self._member(0)

    def _member(self, step: str | int) -> Shape:
        members = [member for part in self._parts for member in self._shapes.validator.members(part, step)]
        nodes: list[Schema | bool] = [member for member in members if member is not True]
        return self._shapes.of(nodes)
