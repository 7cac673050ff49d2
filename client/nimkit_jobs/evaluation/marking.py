"""Scores one row, on the value that its type built."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import nimkit
from nimkit.schema.numbers import read_exactly
from nimkit_jobs.evaluation.dataset import Row
from nimkit_jobs.evaluation.labels import moment_in
from nimkit_jobs.scoring import Mark, Score, score, score_failure
from nimkit_jobs.scoring.values import canonical

Tally = Counter[tuple[str, str]]
"""Values by their field and their canonical form."""


def mark_answer(row: Row, built_json: str, locale: str | None) -> Score:
    given = row.labels.uniform(read_exactly(built_json))
    expected = row.labels.with_defaults(row.expected)
    find = partial(_find, locale=locale)
    marked = score(_scored(expected, row), _scored(given, row), row.text, also_right=row.also_right, find=find)
    if expected == row.expected:
        return marked
    defaults = values_in(_scored(expected, row)) - values_in(row.expected)
    return replace(marked, marks=_without(marked.marks, defaults))


def mark_failure(row: Row) -> Score:
    return score_failure(row.expected, also_right=row.also_right)


def values_in(data: Any) -> Tally:
    return tally(score(data, None).marks)


def tally(marks: Iterable[Mark]) -> Tally:
    return Counter((mark.field, canonical(mark.value)) for mark in marks)


def _scored(data: Any, row: Row) -> Any:
    if not isinstance(data, dict):
        return data
    return {name: member for name, member in data.items() if name not in row.unscored}


def _without(marks: Iterable[Mark], defaults: Tally) -> tuple[Mark, ...]:
    """A default that stands in for an absent value is no fact: neither right when given, nor missed when not."""
    kept = []
    for mark in marks:
        key = mark.field, canonical(mark.value)
        if mark.outcome in ("right", "missed") and defaults[key] > 0:
            defaults[key] -= 1
        else:
            kept.append(mark)
    return tuple(kept)


def _find(value: Any, text: str, locale: str | None) -> nimkit.Span | None:
    """JSON has a date as text, which the source may spell in another way."""
    span = nimkit.locate(value, text, locale)
    if span is None and isinstance(value, str) and (moment := moment_in(value)) is not None:
        return nimkit.locate(moment, text, locale)
    return span
