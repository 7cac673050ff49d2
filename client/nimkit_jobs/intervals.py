"""The one interval of a proportion, for benchmarks and evaluations."""

from __future__ import annotations

from math import sqrt

Z = 1.96  # every interval is at 95%


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval for a proportion. With no trials, anything is possible."""
    if not trials:
        return 0.0, 1.0
    p = successes / trials
    k = Z * Z / trials
    centre = p + k / 2
    half = Z * sqrt(p * (1 - p) / trials + k / (4 * trials))
    # At the ends, rounding would miss 0 and 1.
    low = (centre - half) / (1 + k) if successes else 0.0
    high = (centre + half) / (1 + k) if successes < trials else 1.0
    return low, high
