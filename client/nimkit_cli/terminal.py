"""Printing. Text from users, models and servers stays text: no markup, no control sequences."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str) -> str:
    """The text, with whatever a terminal would act on written as a JSON escape."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def show(text: str = "") -> None:
    """Data, on standard output."""
    print(plain(text), flush=True)


def note(text: str = "") -> None:
    """Anything but data, on standard error."""
    print(plain(text), file=sys.stderr, flush=True)


def fail(text: str) -> None:
    note(f"error: {text}")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in grid.columns:
        column.overflow = "fold"
    for row in rows:
        grid.add_row(*(plain(str(cell)) for cell in row))
    width = None if sys.stdout.isatty() else 200  # a pipe has no width to wrap at
    Console(markup=False, emoji=False, highlight=False, width=width).print(grid)


def progress() -> Progress:
    """A progress bar on standard error, hidden when that is no terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
