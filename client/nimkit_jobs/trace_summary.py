"""The figures of a trace."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from math import sqrt
from typing import Any, get_args

from nimkit.errors import ErrorKind, UsageError
from nimkit.observe import Stats
from nimkit.observe.record import Record
from nimkit.protocol.responses import MALFORMED
from nimkit_jobs.percentiles import percentile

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
    endings: Stats = field(default_factory=Stats)
    first_try: int = 0
    """Values that came with no bad reply before them."""
    modes: Counter[str] = field(default_factory=Counter)
    downgrades: Counter[str] = field(default_factory=Counter)
    tools: Counter[str] = field(default_factory=Counter)
    paths: Counter[str] = field(default_factory=Counter)
    """Replies that failed at a path, which is named with its contract: `Order $.items[*].qty`."""
    tokens: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)
    signals: dict[str, Signal] = field(default_factory=dict)

    @property
    def judged(self) -> int:
        """Calls that ended in the model's value or in bad output, not at the server, a guardrail or the caller."""
        return self.endings.usable + sum(self.endings.failed[kind] for kind in get_args(ErrorKind))

    def as_json(self) -> dict[str, Any]:
        endings = self.endings
        return {
            "calls": endings.calls,
            "judged": self.judged,
            "usable": endings.usable,
            "first_try": self.first_try,
            "repaired": endings.repaired,
            "fallbacks": endings.fallbacks,
            "cancelled": endings.cancelled,
            "failed": endings.failed,
            "modes": self.modes,
            "downgrades": self.downgrades,
            "tools": self.tools,
            "paths": self.paths,
            "tokens": self.tokens,
            "seconds": self.seconds,
            "signals": {sign: asdict(signal) for sign, signal in self.signals.items()},
        }

    def add(self, record: Record) -> None:
        if record["outcome"] == "ok":
            last = record["attempts"][-1]
            self.endings.count_value(last["how"], fixed="fixes" in last, repaired=last["repair"])
            if all(attempt["outcome"] in ("ok", "tools") for attempt in record["attempts"]):
                self.first_try += 1
        elif record["outcome"] == "cancelled":
            self.endings.count_cancelled()
        else:
            self.endings.count_failure(record["error"]["kind"], fallback=record["outcome"] == "fallback")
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
        summary.seconds = {f"p{rank}": percentile(ordered, rank) for rank in (50, 95, 99)}
    summary.signals = {sign: _signal(seen, MEANINGS[sign]) for sign, seen in marks.items()}
    return summary


def _signal(seen: bytearray, meaning: str) -> Signal:
    replies = seen.count(1)
    share = replies / max(len(seen), 1)
    half = len(seen) // 2
    if not half:
        return Signal(replies, share, share, rising=False, meaning=meaning)
    earlier = seen[:half].count(1) / half
    later = seen[half:].count(1) / (len(seen) - half)
    standard_error = sqrt(share * (1 - share) * 2 / half)
    return Signal(replies, earlier, later, rising=later - earlier > _BEYOND_CHANCE * standard_error, meaning=meaning)
