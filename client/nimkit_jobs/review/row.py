"""What is known of one text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nimkit import Dropped, Span


@dataclass(frozen=True, slots=True)
class ReviewRow:
    """`value` is JSON data, and counts only if there is no `error`. The last three are as in a `Result`."""

    id: str | int
    text: str
    value: Any = None
    error: str | None = None
    evidence: Mapping[str, Span] = field(default_factory=dict)
    dropped: Sequence[Dropped] = ()
    confidence: Mapping[str, float] = field(default_factory=dict)

    @property
    def lowest_confidence(self) -> float | None:
        return min(self.confidence.values(), default=None)

    @property
    def ambiguous(self) -> int:
        return sum(1 for span in self.evidence.values() if span.ambiguous)
