"""The trees of a text's parts as one tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from nimkit.errors import OutputError, Problem
from nimkit.extraction.shapes import Shape
from nimkit.extraction.tree import Items, Record, Scalar, Tree, data_of, is_found, is_judged, scalars
from nimkit.schema.problems import path_step

_MOST_SHARING = 8  # of the items that share a span, as all do with a value from a heading, only the last are compared


@dataclass(frozen=True, slots=True)
class Dispute:
    """What the parts gave for one place, in the text's order, where no rule can pick."""

    path: str
    shape: Shape
    candidates: list[Tree]


Settle: TypeAlias = Callable[[Dispute], Tree]
_Evidence: TypeAlias = dict[str, Scalar]
"""The values of an item that were found, by their path inside it."""


class Merger:
    def __init__(self, settle: Settle, *, keep_unstated: bool) -> None:
        self._settle = settle
        self._keep_unstated = keep_unstated

    def merge(self, trees: list[Tree], shape: Shape, path: str = "$", *, in_item: bool = False) -> Tree:
        """`in_item` means inside a list's item, which is small enough for one part to see it whole."""
        trees = list(filter(_has_values, trees)) or trees[:1]
        first = trees[0]
        if in_item and len(trees) == 1:
            return first
        if not in_item and shape.choose(data_of(first)).is_inferred and any(scalars(first)):
            return self._settle(Dispute(path, shape, trees))  # no part has seen what it was worked out from
        if all(isinstance(tree, Scalar) for tree in trees):
            return self._merge_scalars([tree for tree in trees if isinstance(tree, Scalar)], shape, path)
        members = _same_member(trees) or _same_member(list(filter(is_found, trees)))
        if not members:
            return self._settle(Dispute(path, shape, trees))
        records = [tree for tree in members if isinstance(tree, Record)]
        if records:
            return self._merge_records(records, path, in_item=in_item)
        return self._merge_lists([tree for tree in members if isinstance(tree, Items)], shape, path)

    def _merge_records(self, records: list[Record], path: str, *, in_item: bool) -> Record:
        shape = records[0].shape
        given = defaultdict(list)
        for record in records:
            for key, tree in record.fields.items():
                given[key].append(tree)
        merged = {
            key: self.merge(trees, shape.field(key), path + path_step(key), in_item=in_item)
            for key, trees in given.items()
        }
        return Record(shape, merged)

    def _merge_scalars(self, given: list[Scalar], shape: Shape, path: str) -> Tree:
        stated = [scalar for scalar in given if scalar.span or scalar.is_judged]
        whole = [scalar for scalar in stated if not any(_is_cut_from(scalar, other) for other in stated)]
        distinct = list({_meaning(scalar): scalar for scalar in reversed(whole or given)}.values())[::-1]
        chosen: Tree = distinct[0]
        if len(distinct) > 1 and (stated or self._keep_unstated):
            chosen = self._settle(Dispute(path, shape, list(distinct)))
        if not isinstance(chosen, Scalar):
            return chosen
        unstated = {_meaning(scalar): scalar.value for scalar in given if not scalar.span and not scalar.is_judged}
        unstated.pop(_meaning(chosen), None)
        return replace(chosen, rivals=list(unstated.values()))

    def _merge_lists(self, lists: list[Items], declared: Shape, path: str) -> Tree:
        shape = lists[0].shape
        if not shape.is_tuple:
            lists = [Items(shape, list(filter(_has_values, each.items))) for each in lists]
        items = [item for each in lists for item in each.items]
        # Positions have a meaning in a tuple, and judged items have no place to tell whether two are one.
        if shape.is_tuple or all(map(is_judged, items)):
            if all(data_of(each) == data_of(lists[0]) for each in lists) and (shape.is_tuple or len(lists) == 1):
                return lists[0]
            return self._settle(Dispute(path, declared, list(lists)))
        if len(lists) > 1 and any(map(is_judged, items)):
            raise OutputError("ambiguous", Problem(path, "an item has no place in the text, so it cannot be merged"))
        groups = sorted(_same_items(lists), key=_position)
        merged = [
            self.merge(group, shape.item(index), f"{path}[{index}]", in_item=True) for index, group in enumerate(groups)
        ]
        return Items(shape, merged)


