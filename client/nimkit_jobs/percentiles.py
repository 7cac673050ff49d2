"""The one definition of a percentile, for traces and benchmarks."""

from __future__ import annotations

from collections.abc import Sequence


def percentile(ordered: Sequence[float], rank: float) -> float:
    """Of sorted values, for a rank from 0 to 100. It interpolates between the nearest two, as NumPy does."""
    position, fraction = divmod(rank / 100 * (len(ordered) - 1), 1)
    lower = ordered[int(position)]
    if not fraction:
        return lower
    upper = ordered[int(position) + 1]
    return lower + fraction * (upper - lower)
