"""Random Python types, each with a way to write replies for it. Nothing here imports nimkit."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Union

import pydantic
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    RootModel,
    TypeAdapter,
    WrapValidator,
    create_model,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

# The rules by which nimkit refuses what Pydantic accepts, as the manual names them.
WRONG_TYPE = "Wrong JSON type"
UNKNOWN_KEY = "Unknown key"
TWO_ALIASES = "Two aliases"
EQUAL_KEYS = "Equal keys"
REPEATED_ITEM = "Repeated item"
OTHER_MEMBER = "Another member"
MISSING_TAG = "Missing tag"
RULES = (MISSING_TAG, WRONG_TYPE, UNKNOWN_KEY, TWO_ALIASES, EQUAL_KEYS, REPEATED_ITEM, OTHER_MEMBER)

ODDS_OF_A_FAULT = 0.06


class Place(NamedTuple):
    """Where a part of a reply is being written. `broken` collects the rules that the reply breaks."""

    broken: set
    under_own_validator: bool = False
    in_union: bool = False

    def breaks(self, rule):
        """A field's own validator is the judge of its shape, so no rule of shape is an excuse there."""
        holds_everywhere = rule == EQUAL_KEYS or (self.in_union and rule in (UNKNOWN_KEY, TWO_ALIASES, OTHER_MEMBER))
        if holds_everywhere or not self.under_own_validator:
            self.broken.add(rule)


class Kind(NamedTuple):
    annotation: Any
    write: Callable[[Place], Any]


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


def german(value):
    return value.replace(".", "").replace(",", ".") if isinstance(value, str) else value


def upper(value):
    return value.upper() if isinstance(value, str) else value


def unboxed(value):
    return value["boxed"] if isinstance(value, dict) and "boxed" in value else value


def not_13(value):
    if value == 13:
        raise ValueError("13 is refused")
    return value


