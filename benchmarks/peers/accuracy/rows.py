"""Which rows serve as examples, which for choosing a design, and which for the report. No row serves twice."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path
from typing import Any

Example = tuple[str, dict[str, Any]]

# Each part is a fixed share of a task's shuffled rows, so that no count can make two parts overlap.
_SHARES = {"report": (0, 0.5), "design": (0.5, 0.625), "examples": (0.625, 1)}


@dataclass(frozen=True)
class Row:
    id: str
    set: str
    task: str
    schema: dict[str, Any]
    text: str
    expected: dict[str, Any]
    also_right: dict[str, list[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    row: Row
    examples: list[Example]


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [Row(**json.loads(line)) for line in lines if line.strip()]


def questions(rows: list[Row], part: str, count: int, examples: int) -> list[Question]:
    """`count` rows of one set, evenly from its tasks, and sorted by task."""
    groups = _groups(rows)
    in_turn = zip_longest(*(_part(group, part) for group in groups))
    available = [row for turn in in_turn for row in turn if row is not None]
    if count > len(available):
        raise ValueError(f"{rows[0].set} has {len(available)} {part} rows, not {count}")

    candidates: defaultdict[str, list[Row]] = defaultdict(list)
    for group in groups:
        for row in _part(group, "examples"):
            candidates[row.task].append(row)
    chosen = sorted(available[:count], key=lambda row: row.task)
    return [Question(row, _covering(candidates[row.task], examples)) for row in chosen]


def _groups(rows: list[Row]) -> list[list[Row]]:
    """The rows of each task, shuffled, with each text once. Tasks of a single row form one group."""
    sizes = Counter(row.task for row in rows)
    groups: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: sha256(row.id.encode()).digest()):
        name = row.task if sizes[row.task] > 1 else ""
        groups[name].setdefault(row.text.casefold(), row)
    return [list(groups[name].values()) for name in sorted(groups)]


def _part(group: list[Row], part: str) -> list[Row]:
    start, end = _SHARES[part]
    return group[int(start * len(group)) : int(end * len(group))]


def _covering(candidates: list[Row], count: int) -> list[Example]:
    """Each next example shows the most fields that none has shown yet; failing that, the rarest ones."""
    shown: Counter[str] = Counter()

    def novelty(row: Row) -> tuple[int, float]:
        unseen = [name for name in row.expected if name not in shown]
        return len(unseen), sum(1 / (1 + shown[name]) for name in row.expected)

    left = list(candidates)
    examples: list[Example] = []
    while left and len(examples) < count:
        row = max(left, key=novelty)
        left.remove(row)
        shown.update(row.expected.keys())
        in_schema_order = {name: row.expected[name] for name in row.schema["properties"] if name in row.expected}
        examples.append((row.text, in_schema_order))
    return examples
