"""`nimkit trace`."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import typer

from nimkit_cli.options import AsJson
from nimkit_cli.terminal import show, table

if TYPE_CHECKING:
    from nimkit_jobs.trace_summary import Summary

_MOST_PATHS = 20


def trace(
    file: Annotated[Path, typer.Argument(help="What trace=PATH or --trace wrote.")], as_json: AsJson = False
) -> None:
    """Summarise a trace: how many answers were usable, and where the others failed."""
    from nimkit.observe import read_trace
    from nimkit_jobs.trace_summary import summarize

    summary = summarize(read_trace(file))
    if as_json:
        show(json.dumps(summary.as_json(), indent=2))
    elif summary.endings.calls:
        _show_totals(summary)
        _show_paths(summary)
        _show_signals(summary)
    else:
        show(f"{file} holds no calls yet.")


def _show_totals(summary: Summary) -> None:
    endings = summary.endings
    usable = f"{endings.usable:,} of {summary.judged:,} judged"
    if summary.judged:
        per_mille = endings.usable * 1000 // summary.judged  # rounded down, so that 100% means all
        usable += f" ({per_mille / 10}%) within the repair limit: "
        usable += f"{summary.first_try:,} at the first try, {endings.repaired:,} after a repair"
    lines = {
        "calls": f"{endings.calls:,}",
        "usable": usable,
        "failed": _counts(endings.failed),
        "fallbacks": endings.fallbacks,
        "cancelled": endings.cancelled,
        "modes": _counts(summary.modes),
        "downgrades": _counts(summary.downgrades),
        "tools": _counts(summary.tools),
        "latency": ", ".join(f"{rank} {seconds:.3f} s" for rank, seconds in summary.seconds.items()),
        "tokens": _counts(+summary.tokens).replace("_tokens", ""),
    }
    for label, text in lines.items():
        if text:
            show(f"{label:12}{text}")


def _show_paths(summary: Summary) -> None:
    if summary.paths:
        show()
        table(["Failing path", "Replies"], summary.paths.most_common(_MOST_PATHS))
        if len(summary.paths) > _MOST_PATHS:
            show(f"and {len(summary.paths) - _MOST_PATHS:,} more; --json lists them all")


def _show_signals(summary: Summary) -> None:
    for sign, signal in summary.signals.items():
        trend = f"{signal.earlier:.1%} of the earlier half, {signal.later:.1%} of the later"
        warning = ", RISING" if signal.rising else ""
        show(f"\n{sign} replies: {signal.replies:,} ({trend}){warning}")
        show(fill(f"If they rise: {signal.meaning}", 100, initial_indent="  ", subsequent_indent="  "))


def _counts(counter: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counter.most_common())
