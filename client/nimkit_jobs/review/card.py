"""One row as the page shows it: its values, and the pieces of its text around them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nsmallest
from itertools import islice, pairwise
from typing import Any, NamedTuple

from nimkit import Span
from nimkit.schema.problems import path_step
from nimkit_jobs.pages import shorten
from nimkit_jobs.review.row import ReviewRow


class Room(NamedTuple):
    """The most that one card shows."""

    characters: int
    values: int


@dataclass(frozen=True, slots=True)
class Value:
    """`place` is the start and end in the text. It is None for a value that has no evidence."""

    name: str
    text: str
    confidence: float | None = None
    place: tuple[int, int] | None = None
    ambiguous: bool = False


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of the text. The numbers are indexes into the card's values."""

    text: str
    skipped: int = 0
    """Characters before it that are not shown."""
    within: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    ends: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Card:
    number: int
    id: str
    error: str | None
    confidence: float | None
    values: list[Value]
    value_count: int
    dropped: list[Value]
    dropped_count: int
    pieces: list[Piece]


def card_of(row: ReviewRow, number: int, room: Room) -> Card:
    scalars = {} if row.error is not None else dict(_scalars(row.value, "$"))
    # A type may have turned what the text states into a value of another shape.
    scalars |= {path: span.text for path, span in row.evidence.items() if path not in scalars}
    paths = nsmallest(room.values, scalars, key=lambda path: _doubt(row, path))
    values = [_value(path, scalars[path], row.confidence.get(path), row.evidence.get(path)) for path in paths]
    return Card(
        number=number,
        id=shorten(row.id),
        error=None if row.error is None else shorten(row.error, 1000),
        confidence=row.lowest_confidence,
        values=values,
        value_count=len(scalars),
        dropped=[_value(each.path, each.value) for each in islice(row.dropped, room.values)],
        dropped_count=len(row.dropped),
        pieces=list(_pieces(row.text, values, room.characters)),
    )


def _scalars(data: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        for key, member in data.items():
            yield from _scalars(member, path + path_step(key))
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _scalars(item, path + path_step(index))
    elif data is not None:
        yield path, data


def _doubt(row: ReviewRow, path: str) -> tuple[float, bool]:
    """The least is the most doubtful."""
    span = row.evidence.get(path)
    is_plain = span is None or not span.ambiguous
    return row.confidence.get(path, 1.0), is_plain


def _value(path: str, value: Any, confidence: float | None = None, span: Span | None = None) -> Value:
    name = shorten(path.removeprefix("$."))
    if span is None:
        return Value(name, shorten(value), confidence)
    return Value(name, shorten(value), confidence, (span.start, span.end), span.ambiguous)


def _pieces(text: str, values: list[Value], characters: int) -> Iterator[Piece]:
    """The text, cut wherever a value starts or ends, so that places may overlap."""
    places = {index: value.place for index, value in enumerate(values) if value.place}
    starts: defaultdict[int, list[int]] = defaultdict(list)
    ends: defaultdict[int, list[int]] = defaultdict(list)
    for index, (start, end) in places.items():
        starts[start].append(index)
        ends[end].append(index)
    cuts = sorted({0, len(text), *starts, *ends})
    stretches = list(pairwise(cuts))
    longest = _longest_shown([end - start for start, end in stretches], characters)

    within: set[int] = set()
    for start, end in stretches:
        within = (within | set(starts[start])) - set(ends[start])
        covering, starting, ending = tuple(sorted(within)), tuple(starts[start]), tuple(ends[end])
        if end - start <= longest:
            yield Piece(text[start:end], 0, covering, starting, ending)
            continue
        half = longest // 2
        yield Piece(text[start : start + half], 0, covering, starts=starting)
        yield Piece(text[end - half : end], end - start - 2 * half, covering, ends=ending)


def _longest_shown(lengths: list[int], characters: int) -> int:
    """The greatest length at which the stretches fit. Short ones are whole, and leave their share to the long ones."""
    for done, length in enumerate(sorted(lengths)):
        share = characters // (len(lengths) - done)
        if length > share:
            return share
        characters -= length
    return max(lengths, default=0)
