"""Chooses one place for each value: the nearest to its siblings, and a different one for each of equal items."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from nimkit.extraction.ordering import FieldOrder, Key, SideCosts, found_fields, narrow_places
from nimkit.extraction.tree import Scalar, Tree, children, data_of, is_list, scalars
from nimkit.types.span import Span

# Costs, in characters of distance.
_OTHER_LINE = 100
_TAKEN = 150  # by another value
_AMBIGUOUS = 20
_RESPELT = 0.5
_OUT_OF_ORDER = 50
_WEIGHT_OF_HINT = 0.1  # its parent, or the item before it, counts for less than a sibling does

# Bounds that keep the work linear.
_MOST_ANCHORS = 24
_MOST_NEIGHBOURS = 16


class _Hint(NamedTuple):
    """Where a value is expected: near a place, and between its neighbours in a list."""

    near: Span | None = None
    after: Span | None = None
    before: Span | None = None
    order: FieldOrder | None = None

    def is_in_order(self, span: Span) -> bool:
        if self.after and span.start < self.after.start:
            return False
        return not self.before or span.start <= self.before.start


def place(tree: Tree, text: str) -> None:
    narrow_places(tree)
    _Placer(text).place(tree, _Hint(), set())


class _Placer:
    def __init__(self, text: str) -> None:
        self._text = text
        self._taken: set[int] = set()

    def place(self, tree: Tree, hint: _Hint, in_list: set[int]) -> Span | None:
        """Gives the tree's own place. `in_list` are the starts of those that earlier items of its list have."""
        if is_list(tree):
            return self._place_items(tree.items, hint.near, in_list)
        siblings = found_fields(tree)
        anchor = self._place_siblings(siblings, hint, in_list) if siblings else None
        if isinstance(tree, Scalar):
            return anchor
        for child in children(tree).values():
            if isinstance(child, Scalar):
                continue
            if anchor:
                self.place(child, _Hint(near=anchor), set())
            else:
                anchor = self.place(child, hint._replace(order=None), in_list)
        return anchor

    def _place_items(self, items: list[Tree], parent: Span | None, in_list: set[int]) -> Span | None:
        """Items that can stand in only one place go first, and the others fill the gaps between them."""
        written = [repr(data_of(item)) for item in items]
        counts = Counter(written)
        order = FieldOrder(items)
        certain = _certain_items(items)
        anchors = {index: self.place(items[index], _Hint(order=order), in_list) for index in certain}
        previous = None
        for index, item in enumerate(items):
            if index not in anchors:
                position = bisect_left(certain, index)
                following = anchors[certain[position]] if position < len(certain) else None
                near = previous
                if not near and counts[written[index]] == 1:  # the first of equal items leaves those places to the rest
                    near = following
                if not near and len(items) > 1:
                    near = parent or _earliest_place(item)
                hint = _Hint(near or parent, previous, following, order)
                anchors[index] = self.place(item, hint, in_list)
            previous = anchors[index] or previous
        _unplace_repeats(items, written)
        return previous

    def _place_siblings(self, siblings: dict[Key, Scalar], hint: _Hint, in_list: set[int]) -> Span:
        """The rarest value is tried at each of its places, and the others gather round it."""

        def rarity(key: Key) -> tuple[bool, int]:
            places = siblings[key].places
            is_used_up = all(span.start in in_list for span in reversed(places))  # as a heading's value is
            return is_used_up, len(places)

        first_key, *other_keys = sorted(siblings, key=rarity)
        rarest, order = siblings[first_key], hint.order or FieldOrder()
        others = [(siblings[key], order.costs(key, first_key)) for key in other_keys]
        anchors = list(islice(_free_places(rarest.places, hint.near, in_list), _MOST_ANCHORS)) or [rarest.places[0]]
        layouts = [self._layout(rarest, anchor, others, hint, in_list) for anchor in anchors]
        _, spans = min(layouts, key=lambda layout: layout[0])
        for key, span in zip([first_key, *other_keys], spans, strict=True):
            siblings[key].span = span
            self._taken.add(span.start)
            in_list.add(span.start)
        return spans[0]

    def _layout(
        self, rarest: Scalar, anchor: Span, others: list[tuple[Scalar, SideCosts]], hint: _Hint, in_list: set[int]
    ) -> tuple[float, list[Span]]:
        """The cost and the places of all siblings, with the rarest at `anchor`."""
        total = self._own_cost(rarest, anchor, [])
        if hint.near:
            total += _WEIGHT_OF_HINT * self._distance(hint.near, anchor)
        if not hint.is_in_order(anchor):
            total += _OUT_OF_ORDER
        spans, neighbours = [anchor], [anchor]
        for scalar, sides in others:
            cost, span = self._nearest(scalar, sides, neighbours)
            total += cost
            spans.append(span)
            if span.start not in in_list and len(neighbours) < _MOST_NEIGHBOURS:
                neighbours.append(span)
        return total, spans

    def _nearest(self, scalar: Scalar, sides: SideCosts, neighbours: list[Span]) -> tuple[float, Span]:
        """`sides` are those of the first neighbour."""
        anchor = neighbours[0]
        if len(scalar.places) == 1:
            return self._distance(anchor, scalar.places[0]), scalar.places[0]
        options = []
        for neighbour in neighbours:
            after = bisect_left(scalar.places, neighbour.start, key=lambda span: span.start)
            for span in scalar.places[max(after - 2, 0) : after + 3]:
                cost = self._distance(neighbour, span) + self._own_cost(scalar, span, neighbours)
                cost += sides.before if span.start < anchor.start else sides.after
                options.append((cost, span))
        return min(options, key=lambda option: option[0])

    def _own_cost(self, scalar: Scalar, span: Span, neighbours: list[Span]) -> float:
        cost = 0.0
        is_inside_another = any(other.start < span.end and span.start < other.end for other in neighbours)
        if is_inside_another or span.start in self._taken:
            cost += _TAKEN
        if span.ambiguous:
            cost += _AMBIGUOUS
        if span.text != str(scalar.value):
            cost += _RESPELT
        return cost

    def _distance(self, one: Span, other: Span) -> int:
        start, end = min(one.end, other.end), max(one.start, other.start)
        gap = max(end - start, 0)
        if gap > 10 * _OTHER_LINE or self._text.find("\n", start, end) >= 0:
            return gap + _OTHER_LINE
        return gap


