"""The figures of a trace."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import ceil, sqrt
from typing import get_args

from nimkit.errors import ErrorKind, UsageError
from nimkit.observe.record import Record
from nimkit.protocol.responses import MALFORMED

MEANINGS = {
    "fenced": "The model wraps its JSON in Markdown, which no enforced constraint allows. After an upgrade the "
    "server may have begun to ignore the constraint: run `nimkit probe`.",
    "scanned": "The JSON had to be found among prose, so nothing constrained the reply. Run `nimkit probe`, "
    "and look for a change of model or prompt.",
    "truncated": "Replies stop before their end: answers or thought have grown, prompts leave less room, or the "
    "model loops. Raise max_tokens or the context, or bound the contract's lists and strings.",
}
_BEYOND_CHANCE = 2.33  # standard errors; one-sided, 1%


@dataclass(frozen=True, slots=True)
class Signal:
    """The share of replies that show a sign of trouble, in the earlier and the later half of the trace."""

    replies: int
    earlier: float
    later: float
    rising: bool
    meaning: str


@dataclass(slots=True)
class Summary:
    calls: int = 0
    judged: int = 0
    """Calls that ended in the model's value or in bad output, not at the server, a guardrail or the caller."""
    usable: int = 0
    first_try: int = 0
    repaired: int = 0
    fallbacks: int = 0
    cancelled: int = 0
    failed: Counter[str] = field(default_factory=Counter)
    modes: Counter[str] = field(default_factory=Counter)
    downgrades: Counter[str] = field(default_factory=Counter)
    tools: Counter[str] = field(default_factory=Counter)
    paths: Counter[str] = field(default_factory=Counter)
    """Replies that failed at a path, which is named with its contract: `Order $.items[*].qty`."""
    tokens: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)
    signals: dict[str, Signal] = field(default_factory=dict)

    def add(self, record: Record) -> None:
        self.calls += 1
        self.fallbacks += record["outcome"] == "fallback"
        self.cancelled += record["outcome"] == "cancelled"
        if record["outcome"] == "ok":
            self.judged += 1
            self.usable += 1
            self.first_try += all(attempt["outcome"] in ("ok", "tools") for attempt in record["attempts"])
            self.repaired += record["attempts"][-1]["repair"]
        elif error := record["error"]:
            self.judged += error["kind"] in get_args(ErrorKind)
            self.failed[error["kind"]] += 1
        if record["mode"]:
            self.modes[record["mode"]] += 1
        self.downgrades.update(f"{step['mode']} {step['reason']}" for step in record["downgrades"])
        self.tools.update(record["tools"])
        self.tokens.update(record["usage"])
        for attempt in record["attempts"]:
            self.paths.update(f"{record['contract']} {path}" for path in attempt.get("paths", ()))


def summarize(records: Iterable[Record]) -> Summary:
    summary, seconds = Summary(), array("d")
    marks = {sign: bytearray() for sign in MEANINGS}
    for number, record in enumerate(records, 1):
        try:
            summary.add(record)
            seconds.append(record["seconds"])
            for verdict in (attempt["how"] or attempt["outcome"] for attempt in record["attempts"]):
                for sign, seen in marks.items():
                    seen.append(verdict == sign)
        except MALFORMED as error:
            raise UsageError(f"record {number} of the trace has been altered ({error!r}). Remove it.") from None
    if ordered := sorted(seconds):
        summary.seconds = {f"p{rank}": ordered[ceil(len(ordered) * rank / 100) - 1] for rank in (50, 95, 99)}
    summary.signals = {sign: _signal(seen, MEANINGS[sign]) for sign, seen in marks.items()}
    return summary


def _signal(seen: bytearray, meaning: str) -> Signal:
    half = len(seen) // 2
    share = seen.count(1) / max(len(seen), 1)
    if not half:
        return Signal(seen.count(1), share, share, False, meaning)
    earlier, later = seen[:half].count(1) / half, seen[half:].count(1) / (len(seen) - half)
    chance = sqrt(share * (1 - share) * 2 / half)
    return Signal(seen.count(1), earlier, later, later - earlier > _BEYOND_CHANCE * chance, meaning)
