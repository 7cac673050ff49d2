"""The marks of a record's values, and what they add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

Outcome = Literal["right", "wrong", "invented", "missed"]


@dataclass(frozen=True, slots=True)
class Mark:
    """One value: the expected one if it was missed, else the given one. `field` is a path such as `$.lines[*].sku`."""

    field: str
    outcome: Outcome
    value: Any


@dataclass(frozen=True, slots=True)
class Counts:
    """`wrong` includes `invented`. A ratio is None where there is nothing to divide by."""

    right: int = 0
    wrong: int = 0
    invented: int = 0
    missed: int = 0

    @classmethod
    def of(cls, marks: Iterable[Mark]) -> Self:
        outcomes = Counter(mark.outcome for mark in marks)
        return cls(
            right=outcomes["right"],
            wrong=outcomes["wrong"] + outcomes["invented"],
            invented=outcomes["invented"],
            missed=outcomes["missed"],
        )

    @property
    def precision(self) -> float | None:
        return ratio(self.right, self.right + self.wrong)

    @property
    def recall(self) -> float | None:
        return ratio(self.right, self.right + self.missed)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.right, 2 * self.right + self.wrong + self.missed)


@dataclass(frozen=True, slots=True)
class Score:
    """One record."""

    marks: tuple[Mark, ...]
    failed: bool = False

    @property
    def counts(self) -> Counts:
        return Counts.of(self.marks)

    @property
    def fields(self) -> dict[str, Counts]:
        return counts_by_field(self.marks)

    @property
    def wholly_right(self) -> bool:
        return not self.failed and all(mark.outcome == "right" for mark in self.marks)


def counts_by_field(marks: Iterable[Mark]) -> dict[str, Counts]:
    fields: defaultdict[str, list[Mark]] = defaultdict(list)
    for mark in marks:
        fields[mark.field].append(mark)
    return {field: Counts.of(fields[field]) for field in sorted(fields)}


def ratio(part: float, whole: float) -> float | None:
    if whole == 0:
        return None
    return part / whole