def _free_places(places: Sequence[Span], near: Span | None, in_list: set[int]) -> Iterator[Span]:
    """From just before `near` onward, and then from the start."""
    after = bisect_left(places, near.start, key=lambda span: span.start) if near else 0
    first = max(after - 1, 0)
    in_order = (places[index] for index in chain(range(first, len(places)), range(first)))
    return (span for span in in_order if span.start not in in_list)


def _earliest_place(item: Tree) -> Span | None:
    firsts = [scalar.places[0] for scalar in scalars(item) if scalar.places]
    return min(firsts, key=lambda span: span.start, default=None)


def _certain_items(items: list[Tree]) -> list[int]:
    """The indexes of those with a value that the text states once, and that no other item has."""
    only_places = [{scalar.places[0].start for scalar in scalars(item) if len(scalar.places) == 1} for item in items]
    uses = Counter(chain.from_iterable(only_places))
    return [index for index, starts in enumerate(only_places) if any(uses[start] == 1 for start in starts)]


def _unplace_repeats(items: list[Tree], written: list[str]) -> None:
    """An item that found no place of its own was written more often than the text states it."""
    seen = set()
    for item, data in zip(items, written, strict=True):
        identity = data, *(scalar.span for scalar in scalars(item))
        if identity in seen:
            for scalar in scalars(item):
                scalar.span = None
        seen.add(identity)
