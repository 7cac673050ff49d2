"""In which order a text gives the fields of a list's items.

In "Item: Bolt, count: 2. Item: Nut, count: 2." the 2 nearest to Nut is the one of Bolt. The other items show that a
count stands after its item.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from nimkit.extraction.tree import Scalar, Tree, children, is_list
from nimkit.types.span import Span

Key: TypeAlias = str | int

# In characters of distance.
_AGAINST_THE_TEXT = 200
_AGAINST_THE_REPLY = 5  # where the text allows both orders, the one that the model wrote is the likelier

_MOST = 0.9  # of the items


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


class FieldOrder:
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
    index = bisect_left(places, position, key=lambda span: span.start)
    return places[index] if index < len(places) else None
