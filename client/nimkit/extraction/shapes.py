"""What a contract says of each place in a value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from nimkit.schema.nodes import Node, Schema, always_applied, in_place, json_type, types_of
from nimkit.schema.sparse import HAS_DEFAULT, INFERRED, conditional_fields
from nimkit.schema.validator import Validator

_MOST_SHAPES = 10_000

# Where the members of a union differ only further in, this much of a value is compared with each.
_DEEPEST_COMPARED = 3
_MOST_ITEMS_COMPARED = 8
_FAULTS = ("ruled out", "undeclared", "wrong", "missing")  # the gravest first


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
        self.is_set = any(part.get("uniqueItems") for part in self._parts)
        self.required = list(dict.fromkeys(key for part in self._parts for key in part.get("required", ())))

    def field(self, key: str) -> Shape:
        if key in self._fields:
            return self._fields[key]
        shape = self._member(key)
        if key in self.declared_keys:  # a map can have any number of others
            self._fields[key] = shape
        return shape

    def item(self, index: int) -> Shape:
        return self._member(index) if self.is_tuple else self._any_item

    def missing(self, keys: Collection[str]) -> list[str]:
        """What an object with these keys lacks. Of keys that can stand for each other, the first is named."""
        lacking = [key for key in self.required if key not in keys]
        for union in filter(_only_requires, self._unions):
            options: list[list[str]] = [[key for key in member["required"] if key not in keys] for member in union]
            fewest = min(options, key=len)
            lacking += fewest
        return lacking

    def missing_on_condition(self, data: dict[str, Any]) -> list[str]:
        """What the object lacks because of the values that it has."""
        if not self._has_conditions:
            return []

        def applied(node: Schema) -> Iterator[Schema]:
            return (part for part in self._shapes.validator.parts(node, data) if isinstance(part, dict))

        wanted: list[str] = []
        for part in in_place({"allOf": list(self.nodes)}, applied):
            wanted += part.get("required", ())
            for key, others in part.get("dependentRequired", {}).items():
                if key in data:
                    wanted += others
        return [key for key in dict.fromkeys(wanted) if key not in data]

    def rules_out(self, key: str, value: Any) -> bool:
        """Whether an object with this field must be another member of the union."""
        field = self.field(key)
        if False in field.nodes:
            return True
        return field.is_choice and value is not None and not field.fits(value)

    def choose(self, value: Any, depth: int = _DEEPEST_COMPARED) -> Shape:
        """This shape, with the member of each union that the value was written for."""
        if not self._members:
            return self
        members = [member for member in self._members if member.may_hold(value)] or self._members
        if len(members) == 1:
            best = members[0]
        elif isinstance(value, dict | list):
            best = _best_for_container(members, value, depth)
        else:
            best = max(members, key=lambda member: member.alone.choose(value).suits(value))
        return best.choose(value, depth)

    def may_hold(self, value: Any) -> bool:
        """By its JSON type alone."""
        kind = json_type(value)
        kinds = {"number", "integer"} if kind in ("number", "integer") else {kind}
        if any(kinds.isdisjoint(types_of(part)) for part in self._parts):
            return False
        return not self._members or any(member.may_hold(value) for member in self._members)

    def suits(self, scalar: Any) -> tuple[bool, ...]:
        """How well it suits this member of a union. Higher is better."""
        return self.fits(scalar), self.is_choice or self.is_inferred, bool(self.formats)

    def faults(self, value: Any, depth: int) -> Counter[str]:
        """What speaks against the value being of this shape, down to `depth` levels inside it."""
        if not isinstance(value, dict | list):
            return Counter(wrong=0 if value is None or self.fits(value) else 1)
        if not self.may_hold(value):
            return Counter(wrong=1)
        shape = self.choose(value, depth)
        faults: Counter[str] = Counter()
        if isinstance(value, list):
            inside = [(shape.item(index), held) for index, held in enumerate(islice(value, _MOST_ITEMS_COMPARED))]
        else:
            inside = [(shape.field(key), held) for key, held in value.items()]
            given = {key for key, held in value.items() if held is not None}
            faults["ruled out"] = len([key for key, held in value.items() if shape.rules_out(key, held)])
            faults["undeclared"] = len(given - shape.declared_keys)
            faults["missing"] = len(shape.missing(given))
        for inner, held in inside:
            if depth > 0 or not isinstance(held, dict | list):
                faults.update(inner.faults(held, depth - 1))
        return faults

    def fits(self, value: Any) -> bool:
        return all(self._shapes.validator.fits(node, value) for node in self.nodes)

    @cached_property
    def alone(self) -> Shape:
        """A union's member without its context. With that, n unions at one place would make 2**n shapes to compare."""
        return self._shapes.of(self.nodes[-1:], self._decided)

    @cached_property
    def may_be_empty(self) -> bool:
        """For a list."""
        return self.fits([])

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
    def declared_keys(self) -> set[str]:
        return {key for part in self._parts for key in part.get("properties", ())}

    @cached_property
    def _unions(self) -> list[list[Any]]:
        return [part[keyword] for part in self._parts for keyword in ("anyOf", "oneOf") if part.get(keyword)]

    @cached_property
    def _members(self) -> list[Shape]:
        """Of the first union that is still open."""
        for union in self._unions:
            if not _only_requires(union) and not any(union is decided for decided in self._decided):
                return [self._shapes.of([*self.nodes, member], [*self._decided, union]) for member in union]
        return []

    @cached_property
    def _has_conditions(self) -> bool:
        return any(part.keys() & {"if", "dependentRequired", "dependentSchemas"} for part in self._parts)

    @cached_property
    def _conditional_fields(self) -> dict[str, list[Node]]:
        """Those that only a condition declares."""
        fields = [field for part in self._parts for field in conditional_fields(part).items()]
        return {key: nodes for key, nodes in fields if key not in self.declared_keys}

    @cached_property
    def _any_item(self) -> Shape:
        return self._member(0)

    def _member(self, step: str | int) -> Shape:
        if isinstance(step, str) and step in self._conditional_fields:
            return self._shapes.of(self._conditional_fields[step][:1])
        members = [member for part in self._parts for member in self._shapes.validator.members(part, step)]
        return self._shapes.of([member for member in members if member is not True])


def _only_requires(union: list[Node]) -> bool:
    """Whether it just asks for one of several keys, as for a field with aliases."""
    return all(isinstance(member, dict) and member.keys() == {"required"} for member in union)


def _best_for_container(members: list[Shape], value: Any, depth: int) -> Shape:
    """Only members that are equally good at the top are compared further in, which is costly."""

    def rank(member: Shape, depth: int) -> list[int]:
        faults = member.alone.faults(value, depth)
        return [faults[kind] for kind in _FAULTS]

    at_the_top = [rank(member, 0)[:-1] for member in members]  # a missing field may just not be stated
    fewest = min(at_the_top)
    best = [member for member, faults in zip(members, at_the_top, strict=True) if faults == fewest]
    if len(best) == 1:
        return best[0]
    return min(best, key=lambda member: rank(member, depth))
