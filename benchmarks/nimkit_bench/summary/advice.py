"""The answers to an operator's three questions: which mode, how fast, and which schemas fail."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from nimkit.lowlevel import MODES
from nimkit_bench.stats import overlap
from nimkit_bench.summary.cells import Figures, best_of
from nimkit_bench.wording import kinds, limits, load, number, percent, rate, some

_NOT_AS_NAMED = ("ignored", "rejected")


def recommend(summary: Figures) -> Figures:
    measured = sorted(summary["modes"], key=lambda row: MODES.index(row["mode"]))
    rows = {row["mode"]: row for row in measured if row["enforcement"] not in _NOT_AS_NAMED}
    if not any(row["valid"] for row in rows.values()):
        return {"mode": None, "clear": False, "headline": _nothing_to_choose(summary), "reasons": _coverage(summary)}

    swept = summary["cells"][0]["workload"]
    sweeps = {mode: [c for c in summary["cells"] if (c["mode"], c["workload"]) == (mode, swept)] for mode in rows}
    peaks = {mode: best_of(cells) for mode, cells in sweeps.items() if cells}
    tests: dict[str, Callable[[str], Sequence[float]]] = {
        "more often valid": lambda mode: (
            1 - rows[mode]["failure_rate"]["high"],
            1 - rows[mode]["failure_rate"]["low"],
        ),
        "more often correct": lambda mode: (rows[mode]["correct"]["low"], rows[mode]["correct"]["high"]),
        "faster": lambda mode: peaks[mode]["goodput_interval"] if mode in peaks else (0, 0),
    }
    leaders, reasons = list(rows), []
    for merit, interval in tests.items():
        best = max(map(interval, leaders), key=lambda bounds: bounds[0])
        if beaten := [mode for mode in leaders if not overlap(interval(mode), best)]:
            leaders = [mode for mode in leaders if mode not in beaten]
            winner = next(mode for mode in leaders if tuple(interval(mode)) == tuple(best))
            reasons.append(f"{winner} is clearly {merit} than {some(beaten)}.")

    leaders.sort(key=lambda mode: not rows[mode]["valid"])
    mode = leaders[0]
    reasons += [_validity(rows[mode]), *([_capacity(peaks[mode], summary)] if mode in peaks else [])]
    reasons += [_failing(mode, summary), *_coverage(summary)]
    clear = len(leaders) == 1 and len(measured) > 1
    return {"mode": mode, "clear": clear, "headline": _headline(leaders, len(measured)), "reasons": reasons}


def _headline(leaders: Sequence[str], measured: int) -> str:
    if len(leaders) > 1:
        return f"Use {leaders[0]}, though there is no clear difference from {some(leaders[1:], 5)}."
    return f"Use {leaders[0]}." if measured > 1 else f"Only {leaders[0]} was measured."


def _nothing_to_choose(summary: Figures) -> str:
    if not summary["modes"]:
        return "No mode was measured under load, so none is recommended."
    if any(row["valid"] for row in summary["modes"]):
        return "Only unenforced modes gave valid objects. Measure those that `nimkit probe` shows as enforced."
    return "No mode gave a valid object at the first attempt. The failures below say why."


def _validity(row: Figures) -> str:
    first, last = row["after_repairs"][0], row["after_repairs"][-1]
    mended = f", and {percent(last['usable']['share'])} after repair" if last["usable"] != first["usable"] else ""
    return f"With {row['mode']}, {rate(first['usable'])} of {row['requests']:,} replies were valid at once{mended}."


def _capacity(cell: Figures, summary: Figures) -> str:
    within = f" within {limits(given)}" if (given := summary["settings"]["limits"]) else ""
    if not cell["goodput_per_second"]:
        return f"It gave no valid object{within} on {cell['workload']}, under any load that was tried."
    floor = " The client was saturated, so the server may do more." if cell["client"]["saturated"] else ""
    return (
        f"It gave up to {number(cell['goodput_per_second'])} valid objects a second{within} on {cell['workload']}, "
        f"at {load(cell)}, with a p95 latency of {number(cell['latency_ms']['p95'])} ms.{floor}"
    )


def _failing(mode: str, summary: Figures) -> str:
    failing = [
        f"{row['schema']} ({row['failure_rate']['count']} of {row['requests']}: {kinds(row['outcomes'])})"
        for row in summary["failing_schemas"]
        if row["mode"] == mode
    ]
    return f"Schemas that failed in this mode: {some(failing)}." if failing else "No schema failed in this mode."


def _coverage(summary: Figures) -> list[str]:
    return [
        f"Coverage under {row['mode']}: {row['empirical']['count']} of {row['empirical']['of']} schemas gave a "
        f"conforming reply as the SDK sends them, and {row['declared']['count']} were accepted."
        for row in summary["coverage"]
        if row["form"] == "sent" and row["mode"] != "prompt"
    ]
