"""What the order of a list's items says about the places of their values.

In "Item: Bolt, count: 2. Item: Nut, count: 2." the 2 nearest to Nut is the one of Bolt. Two things show that it is
not Nut's: the second item's count stands after the first item's, and a count stands after its item.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from nimkit.extraction.tree import Scalar, Tree, children, is_list
from nimkit.types.span import Span

Key: TypeAlias = str | int

# In characters of distance.
_AGAINST_THE_TEXT = 200
_AGAINST_THE_REPLY = 5  # where the text allows both orders, the one that the model wrote is the likelier

_MOST = 0.9  # of the items
_WIDEST_RANGE = 64  # places; a wider one says little, and copying it for each item would take quadratic time


class SideCosts(NamedTuple):
    """What it costs a value to stand before its sibling, and after it."""

    before: int = 0
    after: int = 0


def found_fields(tree: Tree) -> dict[Key, Scalar]:
    """Its own values that the text states, and not those further in."""
    if is_list(tree):
        return {}
    fields: dict[Key, Tree] = {"": tree} if isinstance(tree, Scalar) else children(tree)
    return {key: field for key, field in fields.items() if isinstance(field, Scalar) and field.places}


def narrow_places(tree: Tree) -> None:
    """Where an outermost list follows the text's order, each value keeps only the places which that order allows."""
    if isinstance(tree, Scalar):
        return
    if not is_list(tree):
        for child in children(tree).values():
            narrow_places(child)
        return
    rows = list(map(found_fields, tree.items))
    columns = defaultdict(list)
    for row in rows:
        for key, scalar in row.items():
            columns[key].append(scalar)
    # Equal values can be read in any order, so only the most varied field shows whether the list follows the text.
    lead = max(columns, key=lambda key: len({scalar.value for scalar in columns[key]}), default=None)
    if lead is None or not _earliest(columns[lead]):
        return
    for key, column in columns.items():
        if key == lead or _take_turns([row for row in rows if key in row and lead in row], key, lead):
            _narrow(column)


def _take_turns(rows: list[dict[Key, Scalar]], one: Key, other: Key) -> bool:
    """Whether each row has both for itself. If not, one may be a value that the rows share."""
    return len(rows) in (_rows_in_order(rows, one, other), _rows_in_order(rows, other, one))


def _narrow(column: list[Scalar]) -> None:
    """A column is one field of all the items. Nothing changes if its values cannot stand one after another."""
    earliest = _earliest(column)
    if not earliest:
        return
    next_start = None
    for scalar, first in zip(reversed(column), reversed(earliest), strict=True):
        end = len(scalar.places) if next_start is None else _index_at(scalar.places, next_start)
        next_start = scalar.places[end - 1].start
        if end - first <= _WIDEST_RANGE:
            scalar.places = scalar.places[first:end]


def _earliest(column: list[Scalar]) -> list[int]:
    """For each value, the index of its first place after that of the value before. Empty if one has none."""
    indexes, position = [], 0
    for scalar in column:
        index = _index_at(scalar.places, position)
        if index == len(scalar.places):
            return []
        indexes.append(index)
        position = scalar.places[index].start + 1
    return indexes


class FieldOrder:
    """On which side of each other the fields of an item stand."""

    def __init__(self, items: Sequence[Tree] = ()) -> None:
        self._rows = list(map(found_fields, items))
        self._costs: dict[tuple[Key, Key], SideCosts] = {}

    def costs(self, key: Key, sibling: Key) -> SideCosts:
        if (key, sibling) not in self._costs:
            self._costs[key, sibling] = self._compare(key, sibling)
        return self._costs[key, sibling]

    def _compare(self, key: Key, sibling: Key) -> SideCosts:
        rows = [row for row in self._rows if key in row and sibling in row]
        if len(rows) < 2:
            return SideCosts()
        before, after = _rows_in_order(rows, key, sibling), _rows_in_order(rows, sibling, key)
        if max(before, after) < _MOST * len(rows):
            return SideCosts()
        if before > after:
            return SideCosts(after=_AGAINST_THE_TEXT)
        if after > before:
            return SideCosts(before=_AGAINST_THE_TEXT)
        written = list(rows[0])
        if written.index(key) < written.index(sibling):
            return SideCosts(after=_AGAINST_THE_REPLY)
        return SideCosts(before=_AGAINST_THE_REPLY)


def _rows_in_order(rows: list[dict[Key, Scalar]], first: Key, second: Key) -> int:
    """How many can be read from the text one after another, with their two fields in this order."""
    count = position = 0
    for row in rows:
        one = _next_place(row[first].places, position)
        other = _next_place(row[second].places, one.end) if one else None
        if other:
            count += 1
            position = other.end
    return count


def _next_place(places: Sequence[Span], position: int) -> Span | None:
    index = _index_at(places, position)
    return places[index] if index < len(places) else None


def _index_at(places: Sequence[Span], position: int) -> int:
    """Of the first place that starts there or later."""
    return bisect_left(places, position, key=lambda span: span.start)
