"""The CSV files."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from nimkit_bench.records import Record

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_cells(path: Path, cells: Sequence[dict[str, Any]]) -> None:
    rows = [dict(_flat(cell)) for cell in cells]
    header = list(dict.fromkeys(name for row in rows for name in row))
    _write(path, header, (map(row.get, header) for row in rows))


def write_requests(path: Path, records: Iterable[Record]) -> None:
    header = [field.name for field in fields(Record)]
    _write(path, header, map(attrgetter(*header), records))


def _flat(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _flat(part, f"{name}.{key}" if name else str(key))
    elif value is not None or name in ("concurrency", "rate"):
        yield name, value


def _write(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    # Excel needs the byte-order mark to read UTF-8. Quoted text stays whole where it splits at semicolons too.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        sheet = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        sheet.writerow(header)
        sheet.writerows([_as_text(value) if type(value) is str else value for value in row] for row in rows)


def _as_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS):
        return f"'{text}"
    return text
