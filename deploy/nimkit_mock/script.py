"""What a test can tell the mock to say, or to do in place of saying it."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NAMED_FAULTS = ("reset", "cut", "error_event", "stall", "degraded", "html_504", "202")


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Any  # plain data, or text that is sent as written
    id: str | None = None  # by default, a new one

    @property
    def text(self) -> str:
        return as_text(self.arguments)


@dataclass(frozen=True)
class Reply:
    text: str | None = None
    finish_reason: str | None = None  # by default "stop", or "tool_calls"
    reasoning: str | None = None
    refusal: str | None = None
    tool_calls: Sequence[ToolCall] = ()


@dataclass(frozen=True)
class Fault:
    kind: str  # an HTTP error status, or one of NAMED_FAULTS
    message: str | None = None
    retry_after: float | str | None = None
    seconds: float | None = None  # how long a stall lasts; by default, the setting `stall_seconds`
    reply: Any = None  # the answer that is cut, stalled or polled for; by default, a generated one

    def __post_init__(self) -> None:
        is_status = isinstance(self.kind, str) and self.kind.isdecimal() and 400 <= int(self.kind) < 600
        if not is_status and self.kind not in NAMED_FAULTS:
            raise ValueError(
                f"unknown fault {self.kind!r}: use a status from '400' to '599', or {', '.join(NAMED_FAULTS)}"
            )


class ScriptExhausted(AssertionError):
    """A request came after the script's last step, under the setting `script_only`."""


class Script:
    def __init__(self) -> None:
        self.steps: deque[Any] = deque()
        self.responder: Callable[[dict[str, Any]], Any] | None = None

    def next(self, body: dict[str, Any], *, required: bool) -> Any:
        """What to answer this request with; None leaves it to the model."""
        if self.steps:
            step = self.steps.popleft()
        elif self.responder or not required:
            step = self.responder
        else:
            raise ScriptExhausted("the mock's script has run out. Add a step, or turn script_only off.")
        return step(body) if callable(step) else step


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_reply(step: Any) -> Reply:
    if isinstance(step, ToolCall):
        return Reply(tool_calls=[step])
    return step if isinstance(step, Reply) else Reply(as_text(step))


def read_script(path: Path) -> list[Any]:
    """One JSON value a line: text, plain data, `{"$reply": {...}}` or `{"$fault": {...}}`."""
    steps = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        try:
            if line.strip():
                steps.append(_step(json.loads(line)))
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path}, line {number}: {error}; write one JSON value a line") from error
    return steps


def _step(value: Any) -> Any:
    match value:
        case {"$fault": fields}:
            return Fault(**fields)
        case {"$reply": fields}:
            calls = [ToolCall(**call) for call in dict(fields).get("tool_calls", ())]
            return Reply(**{**fields, "tool_calls": calls})
    return value
