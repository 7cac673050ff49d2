"""The geometry of the page's charts. The template draws them."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

from nimkit_bench.summary.cells import Figures, sweeps
from nimkit_bench.wording import cell_name, mode, number, short_load

LEFT, RIGHT, TOP, BOTTOM = 64, 736, 16, 284


class Tick(NamedTuple):
    at: float
    label: str


class Point(NamedTuple):
    x: float
    y: float
    label: str
    title: str


class Series(NamedTuple):
    mode: str
    label: str
    points: list[Point]


class Chart(NamedTuple):
    workload: str
    across: list[Tick]
    up: list[Tick]
    series: list[Series]


class Axis:
    """From zero to a round number, in round steps."""

    def __init__(self, most: float, start: float, end: float) -> None:
        most = 1.04 * most or 1
        power = 10.0 ** floor(log10(most / 5))
        self._step = next(power * factor for factor in (1, 2, 5, 10) if most / (power * factor) <= 7)
        self._steps = ceil(most / self._step)
        self._start, self._length = start, end - start

    def place(self, value: float) -> float:
        return round(self._start + self._length * value / (self._step * self._steps), 1)

    def ticks(self) -> list[Tick]:
        return [Tick(self.place(step * self._step), number(step * self._step)) for step in range(self._steps + 1)]


def charts(cells: Sequence[Figures]) -> list[Chart]:
    return [_chart(sweep) for sweep in sweeps(cell for cell in cells if cell["latency_ms"]["p95"] is not None)]


def _chart(cells: Sequence[Figures]) -> Chart:
    across = Axis(max(cell["valid_per_second"] for cell in cells), LEFT, RIGHT)
    up = Axis(max(cell["latency_ms"]["p95"] for cell in cells), BOTTOM, TOP)
    series: dict[tuple[str, bool], Series] = {}
    for cell in cells:
        pace, latency = cell["valid_per_second"], cell["latency_ms"]["p95"]
        title = f"{cell_name(cell)}: {number(pace)} valid a second, p95 {number(latency)} ms"
        is_closed_loop = not cell["rate"]
        line = series.setdefault((cell["mode"], is_closed_loop), Series(cell["mode"], mode(cell), []))
        x, y = across.place(pace), up.place(latency)
        crowded = any(abs(x - p.x) < 16 and abs(y - p.y) < 12 for other in series.values() for p in other.points)
        label = "" if crowded else short_load(cell)
        line.points.append(Point(x, y, label, title))
    return Chart(cells[0]["workload"], across.ticks(), up.ticks(), list(series.values()))
