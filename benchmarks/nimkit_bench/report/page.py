"""`report.html`: one file, with no script and nothing to fetch."""

from __future__ import annotations

from nimkit_bench import wording
from nimkit_bench.records import OUTCOMES, VALID
from nimkit_bench.report import charts, tables
from nimkit_bench.summary.cells import Figures
from nimkit_jobs.pages import render


def page(summary: Figures) -> str:
    failures = [kind for kind in OUTCOMES if kind not in VALID]
    seen = [kind for kind in failures if any(kind in row["outcomes"] for row in summary["modes"])]
    context = {"run": summary, "kinds": seen, "tables": tables, "charts": charts, "say": wording}
    return render("nimkit_bench.report", "report.html", context)