def _same_items(lists: list[Items]) -> list[list[Tree]]:
    """Groups of items that are one, each from a different part."""
    groups: list[list[Tree]] = []
    evidence: list[_Evidence] = []
    at_edge: dict[tuple[str, int], list[int]] = defaultdict(list)  # groups, by where a value starts or ends
    for each in lists:
        joined: set[int] = set()
        for item in each.items:
            own = dict(_evidence(item))
            near = {number for edge in _edges(own) for number in at_edge[edge][-_MOST_SHARING:]} - joined
            scores = {number: _likeness(own, evidence[number]) for number in sorted(near)}
            number = max(scores, key=lambda number: scores[number], default=None)
            if number is None or scores[number] <= 0:
                number = len(groups)
                groups.append([])
                evidence.append({})
            groups[number].append(item)
            evidence[number] = {**own, **evidence[number]}
            joined.add(number)
            for edge in _edges(own):
                at_edge[edge].append(number)
    return groups


def _likeness(one: _Evidence, other: _Evidence) -> float:
    """Above zero if the two are one item: more of their spans coincide than differ."""
    score = 0.0
    for path in one.keys() & other.keys():
        a, b = one[path], other[path]
        if a.span == b.span or _is_cut_from(a, b) or _is_cut_from(b, a):
            score += 1
        elif _is_in_sight(a, b) and _is_in_sight(b, a):  # two readings of the same words, which a question settles
            score -= 0.5
        else:
            score -= 1
    return score


def _is_cut_from(piece: Scalar, whole: Scalar) -> bool:
    """Whether a value is only the piece of another that its part's edge left in sight."""
    if not piece.span or not whole.span or len(piece.span.text) >= len(whole.span.text):
        return False
    is_inside = whole.span.start <= piece.span.start and piece.span.end <= whole.span.end
    return is_inside and not _is_in_sight(whole, piece)


def _has_values(tree: Tree) -> bool:
    return any(scalar.value is not None for scalar in scalars(tree))


def _same_member(trees: list[Tree]) -> list[Tree]:
    """The trees, if they are all containers of one member of their union."""
    shapes = [None if isinstance(tree, Scalar) else tree.shape for tree in trees]
    if all(shape is not None and shape is shapes[0] for shape in shapes):
        return trees
    return []


def _meaning(scalar: Scalar) -> tuple[bool, object]:
    value = scalar.value
    if isinstance(value, str) and not scalar.is_judged:
        return False, " ".join(value.casefold().split())
    return isinstance(value, bool), value  # True == 1


def _evidence(tree: Tree, path: str = "") -> Iterator[tuple[str, Scalar]]:
    if isinstance(tree, Record):
        for key, child in tree.fields.items():
            yield from _evidence(child, path + path_step(key))
    elif isinstance(tree, Items):
        # An inner list may be cut, so its items are known by their places and not by their indexes.
        yield from ((f"{path}@{scalar.span.start}", scalar) for scalar in scalars(tree) if scalar.span)
    elif tree.span:
        yield path, tree


def _edges(evidence: _Evidence) -> list[tuple[str, int]]:
    spans = [(path, scalar.span) for path, scalar in evidence.items() if scalar.span]
    return [(path, edge) for path, span in spans for edge in (span.start, span.end)]


def _is_in_sight(scalar: Scalar, of: Scalar) -> bool:
    """Whether the part that gave `of` holds all of the scalar's span."""
    span = scalar.span
    return span is not None and of.part.start <= span.start and span.end <= of.part.end


def _position(group: list[Tree]) -> list[int]:
    """Items that share their first span, as a heading's, are ordered by their next."""
    values = [scalar for item in group for scalar in scalars(item)]
    return sorted({scalar.span.start for scalar in values if scalar.span}) or [values[0].part.start]
