"""The trees of a text's parts as one tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from nimkit.errors import OutputError, Problem
from nimkit.extraction.matching import is_cut_from, same_items
from nimkit.extraction.pruning import is_void
from nimkit.extraction.shapes import Shape
from nimkit.extraction.tree import (
    Items,
    Record,
    Scalar,
    Tree,
    data_of,
    is_found,
    is_judged,
    is_list,
    meaning_of,
    scalars,
)
from nimkit.schema.problems import path_step

_NEAR = 4  # a part overlaps no more than this many on each side


@dataclass(frozen=True, slots=True)
class Dispute:
    """What the parts gave for one place, in the text's order, where no rule can pick."""

    path: str
    shape: Shape
    candidates: Sequence[Tree]
    is_judged: bool
    """Whether the answer may be any value. If not, it is one of the candidates."""


class Merger:
    """`settled` has the answers to disputes, by path. The merged tree holds only if no others have come up."""

    def __init__(self, settled: Mapping[str, Tree], *, keep_unstated: bool) -> None:
        self._settled = settled
        self._keep_unstated = keep_unstated
        self.disputes: list[Dispute] = []

    def merge(self, trees: list[Tree], shape: Shape, path: str = "$", *, in_item: bool = False) -> Tree:
        """`in_item` means inside a list's item, which is small enough for one part to see it whole."""
        trees = list(filter(_has_values, trees)) or trees[:1]
        first = trees[0]
        if in_item and len(trees) == 1:
            return first
        if not in_item and shape.choose(data_of(first)).is_inferred and any(scalars(first)):
            return self._pick(trees, shape, path)  # no part has seen what it was worked out from
        if in_item and all(map(is_judged, trees)) and _are_equal(trees):
            return first

        values = [tree for tree in trees if isinstance(tree, Scalar)]
        records = [tree for tree in trees if isinstance(tree, Record)]
        lists = [tree for tree in trees if is_list(tree)]
        if values == trees:
            return self._merge_scalars(values, shape, path)
        if records == trees:
            return self._merge_records(records, shape, path, in_item=in_item)
        if lists == trees:
            return self._merge_lists(lists, shape, path)
        # Tuples, or values of different types: they cannot be joined.
        stated = self._without_void(trees)
        if not stated:
            return first
        return stated[0] if _are_equal(stated) else self._pick(stated, shape, path)

    def _pick(self, candidates: Sequence[Tree], shape: Shape, path: str) -> Tree:
        return self._settle(Dispute(path, shape, candidates, is_judged=all(map(is_judged, candidates))))

    def _settle(self, dispute: Dispute) -> Tree:
        if dispute.path in self._settled:
            return self._settled[dispute.path]
        self.disputes.append(dispute)
        return dispute.candidates[0]

    def _without_void(self, trees: Sequence[Tree]) -> list[Tree]:
        return [tree for tree in trees if not is_void(tree, keep_unstated=self._keep_unstated)]

    def _merge_scalars(self, given: list[Scalar], shape: Shape, path: str) -> Tree:
        stated = [scalar for scalar in given if scalar.span or scalar.is_judged]
        distinct: dict[Hashable, Scalar] = {}
        for scalar in _uncut(stated) or given:
            distinct.setdefault(_identity(scalar, shape), scalar)
        candidates = list(distinct.values())
        chosen: Tree = candidates[0]
        if len(candidates) > 1 and (stated or self._keep_unstated):
            chosen = self._pick(candidates, shape, path)
        if not isinstance(chosen, Scalar):
            return chosen
        unstated = {_identity(each, shape): each.value for each in given if not each.span and not each.is_judged}
        unstated.pop(_identity(chosen, shape), None)
        return replace(chosen, rivals=list(unstated.values()))

    def _merge_records(self, records: list[Record], declared: Shape, path: str, *, in_item: bool) -> Record:
        disputes_before = len(self.disputes)
        shape = self._member(records, declared, path)
        if len(self.disputes) > disputes_before:
            return records[0]  # its fields can be merged only once the member is known
        given = defaultdict(list)
        for record in records:
            for key, tree in record.fields.items():
                if record.shape is shape or not shape.rules_out(key, data_of(tree)):
                    given[key].append(tree)
        merged = {
            key: self.merge(trees, shape.field(key), path + path_step(key), in_item=in_item)
            for key, trees in given.items()
        }
        left_out = [key for record in records if record.shape is shape for key in record.left_out]
        return Record(shape, merged, left_out)

    def _member(self, records: list[Record], declared: Shape, path: str) -> Shape:
        """The member of a union. A part may have seen too little to tell, and its values must not be lost for that."""
        if all(record.shape is records[0].shape for record in records):
            return records[0].shape
        records = list(filter(is_found, records)) or records
        fields = [(key, data_of(tree)) for record in records for key, tree in record.fields.items()]
        shape = declared.choose(dict(fields))
        if not any(shape.rules_out(key, value) for key, value in fields):
            return shape
        if not self._without_void(records):
            return records[0].shape
        by_member: dict[Shape, Record] = {}
        for record in records:
            by_member.setdefault(record.shape, _outline(record))
        chosen = self._settle(Dispute(path, declared, list(by_member.values()), is_judged=False))
        assert isinstance(chosen, Record)
        return chosen.shape

    def _merge_lists(self, lists: list[Items], declared: Shape, path: str) -> Tree:
        lists = [Items(each.shape, list(filter(_has_values, each.items))) for each in lists]
        items = [item for each in lists for item in each.items]
        shape = lists[0].shape
        if any(each.shape is not shape for each in lists):
            shape = declared.choose(list(map(data_of, items)))
        # A judged item has no place to tell whether two are one.
        whole_items = self._without_void(items)
        if len(lists) > 1 and any(map(is_judged, whole_items)):
            if all(map(is_judged, items)):
                return self._pick(lists, declared, path)
            raise OutputError("ambiguous", Problem(path, "an item has no place in the text, so it cannot be merged"))
        merged = [
            self.merge(group, shape.item(index), f"{path}[{index}]", in_item=True)
            for index, group in enumerate(same_items(lists))
        ]
        return Items(shape, merged)


def _has_values(tree: Tree) -> bool:
    return any(scalar.value is not None for scalar in scalars(tree))


def _are_equal(trees: Sequence[Tree]) -> bool:
    first = data_of(trees[0])
    return all(data_of(tree) == first for tree in trees)


def _uncut(values: list[Scalar]) -> list[Scalar]:
    """Without those that are a piece of another. Only the parts next to a value's own can hold that."""
    return [
        scalar
        for index, scalar in enumerate(values)
        if not any(is_cut_from(scalar, other) for other in values[max(index - _NEAR, 0) : index + _NEAR + 1])
    ]


def _identity(scalar: Scalar, shape: Shape) -> Hashable:
    """Equal for two ways to write one value."""
    meaning = meaning_of(scalar.value, shape)
    if isinstance(meaning, str) and not scalar.is_judged:
        written = scalar.span.text if scalar.span else meaning
        return " ".join(written.casefold().split())
    return isinstance(meaning, bool), meaning  # True == 1


def _outline(record: Record) -> Record:
    """Enough to tell a member by: a list is shown by its first item."""
    fields = dict(record.fields)
    for key, tree in record.fields.items():
        if is_list(tree):
            fields[key] = Items(tree.shape, tree.items[:1])
    return Record(record.shape, fields)
