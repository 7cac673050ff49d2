"""Which items of the parts' lists are one: those whose spans coincide."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from statistics import median_low
from typing import TypeAlias

from nimkit.extraction.tree import Items, Scalar, Tree, children, is_list, scalars
from nimkit.schema.problems import path_step
from nimkit.types.span import Span

# What one field adds to the likeness of two items.
_SAME_PLACE = 1.0
_SAME_SHARED_PLACE = 0.01  # every row under a heading has its value, so it only breaks a tie
_SAME_SHARED_VALUE_ELSEWHERE = -0.1  # each page may have the heading again
_SAME_VALUE_ELSEWHERE = -0.25
_OTHER_READING = -0.5  # of words that both parts hold, which a question settles
_OTHER_VALUE = -1.0

_MOST_SHARING = 8  # of the items that share a span, only the last are compared

_Evidence: TypeAlias = dict[str, tuple[Scalar, Span]]
"""The values of an item that were found, by their path inside it."""


@dataclass(slots=True, eq=False)
class _Group:
    items: list[Tree] = field(default_factory=list)
    evidence: _Evidence = field(default_factory=dict)


def same_items(lists: list[Items]) -> list[list[Tree]]:
    """Groups of items that are one, each from a different part. They are in the text's order."""
    matcher = _Matcher({start for each in lists for start in _shared_starts(each)})
    for each in lists:
        matcher.add(each.items)
    return [group.items for group in sorted(matcher.groups, key=matcher.position)]


def is_cut_from(piece: Scalar, whole: Scalar) -> bool:
    """Whether a value is only the piece of another that its part's edge left in sight."""
    if not piece.span or not whole.span or len(piece.span.text) >= len(whole.span.text):
        return False
    is_inside = whole.span.start <= piece.span.start and piece.span.end <= whole.span.end
    return is_inside and not piece.part.holds(whole.span)


class _Matcher:
    """`shared` are the starts of the spans that several items of one reply have."""

    def __init__(self, shared: set[int]) -> None:
        self._shared = shared
        self._index: dict[Hashable, list[_Group]] = defaultdict(list)
        self.groups: list[_Group] = []

    def add(self, items: list[Tree]) -> None:
        """The items of the next part."""
        evidence = [dict(_evidence(item)) for item in items]
        matches = self._matches(evidence)
        for index, item in enumerate(items):
            group = matches.get(index)
            if group is None:
                group = _Group()
                self.groups.append(group)
            group.items.append(item)
            for path, found in evidence[index].items():
                group.evidence.setdefault(path, found)
            for key in _keys(evidence[index]):
                self._index[key].append(group)

    def position(self, group: _Group) -> list[int]:
        """The middle of its own values, since a shared one may stand far away in a heading."""
        starts = sorted(span.start for _, span in group.evidence.values())
        if not starts:
            return [next(scalars(group.items[0])).part.start]
        own = [start for start in starts if start not in self._shared]
        return [median_low(own) if own else starts[-1], *starts]

    def _matches(self, evidence: list[_Evidence]) -> dict[int, _Group]:
        """By an item's index, its group. The likest pairs go first, or a cut item could take another's group."""
        pairs = []
        for index, own in enumerate(evidence):
            near = dict.fromkeys(group for key in _keys(own) for group in self._index.get(key, [])[-_MOST_SHARING:])
            pairs += [(self._likeness(own, group.evidence), index, group) for group in near]
        matches: dict[int, _Group] = {}
        taken: set[_Group] = set()
        for likeness, index, group in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness > 0 and index not in matches and group not in taken:
                matches[index] = group
                taken.add(group)
        return matches

    def _likeness(self, one: _Evidence, other: _Evidence) -> float:
        """Above zero if the two are one item."""
        scores = [self._score(*one[path], *other[path]) for path in one if path in other]
        is_piece_of_the_other = len(scores) == min(len(one), len(other))
        if _SAME_PLACE not in scores and not is_piece_of_the_other:
            return 0
        return sum(scores)

    def _score(self, one: Scalar, span: Span, other: Scalar, other_span: Span) -> float:
        is_shared = span.start in self._shared or other_span.start in self._shared
        if span == other_span or is_cut_from(one, other) or is_cut_from(other, one):
            return _SAME_SHARED_PLACE if is_shared else _SAME_PLACE
        if one.value == other.value:
            return _SAME_SHARED_VALUE_ELSEWHERE if is_shared else _SAME_VALUE_ELSEWHERE
        if one.part.holds(other_span) and other.part.holds(span):
            return _OTHER_READING
        return _OTHER_VALUE


def _shared_starts(items: Items) -> list[int]:
    uses: Counter[int] = Counter()
    for item in items.items:
        uses.update({scalar.span.start for scalar in scalars(item) if scalar.span})
    return [start for start, count in uses.items() if count > 1]


def _evidence(tree: Tree, path: str = "") -> Iterator[tuple[str, tuple[Scalar, Span]]]:
    if isinstance(tree, Scalar):
        if tree.span:
            yield path, (tree, tree.span)
    elif is_list(tree):
        # An inner list may be cut, so its items are known by their places and not by their indexes.
        yield from ((f"{path}@{scalar.span.start}", (scalar, scalar.span)) for scalar in scalars(tree) if scalar.span)
    else:
        for step, child in children(tree).items():
            yield from _evidence(child, path + path_step(step))


def _keys(evidence: _Evidence) -> list[Hashable]:
    """What an item is looked up by: either end of each value, and all of them together."""
    ends = [(path, end) for path, (_, span) in evidence.items() for end in (span.start, span.end)]
    return [*ends, frozenset(ends)] if ends else []
