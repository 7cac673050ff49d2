"""What a call returns."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from nimkit.errors import ErrorKind, NimkitError, Problem
from nimkit.types.completion import ToolCall, Usage
from nimkit.types.findings import Dropped
from nimkit.types.modes import Mode
from nimkit.types.span import Span

T = TypeVar("T", covariant=True)

DowngradeReason = Literal["spelling_refused", "schema_refused", "no_strict_form", "unenforced", "undetected"]


@dataclass(frozen=True, slots=True)
class Downgrade:
    """Why a call could not rely on `mode`."""

    mode: Mode
    reason: DowngradeReason
    detail: str


@dataclass(frozen=True, slots=True)
class Attempt:
    """One reply of the model. It has a `how` if it was read, an `error` if not, and neither if it called tools."""

    text: str
    mode: Mode
    finish_reason: str
    usage: Usage
    seconds: float
    repair: bool = False
    how: Literal["direct", "fenced", "scanned"] | None = None
    fixes: tuple[str, ...] = ()
    error: ErrorKind | None = None
    problems: tuple[Problem, ...] = ()
    reasoning: str = field(default="", repr=False)
    tool_calls: tuple[ToolCall, ...] = ()
    request_json: bytes = field(default=b"{}", repr=False)

    @property
    def request(self) -> dict[str, Any]:
        """The body that was sent."""
        body: dict[str, Any] = json.loads(self.request_json)
        return body


@dataclass(slots=True)
class ToolRun:
    """A tool that was started. `result` is what the model was told; None if the tool did not finish."""

    name: str
    arguments: dict[str, Any]
    result: str | None = None
    error: Exception | None = None


@dataclass(frozen=True, slots=True)
class Result(Generic[T]):
    """A value that satisfies the contract, and how it came about."""

    value: T
    json: str = field(repr=False)
    mode: Mode
    attempts: tuple[Attempt, ...] = field(repr=False)
    downgrades: tuple[Downgrade, ...] = ()
    error: NimkitError | None = None
    """The failure that the caller's fallback answered; None if the value is the model's."""
    tools: tuple[ToolRun, ...] = ()
    evidence: dict[str, Span] = field(default_factory=dict, repr=False, hash=False)
    """From `extract`: by path, where the source states each value."""
    dropped: tuple[Dropped, ...] = field(default=(), repr=False)
    """From `extract`: what the model wrote and the source does not state."""
    confidence: dict[str, float] = field(default_factory=dict, repr=False, hash=False)
    """From `extract` with `confidence=True`: by path, how likely the model found each value, from 0 to 1."""

    @property
    def fallback(self) -> bool:
        return self.error is not None

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for attempt in self.attempts), Usage())

    @property
    def repairs(self) -> int:
        return sum(1 for attempt in self.attempts if attempt.repair)
