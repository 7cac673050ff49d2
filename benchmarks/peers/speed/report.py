"""Ratios, goals and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ..markdown import table
from .rows import PEERS, SHARE_OF_BEST_PEER, Row
from .timing import OURS, Timing


@dataclass(frozen=True)
class Ratio:
    value: float
    limit: float | None
    is_bound: bool = False
    """The divisor was capped, so the true ratio is lower."""

    @property
    def met(self) -> bool:
        return self.limit is None or self.value <= self.limit

    def __str__(self) -> str:
        decimals = 3 if self.value < 0.01 else 2
        text = f"{self.value:.{decimals}f}"
        if self.is_bound:
            text = f"<{text}"
        return text if self.met else f"**{text}**"


@dataclass(frozen=True)
class Measured:
    row: Row
    timings: dict[str, Timing]

    @property
    def broken(self) -> bool:
        return any(self.timings[label].failure for label, entry in self.row.entries.items() if entry.contender in OURS)

    @property
    def ratios(self) -> dict[str, Ratio]:
        timings, limit = self.timings, self.row.limit
        if self.broken:
            return {}
        if "after" in timings:
            pairs = zip(timings["after"].rounds, timings["before"].rounds, strict=True)
            return {"before": Ratio(median(after / before for after, before in pairs), limit)}
        ours, ratios = timings["nimkit"].seconds, {}
        if peers := [timings[peer] for peer in PEERS if peer in timings and not timings[peer].failure]:
            best = min(peers, key=lambda timing: timing.seconds)
            ratios["best peer"] = Ratio(ours / best.seconds, SHARE_OF_BEST_PEER, is_bound=best.capped)
        if "bare" in timings:
            ratios["bare"] = Ratio(ours / timings["bare"].seconds, limit)
        if limit and len(timings) == 1:
            return {"one second": Ratio(ours, limit)}
        return ratios

    @property
    def met(self) -> bool:
        return not self.broken and all(ratio.met for ratio in self.ratios.values())

    def cells(self, labels: Sequence[str], ratios: Sequence[str]) -> list[object]:
        times = [_milliseconds(self.timings.get(label)) for label in labels]
        return [self.row.name, *times, *(self.ratios.get(name, "") for name in ratios)]

    @property
    def verdict(self) -> str:
        has_goal = self.broken or any(ratio.limit for ratio in self.ratios.values())
        if not has_goal:
            return ""
        return "met" if self.met else "**missed**"

    def __str__(self) -> str:
        times = [f"{label} {timing.failure or _milliseconds(timing)}" for label, timing in self.timings.items()]
        ratios = [f"{ratio} of {name}" for name, ratio in self.ratios.items()]
        return f"{self.row.name}: {', '.join(times)}; {', '.join(ratios)} {self.verdict}"


def tables(results: Sequence[Measured]) -> str:
    contenders = ["nimkit", "bare", *PEERS]
    beside, changes, alone = [], [], []
    for result in results:
        limit = result.row.limit or ""
        if "after" in result.timings:
            changes.append([*result.cells(["before", "after"], ["before"]), limit, result.verdict])
        elif len(result.timings) > 1:
            beside.append([*result.cells(contenders, ["best peer", "bare"]), result.verdict])
        else:
            alone.append([*result.cells(["nimkit"], []), limit and f"{1000 * float(limit):g}", result.verdict])
    parts = [
        (["CPU, ms a call", *contenders, "÷ best peer", "÷ bare", "Goals"], beside),
        (["CPU, ms", "From", "To", "Ratio", "At most", "Goal"], changes),
        (["Program", "ms", "At most", "Goal"], alone),
    ]
    return "\n".join(table(header, rows) for header, rows in parts if rows)


def _milliseconds(timing: Timing | None) -> str:
    if timing is None:
        return ""
    if timing.failure:
        return "fails"
    value = 1000 * timing.seconds
    if value < 10:
        text = f"{value:.2f}"
    elif value < 100:
        text = f"{value:.1f}"
    else:
        text = f"{value:,.0f}"
    return f">{text}" if timing.capped else text
