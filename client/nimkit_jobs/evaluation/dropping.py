"""What `extract` saved by dropping values, and what that cost. It takes no further request."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from nimkit import Attempt, Dropped, OutputError, SchemaError, parse
from nimkit.extraction.pruning import prune
from nimkit.extraction.search import Source
from nimkit.extraction.splitting import Part
from nimkit.extraction.tree import TreeBuilder
from nimkit.schema import Contract
from nimkit.schema.numbers import read_exactly, write_exactly
from nimkit.schema.problems import path_step
from nimkit_jobs.answers import rebuilt_line
from nimkit_jobs.evaluation.dataset import Row
from nimkit_jobs.evaluation.labels import forms_of
from nimkit_jobs.evaluation.marking import mark_answer, tally, values_in
from nimkit_jobs.scoring import Counts, Score
from nimkit_jobs.scoring.values import canonical

_KEY_OR_INDEX = re.compile(r'(?P<key>\["(?:[^"\\]|\\.)*"\])|\[\d+\]')


@dataclass(slots=True)
class Dropping:
    """By field."""

    saved: Counter[str] = field(default_factory=Counter)
    """Wrong values that were not returned."""
    cost: Counter[str] = field(default_factory=Counter)
    """Right values that were not returned."""


def dropping_in(row: Row, marked: Score, attempts: Sequence[Attempt], dropped: Sequence[Dropped]) -> Dropping:
    refused = next((attempt for attempt in attempts if attempt.error == "unstated"), None)
    if refused and (kept := _with_nothing_dropped(row, refused)):
        return _difference(mark_answer(row, kept, locale=None), marked)
    return _value_by_value(row, marked, dropped)


def _value_by_value(row: Row, marked: Score, dropped: Sequence[Dropped]) -> Dropping:
    wanted = tally(mark for mark in marked.marks if mark.outcome == "missed")
    for name, accepted in row.also_right.items():
        for value in accepted:
            wanted |= values_in({name: value})
    unscored = tuple(f"${path_step(name)}" for name in row.unscored)

    dropping = Dropping()
    for each in dropped:
        path = _KEY_OR_INDEX.sub(lambda step: step["key"] or "[*]", each.path)
        if _is_within(path, unscored):
            continue
        keys = [(path, canonical(form)) for form in forms_of(each.value)]
        if key := next((key for key in keys if wanted[key] > 0), None):
            wanted[key] -= 1
            dropping.cost[path] += 1
        else:
            dropping.saved[path] += 1
    return dropping


def _is_within(path: str, roots: Sequence[str]) -> bool:
    return any(path == root or path.startswith((f"{root}.", f"{root}[")) for root in roots)


def _difference(kept: Score, marked: Score) -> Dropping:
    """A whole reply was refused for an unstated value, so its other values were saved or lost with it."""
    dropping = Dropping()
    returned = marked.fields
    for path, counts in kept.fields.items():
        final = returned.get(path, Counts())
        dropping.saved[path] = max(counts.wrong - final.wrong, 0)
        dropping.cost[path] = max(counts.right - final.right, 0)
    return dropping


def _with_nothing_dropped(row: Row, refused: Attempt) -> str | None:
    """The JSON that `unstated="keep"` would have made of the reply. None if that had failed too."""
    contract, text = row.labels.contract, row.text
    with suppress(OutputError, SchemaError):
        reply = _data_of(refused, contract.sparse)
        tree = TreeBuilder(Source(text), Part(0, len(text))).build(reply, row.labels.shape)
        data, _ = prune(tree, row.labels.shape, keep_unstated=True)
        return rebuilt_line(contract, write_exactly(data))
    return None


def _data_of(attempt: Attempt, form: Contract[Any]) -> Any:
    try:
        return read_exactly(parse(attempt.text, form, lenient=True).json)
    except OutputError:  # the server may have been sent the strict form
        return read_exactly(form.strict.answer_json(parse(attempt.text, form.strict, lenient=True).json))
