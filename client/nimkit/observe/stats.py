"""Counters of how calls ended."""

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

    def count(self, ending: Ending) -> None:
        self.calls += 1
        if ending.error is None:
            last = ending.call.attempts[-1]
            self.direct += last.how == "direct"
            self.fenced += last.how == "fenced"
            self.scanned += last.how == "scanned"
            self.fixed += bool(last.fixes)
            self.repaired += last.repair
        elif ending.outcome == "cancelled":
            self.cancelled += 1
        else:
            self.failed[kind_of(ending.error)] += 1
            self.fallbacks += ending.outcome == "fallback"
