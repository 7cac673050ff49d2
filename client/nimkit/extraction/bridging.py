"""Extra parts, for the records that are longer than the overlap and so came back as two halves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise

from nimkit.extraction.splitting import Part, around
from nimkit.extraction.tree import Record, Tree, is_found, is_list, scalars


def bridges(text: str, trees: Mapping[Part, Tree]) -> list[Part]:
    """Each holds both halves of a record. Its answer shares spans with both, which joins them."""
    found = set()
    for part, following in pairwise(sorted(trees)):
        size = max(part.end - part.start, following.end - following.start)
        for last, first in _facing_items(trees[part], trees[following]):
            if not _may_be_halves(last, first):
                continue
            spans = [scalar.span for half in (last, first) for scalar in scalars(half) if scalar.span]
            record = Part(min(span.start for span in spans), max(span.end for span in spans))
            is_seen_by_neither = record.start < following.start and record.end > part.end
            if is_seen_by_neither and record.end - record.start <= size:
                found.add(around(text, record, size))
    return sorted(found - trees.keys())


def _facing_items(one: Tree, other: Tree) -> Iterator[tuple[Tree, Tree]]:
    """Of each list, the last item of one part and the first of the next."""
    if isinstance(one, Record) and isinstance(other, Record):
        for key in one.fields.keys() & other.fields.keys():
            yield from _facing_items(one.fields[key], other.fields[key])
    elif is_list(one) and is_list(other) and one.items and other.items:
        yield one.items[-1], other.items[0]
        yield from _facing_items(one.items[-1], other.items[0])


def _may_be_halves(last: Tree, first: Tree) -> bool:
    """Both have found fields, and none in common."""
    if not isinstance(last, Record) or not isinstance(first, Record):
        return False
    earlier, later = ({key for key, field in half.fields.items() if is_found(field)} for half in (last, first))
    return bool(earlier and later) and earlier.isdisjoint(later)
