"""The one tally of how calls ended: for a client, a trace and a benchmark."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from nimkit.observe.record import Ending, kind_of


@dataclass(slots=True)
class Stats:
    """Each call or turn is one of `direct`, `fenced`, `scanned`, `failed` and `cancelled`."""

    calls: int = 0
    direct: int = 0
    fenced: int = 0
    scanned: int = 0
    fixed: int = 0
    """Values that needed a lenient fix."""
    repaired: int = 0
    """Values that needed a repair."""
    failed: Counter[str] = field(default_factory=Counter)
    """By kind, also where a fallback stood in."""
    fallbacks: int = 0
    cancelled: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    """Values that extractions dropped, by path."""

    @property
    def usable(self) -> int:
        """Calls that ended in the model's own value."""
        return self.direct + self.fenced + self.scanned

    def count(self, ending: Ending) -> None:
        error = ending.error
        if error is None:
            last = ending.report.attempts[-1]
            self.count_value(last.how, fixed=bool(last.fixes), repaired=last.repair)
            if paths := ending.dropped_paths:
                self.dropped.update(paths)
        elif ending.outcome == "cancelled":
            self.count_cancelled()
        else:
            self.count_failure(kind_of(error), fallback=ending.outcome == "fallback")

    def count_value(self, how: str | None, *, fixed: bool = False, repaired: bool = False) -> None:
        match how:
            case "direct":
                self.direct += 1
            case "fenced":
                self.fenced += 1
            case "scanned":
                self.scanned += 1
            case _:
                raise ValueError(f"{how!r} is not a way in which a value is found")
        self.calls += 1
        if fixed:
            self.fixed += 1
        if repaired:
            self.repaired += 1

    def count_failure(self, kind: str, *, fallback: bool = False) -> None:
        self.calls += 1
        self.failed[kind] += 1
        if fallback:
            self.fallbacks += 1

    def count_cancelled(self) -> None:
        self.calls += 1
        self.cancelled += 1
