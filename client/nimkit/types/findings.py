"""What an extraction found out about its values. Paths are as in `Problem.path`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from nimkit.types.span import Span


@dataclass(frozen=True, slots=True)
class Dropped:
    """A value that the model wrote and the source does not state. `path` is its place in the model's reply."""

    path: str
    value: Any


@dataclass(slots=True)
class Findings:
    evidence: dict[str, Span] = field(default_factory=dict)
    dropped: tuple[Dropped, ...] = ()
    confidence: dict[str, float] = field(default_factory=dict)
