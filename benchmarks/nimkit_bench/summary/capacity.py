"""Which of a mode's loads an operator can run. Goodput alone cannot say.

Each round starts on an empty server, so the first requests of any overload meet the limits, and give it a goodput.
"""

from __future__ import annotations

from collections.abc import Sequence

from nimkit_bench.stats import Interval
from nimkit_bench.summary.cells import Figures

NEEDED_SHARE = 0.95


def best_load(cells: Sequence[Figures]) -> Figures | None:
    """The one with the most goodput, of those that keep to the limits."""
    held = [cell for cell in reached(cells) if _holds(cell, "share")]
    return max(held, key=lambda cell: cell["goodput_per_second"], default=None)


def goodput_bounds(cells: Sequence[Figures]) -> Interval:
    """A load that may have missed the limits by chance raises the upper bound, so chance makes no mode the faster."""
    best = best_load(cells)
    possible = [cell["goodput_interval"][1] for cell in reached(cells) if _holds(cell, "high")]
    low = best["goodput_interval"][0] if best else 0
    return low, max(possible, default=0)


def reached(cells: Sequence[Figures]) -> list[Figures]:
    """With fewer requests than slots, the server never saw the load that a cell is named for."""
    return [cell for cell in cells if cell["requests"] >= (cell["concurrency"] or 0)]


def _holds(cell: Figures, estimate: str) -> bool:
    return cell["within_limits"] is None or (cell["within_limits"][estimate] or 0) >= NEEDED_SHARE
