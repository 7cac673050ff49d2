"""Counters of how calls ended."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from nimkit.observe.record import Ending, kind_of
from nimkit.types.result import Attempt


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

    def count(self, ending: Ending) -> None:
        self.calls += 1
        if ending.error is None:
            self._count_value(ending.report.attempts[-1])
        elif ending.outcome == "cancelled":
            self.cancelled += 1
        else:
            self.failed[kind_of(ending.error)] += 1
        if ending.outcome == "fallback":
            self.fallbacks += 1

    def _count_value(self, attempt: Attempt) -> None:
        match attempt.how:
            case "direct":
                self.direct += 1
            case "fenced":
                self.fenced += 1
            case "scanned":
                self.scanned += 1
        if attempt.fixes:
            self.fixed += 1
        if attempt.repair:
            self.repaired += 1
