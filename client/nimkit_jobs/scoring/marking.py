"""Holds a given record against the expected one."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nimkit_jobs.scoring.assignment import best_pairs
from nimkit_jobs.scoring.counts import Counts, Mark, Score
from nimkit_jobs.scoring.values import canonical, find_plainly, is_absent

AlsoRight = Mapping[str, Sequence[Any]]


def score(
    expected: Any,
    given: Any,
    source: str | None = None,
    *,
    also_right: AlsoRight | None = None,
    find: Callable[[Any, str], object] = find_plainly,
) -> Score:
    """Mark each value of two pieces of JSON data.

    `also_right` lists further accepted values for the record's own fields; `""` or None lets a field be absent.
    `find(value, source)` is true where the source states a string or a number. With no source nothing is invented.
    """
    if also_right:
        expected = _nearest_accepted(expected, given, also_right)
    marks = []
    for mark in _marks(expected, given, "$"):
        # A boolean is a judgement, which no text spells out.
        can_be_invented = mark.outcome == "wrong" and not isinstance(mark.value, bool)
        if can_be_invented and source is not None and not find(mark.value, source):
            mark = replace(mark, outcome="invented")
        marks.append(mark)
    return Score(tuple(marks))


def score_failure(expected: Any, *, also_right: AlsoRight | None = None) -> Score:
    """A call that gave no value misses everything, and is not wholly right even where nothing was expected."""
    return replace(score(expected, None, also_right=also_right), failed=True)


def _nearest_accepted(expected: Any, given: Any, also_right: AlsoRight) -> dict[str, Any]:
    if not isinstance(expected, dict):
        raise TypeError("also_right names fields, so the expected value must be an object.")
    if not isinstance(given, dict):
        given = {}
    nearest = dict(expected)
    for name, accepted in also_right.items():
        nearest[name] = _nearest([expected.get(name), *accepted], given.get(name))
    return nearest


def _nearest(candidates: list[Any], given: Any) -> Any:
    def distance(candidate: Any) -> tuple[int, int]:
        counts = Counts.of(_marks(candidate, given, "$"))
        return counts.wrong + counts.missed, -counts.right

    return min(candidates, key=distance)


def _marks(expected: Any, given: Any, field: str) -> Iterator[Mark]:
    if isinstance(expected, dict) and isinstance(given, dict):
        for name in expected | given:
            yield from _marks(expected.get(name), given.get(name), _member(field, name))
    elif isinstance(expected, list) and isinstance(given, list):
        for expected_item, given_item in _paired(expected, given):
            yield from _marks(expected_item, given_item, f"{field}[*]")
    elif not is_absent(given) and canonical(expected) == canonical(given):
        yield Mark(field, "right", given)
    else:
        for path, value in _values(given, field):
            yield Mark(path, "wrong", value)
        for path, value in _values(expected, field):
            yield Mark(path, "missed", value)


def _values(data: Any, field: str) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        for name, member in data.items():
            yield from _values(member, _member(field, name))
    elif isinstance(data, list):
        for item in data:
            yield from _values(item, f"{field}[*]")
    elif not is_absent(data):
        yield field, data


def _member(field: str, name: str) -> str:
    if name.isidentifier():
        return f"{field}.{name}"
    return f"{field}[{json.dumps(name, ensure_ascii=False)}]"


def _paired(expected: list[Any], given: list[Any]) -> Iterator[tuple[Any, Any]]:
    """The pairs that make the most values right. An item with no partner is paired with None."""
    # Equal items are paired first. No best pairing is lost by that, and only the others are compared each with each.
    unpaired: defaultdict[str, list[Any]] = defaultdict(list)
    for item in expected:
        unpaired[canonical(item)].append(item)
    other_given = []
    for item in given:
        if equals := unpaired.get(canonical(item)):
            yield equals.pop(), item
        else:
            other_given.append(item)
    other_expected = [item for items in unpaired.values() for item in items]
    yield from _paired_by_likeness(other_expected, other_given)


def _paired_by_likeness(expected: list[Any], given: list[Any]) -> Iterator[tuple[Any, Any]]:
    # Only an object or a list can be partly right. Sorting keeps the items' order from deciding a tie.
    rows = sorted(filter(_is_container, expected), key=canonical)
    columns = sorted(filter(_is_container, given), key=canonical)
    gains = [[Counts.of(_marks(row, column, "$")).right for column in columns] for row in rows]
    partners = dict(best_pairs(gains))
    for row, column in partners.items():
        yield rows[row], columns[column]

    taken = set(partners.values())
    yield from ((item, None) for row, item in enumerate(rows) if row not in partners)
    yield from ((None, item) for column, item in enumerate(columns) if column not in taken)
    yield from ((item, None) for item in expected if not _is_container(item))
    yield from ((None, item) for item in given if not _is_container(item))


def _is_container(data: Any) -> bool:
    return isinstance(data, dict | list)
