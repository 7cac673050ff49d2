"""A reply's values, each with its shape and the places where the text states it."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, TypeAlias, TypeGuard

from nimkit.extraction.search import Source, Value
from nimkit.extraction.shapes import Shape
from nimkit.extraction.splitting import Part
from nimkit.types.span import Span

# By format. Python also reads "12" as a time, which is plain text in a field that takes both.
_READERS: dict[str, tuple[re.Pattern[str], Callable[[str], Value]]] = {
    "date": (re.compile(r"\d{4}-\d\d-"), date.fromisoformat),
    "time": (re.compile(r"\d\d:"), time.fromisoformat),
    "date-time": (re.compile(r"\d{4}-\d\d-"), datetime.fromisoformat),
    "decimal": (re.compile(r"[-+]?[.\d]"), Decimal),
}


@dataclass(slots=True, eq=False)
class Scalar:
    value: Any
    part: Part
    is_judged: bool
    """A boolean, a choice or an inferred value, which is not looked for."""
    places: Sequence[Span] = ()
    span: Span | None = None
    """The one of `places` that was chosen."""
    confidence: float | None = None
    rivals: Sequence[Any] = ()
    """What the model wrote here for other parts of the text, and those do not state."""


@dataclass(slots=True, eq=False)
class Record:
    shape: Shape
    fields: dict[str, Tree]
    left_out: Sequence[str] = ()
    """The keys that the model wrote only to say that it has no value for them."""


@dataclass(slots=True, eq=False)
class Items:
    shape: Shape
    items: list[Tree]


Tree: TypeAlias = Scalar | Record | Items


def children(tree: Record | Items) -> dict[str | int, Tree]:
    """By key, or by index."""
    if isinstance(tree, Record):
        return dict(tree.fields.items())
    return dict(enumerate(tree.items))


def is_list(tree: Tree) -> TypeGuard[Items]:
    """A tuple is not one, for each of its positions has a meaning, as a record's keys do."""
    return isinstance(tree, Items) and not tree.shape.is_tuple


def scalars(tree: Tree) -> Iterator[Scalar]:
    if isinstance(tree, Scalar):
        yield tree
        return
    for child in tree.fields.values() if isinstance(tree, Record) else tree.items:
        yield from scalars(child)


def is_found(tree: Tree) -> bool:
    """Whether the text states any of it."""
    return any(scalar.span for scalar in scalars(tree))


def is_judged(tree: Tree) -> bool:
    return all(scalar.is_judged for scalar in scalars(tree))


def data_of(tree: Tree) -> Any:
    if isinstance(tree, Record):
        return {key: data_of(child) for key, child in tree.fields.items()}
    if isinstance(tree, Items):
        return list(map(data_of, tree.items))
    return tree.value


class TreeBuilder:
    """For the reply to one part of a source. `confidences` are those of the reply's scalars, in their order."""

    def __init__(self, source: Source, part: Part, confidences: Iterable[float] = ()) -> None:
        self._source = source
        self._part = part
        self._confidences = iter(confidences)

    def build(self, data: Any, declared: Shape, *, is_inferred: bool = False) -> Tree:
        shape = declared.choose(data)
        is_inferred = is_inferred or shape.is_inferred or shape.is_choice  # a choice may be a list or an object
        if isinstance(data, dict):
            fields = {key: self.build(held, shape.field(key), is_inferred=is_inferred) for key, held in data.items()}
            given = {key: tree for key, tree in fields.items() if not _is_left_out(tree, data[key], shape.field(key))}
            return Record(shape, given, left_out=[key for key in fields if key not in given])
        if isinstance(data, list):
            items = [self.build(held, shape.item(index), is_inferred=is_inferred) for index, held in enumerate(data)]
            return Items(shape, items)
        is_judged = is_inferred or data is None or isinstance(data, bool)
        places = () if is_judged else self._places(data, declared)
        return Scalar(data, self._part, is_judged, places, confidence=next(self._confidences, None))

    def _places(self, value: Any, shape: Shape) -> Sequence[Span]:
        """Only those in this part count, for the model saw no other."""
        places = self._source.find_all(meaning_of(value, shape))
        first = bisect_left(places, self._part.start, key=lambda span: span.start)
        last = bisect_right(places, self._part.end, key=lambda span: span.end)
        return places if last - first == len(places) else places[first:last]


def meaning_of(value: Any, shape: Shape) -> Value:
    """JSON has no dates, and a `Decimal` may come as a string."""
    if isinstance(value, float):
        return Decimal(repr(value))
    if isinstance(value, str) and shape.formats:
        for name, (beginning, read) in _READERS.items():
            if name in shape.formats and beginning.match(value):
                with suppress(ValueError, ArithmeticError):
                    return read(value)
    meaning: Value = value
    return meaning


def _is_left_out(tree: Tree, written: Any, field: Shape) -> bool:
    """Models also say that a field is absent by null, by an empty string, and by writing its default."""
    if written is None:
        return True
    if is_judged(tree) or any(scalar.places for scalar in scalars(tree)):
        return False
    if isinstance(written, str) and not written.strip():
        return True
    return field.has_default and _compared(written, field) == _compared(field.default, field)


def _compared(data: Any, shape: Shape) -> Any:
    """Equal for two ways to write one value."""
    if isinstance(data, dict):
        return {key: _compared(held, shape.field(key)) for key, held in data.items() if held is not None}
    if isinstance(data, list):
        return [_compared(held, shape.item(index)) for index, held in enumerate(data)]
    return meaning_of(data, shape)
