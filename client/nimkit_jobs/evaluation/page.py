"""report.html, and the wording that it shares with the terminal."""

from __future__ import annotations

from nimkit_jobs.evaluation.dataset import Dataset
from nimkit_jobs.evaluation.summary import Interval, Summary
from nimkit_jobs.pages import render, shorten

_MOST_ROWS = 200
_LONGEST_TEXT = 4000


def page(summary: Summary, dataset: Dataset) -> str:
    faulty = [row for row in summary.rows if not row.wholly_right]
    worst = sorted(faulty, key=lambda row: -len(row.mistakes))[:_MOST_ROWS]
    rows = {row.id: row for row in dataset.rows}
    context = {
        "run": summary,
        "faulty": len(faulty),
        "worst": [(row, shorten(rows[row.id].text, _LONGEST_TEXT)) for row in worst],
        "figure": figure,
        "interval": interval,
        "dropping_sentence": dropping_sentence,
        "unanswered_sentence": unanswered_sentence,
    }
    return render("nimkit_jobs.evaluation", "report.html", context)


def figure(value: float | None, decimals: int = 3) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.{decimals}f}"


def interval(bounds: Interval | None) -> str:
    if bounds is None:
        return "n/a"
    low, high = bounds
    return f"{low:.2f} to {high:.2f}"


def dropping_sentence(summary: Summary) -> str:
    return f"Values dropped as unstated: {summary.saved:,} wrong (saved) and {summary.cost:,} right (cost)."


def unanswered_sentence(summary: Summary) -> str:
    cause = next(row.error for row in summary.rows if row.unanswered)
    return (
        f"The server did not answer {summary.unanswered:,} of {summary.records:,} rows. They count as missed, "
        f"so the figures are too low. The first: {cause}"
    )