class Types:
    def __init__(self, rng):
        self.rng = rng
        self.numbers = itertools.count()
        self.open_unions = 0

    def faulty(self):
        return self.rng.random() < ODDS_OF_A_FAULT

    def any(self, depth):
        if depth <= 0:
            return self.scalar()
        makers = [self.scalar, self.items, self.mapping, self.optional, self.validated, self.union, self.root_model]
        return self.rng.choice([*makers, self.tree, self.object, self.object])(depth - 1)

    def scalar(self, depth=0):
        annotation, good, coerced = self.rng.choice(
            [
                (int, [0, 7, -3, 14.0, 2**70], ["14", True]),
                (float, [0.5, 3, 1e30], ["0.5", False]),
                (str, ["", "a", "1.5", "é"], []),
                (bool, [True, False], [1, "yes"]),
                (Decimal, [12.5, 19.99, 3, "1.10", 1e-7], []),
                (Decimal | str, [12.5, "a"], []),
                (date, ["2026-03-01"], [86400]),
                (Colour, ["red", "blue"], []),
                (Literal["a", "b"], ["a", "b"], []),
                (Any, [1.5, "a", None, [2.25], {"k": 0.5}], []),
                (set[int], [[1, 2], []], []),
                (Annotated[int, AfterValidator(not_13)], [1, 2, 13], ["1"]),
                (Annotated[Decimal, BeforeValidator(german)], [12.5, "1.234,50", 3], []),
                (Annotated[Literal["EUR", "USD"], BeforeValidator(upper)], ["EUR", "usd"], []),
                (Annotated[str, PlainValidator(repr)], [1.5, 14.0, "a", None, [0.25]], []),
            ]
        )

        def write(place):
            if self.faulty() and annotation == set[int]:
                place.breaks(REPEATED_ITEM)
                return [1, 1]
            if self.faulty() and coerced:
                place.breaks(WRONG_TYPE)
                return self.rng.choice(coerced)
            value = self.rng.choice(good)
            if value == 13 and place.in_union:
                place.breaks(OTHER_MEMBER)
            return value

        return Kind(annotation, write)

    def items(self, depth):
        item = self.any(depth)
        annotations = [list[item.annotation], tuple[item.annotation, ...]]
        # In a union, Pydantic's lazy Iterable takes any object or string, so it is no reference there.
        if not self.open_unions:
            annotations.append(Iterable[item.annotation])
        annotation = self.rng.choice(annotations)
        return Kind(annotation, lambda place: [item.write(place) for _ in range(self.rng.randrange(3))])

    def mapping(self, depth):
        item = self.any(depth)
        key, keys, equal_key = self.rng.choice(
            [(str, ["a", "A"], None), (int, ["1", "2"], "01"), (Annotated[str, AfterValidator(upper)], ["a", "b"], "A")]
        )

        def write(place):
            data = {name: item.write(place) for name in keys}
            if equal_key and self.faulty():
                place.breaks(EQUAL_KEYS)
                data[equal_key] = item.write(place)
            return data

        return Kind(dict[key, item.annotation], write)

    def optional(self, depth):
        inner = self.any(depth)
        none = self.rng.choice([None, SkipJsonSchema[None]])
        annotation = Union[inner.annotation, none]  # noqa: UP007
        return Kind(annotation, lambda place: None if self.rng.random() < 0.4 else inner.write(place))

    def validated(self, depth):
        inner = self.any(depth)
        validator = self.rng.choice([BeforeValidator(unboxed), WrapValidator(lambda v, handler: handler(unboxed(v)))])
        return Kind(Annotated[inner.annotation, validator], self.boxing(inner.write))

    def boxing(self, write_inner):
        def write(place):
            value = write_inner(place._replace(under_own_validator=True))
            return {"boxed": value} if self.rng.random() < 0.5 else value

        return write

    def union(self, depth):
        self.open_unions += 1
        is_tagged = self.rng.random() < 0.5
        members = [self.object(depth, tag=f"t{index}" if is_tagged else None) for index in range(2)]
        if not is_tagged and self.rng.random() < 0.5:
            members[self.rng.randrange(2)] = self.any(depth)
        self.open_unions -= 1
        annotation = Union[tuple(member.annotation for member in members)]  # noqa: UP007
        return Kind(annotation, lambda place: self.rng.choice(members).write(place._replace(in_union=True)))

    def tree(self, depth):
        """A recursive union of tagged models, and one leaf with no tag."""
        self.open_unions += 1
        leaf = self.object(0)
        self.open_unions -= 1
        has_defaults = self.rng.random() < 0.5
        number = next(self.numbers)
        branches = []
        for op in ("and", "or"):
            fields = {"args": (f"list[Tree{number}]", ...), "op": (Literal[op], op if has_defaults else ...)}
            branches.append(create_model(f"{op.title()}{number}", **fields))
        annotation = Union[(*branches, leaf.annotation)]
        for branch in branches:
            branch.model_rebuild(_types_namespace={f"Tree{number}": annotation})

        def write(place, levels=3):
            if not levels or self.rng.random() < 0.3:
                return leaf.write(place._replace(in_union=True))
            data = {"args": [write(place, levels - 1) for _ in range(self.rng.randrange(3))]}
            if has_defaults and self.faulty():
                place.breaks(MISSING_TAG)
                return data
            return {**data, "op": self.rng.choice(["and", "or"])}

        return Kind(annotation, write)

    def root_model(self, depth):
        inner = self.any(depth)
        return Kind(type(f"Root{next(self.numbers)}", (RootModel[inner.annotation],), {}), inner.write)

    def object(self, depth, tag=None):
        number = next(self.numbers)
        family = self.rng.choice(["model", "model", "dataclass", "typed dict"])
        annotations, namespace, fields = {}, {}, []
        for name in self.rng.sample(["a", "b", "c", f"own{number}"], self.rng.randint(1, 3)):
            annotation, write = self.any(depth)
            aliases = self.rng.choice([[], [], [f"{name}X"], [f"{name}X", f"{name}Y"]])
            if aliases:
                annotation = Annotated[annotation, Field(validation_alias=AliasChoices(*aliases))]
            is_optional = self.rng.random() < 0.3
            if is_optional and family == "typed dict":
                annotation = NotRequired[annotation]
            elif is_optional:
                namespace[name] = None
            if self.rng.random() < 0.15:
                namespace[f"unbox_{name}"] = field_validator(name, mode="before")(classmethod(lambda _, v: unboxed(v)))
                write = self.boxing(write)
            annotations[name] = annotation
            fields.append((aliases or [name], write, is_optional))
        if tag:
            annotations["tag"] = Literal[tag]
            fields.append((["tag"], lambda place: tag, False))
        if self.rng.random() < 0.15:
            namespace["look"] = model_validator(mode="before")(classmethod(lambda _, data: data))
        elif self.rng.random() < 0.15:
            namespace["look"] = model_validator(mode="wrap")(classmethod(lambda _, data, handler: handler(data)))
        cls = make_class(
            family, f"Class{number}", {"__annotations__": annotations, "__module__": __name__, **namespace}
        )
        return Kind(cls, lambda place: self.write_object(fields, place))

    def write_object(self, fields, place):
        data = {}
        for keys, write, is_optional in fields:
            if is_optional and self.rng.random() < 0.4:
                continue
            data[self.rng.choice(keys)] = write(place)
            if len(keys) > 1 and self.faulty():
                place.breaks(TWO_ALIASES)
                data |= {key: write(place) for key in keys}
        if self.faulty():
            place.breaks(UNKNOWN_KEY)
            data["stranger"] = 1
        return data


def make_class(family, name, namespace):
    if family == "model":
        return type(name, (BaseModel,), namespace)
    if family == "dataclass":
        return dataclasses.dataclass(type(name, (), namespace), kw_only=True)
    cls = TypedDict(name, namespace["__annotations__"])
    for attribute, validator in namespace.items():
        if not attribute.startswith("__"):
            setattr(cls, attribute, validator)
    return cls


def pydantic_value(adapter: TypeAdapter, text, **options):
    """What Pydantic builds, as `comparable` spells it, or `None` if it refuses."""
    try:
        return comparable(adapter.validate_json(text, **options))
    except pydantic.ValidationError:
        return None


def comparable(value):
    """A value with the type of each part, since `1 == 1.0 == True`. An iterator is read as a list."""
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        return type(value).__name__, comparable(vars(value))
    if isinstance(value, dict):
        return "dict", {key: comparable(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return "tuple", [comparable(item) for item in value]
    if isinstance(value, list) or hasattr(value, "__next__"):
        return "list", [comparable(item) for item in value]
    return type(value).__name__, value
