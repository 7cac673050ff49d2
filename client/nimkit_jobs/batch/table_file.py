"""An output file that is a table. Its journal does the resuming, and the table is written from it at the end."""

from __future__ import annotations

import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from nimkit.errors import UsageError
from nimkit_jobs.batch.lines import begins_like_a_line
from nimkit_jobs.batch.output import Output, check_place, replacing
from nimkit_jobs.batch.rows import Source
from nimkit_jobs.extras import pyarrow
from nimkit_jobs.parquet_file import PARQUET_SUFFIXES
from nimkit_jobs.tables.arrow import arrays_of, cells_of, fields_of, write_parquet
from nimkit_jobs.tables.csv_file import write_csv
from nimkit_jobs.tables.layout import Column, Entry, Layout
from nimkit_jobs.tables.types import ColumnType, Integer, Misfit, Unknown

Rows: TypeAlias = Iterable[tuple[list[Any], Entry]]
"""For each row, its id and the values that are kept of the input, and its answer."""

_ROWS_AT_ONCE = 1024


def is_parquet_name(out: Path) -> bool:
    return out.suffix.lower() in PARQUET_SUFFIXES


def is_table_name(out: Path) -> bool:
    return is_parquet_name(out) or out.suffix.lower() == ".csv"


def journal_of(out: Path) -> Path:
    """Where the answers are appended. JSON Lines are their own journal."""
    return out.with_name(f"{out.name}.journal") if is_table_name(out) else out


def check_table(out: Path) -> None:
    """A file with no journal beside it is somebody else's, unless it holds the lines of release 0.1.0."""
    if is_parquet_name(out):
        pyarrow("pyarrow.parquet")
    check_place(out)
    journal = journal_of(out)
    if _has_content(out) and not _has_content(journal) and not _holds_lines(out):
        raise UsageError(
            f"{out} exists and has no {journal.name} beside it, so it is left as it is. Name another --out."
        )


def prepare_journal(out: Path, journal: Output) -> None:
    """It becomes as private as the table, and takes over the JSON Lines that release 0.1.0 wrote under any name."""
    if not out.exists():
        return
    path = journal_of(out)
    path.chmod(path.stat().st_mode & (out.stat().st_mode | stat.S_IRWXU))
    if _holds_lines(out):
        with Output.locked(out) as old:
            offsets = [line.offset for line in old.stored()]
            journal.extend(map(old.line_at, offsets))
            old.replace([])


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _holds_lines(path: Path) -> bool:
    with path.open("rb") as file:
        return begins_like_a_line(file.read(100))


class TableWriter:
    """`rows` gives all the rows, each time that it is called."""

    def __init__(self, root: ColumnType, findings: Sequence[str], source: Source, rows: Callable[[], Rows]) -> None:
        self._source = source
        self._rows = rows
        self._layout = Layout(root, {"id": Integer(), **dict.fromkeys(source.kept_names, Unknown())}, findings)
        self._declared = {column.name: column.type for column in self._layout.outputs}

    def write(self, out: Path) -> None:
        """With the contract's types. If a value does not fit, all rows are surveyed, and the table is begun again."""
        self._make_room(islice(self._rows(), _ROWS_AT_ONCE), with_types=is_parquet_name(out))
        write = self._write_parquet if is_parquet_name(out) else self._write_csv
        while True:
            try:
                with replacing(out.resolve(), like=out if out.exists() else journal_of(out)) as file:
                    return write(file)
            except Misfit:
                self._make_room(self._rows(), with_types=is_parquet_name(out))

    def notes(self) -> Iterator[str]:
        for column in self._layout.columns:
            if column.name != column.wanted_name:
                yield f"The column {column.wanted_name!r} is named {column.name!r}, since another has that name."
        for column in self._layout.outputs:
            if column.type != self._declared.get(column.name, column.type):
                yield f"The column {column.name!r} has the type {column.type.arrow(pyarrow())}, to hold every value."

    def _columns(self) -> list[Column]:
        """Those whose values are in `rows`."""
        if self._source.kept_as_arrow:
            return [self._layout.inputs[0], *self._layout.outputs]
        return self._layout.columns

    def _make_room(self, rows: Rows, *, with_types: bool) -> None:
        for inputs, entry in rows:
            self._layout.make_room(entry)
            if with_types:
                for column, value in zip(self._columns(), [*inputs, *self._layout.values(entry)], strict=True):
                    column.type = column.type.holding(value)

    def _values(self) -> Iterator[list[Any]]:
        for inputs, entry in self._rows():
            if not self._layout.has_room_for(entry):
                raise Misfit
            yield [*inputs, *self._layout.values(entry)]

    def _write_csv(self, file: BinaryIO) -> None:
        write_csv(file, self._layout.columns, self._values())

    def _write_parquet(self, file: BinaryIO) -> None:
        columns = self._columns()
        rows = (cells_of(columns, values) for values in self._values())
        if parquet := self._source.kept_as_arrow:
            return self._write_with_input(file, parquet, rows)
        chunks = iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])
        return write_parquet(file, fields_of(columns), (arrays_of(columns, chunk) for chunk in chunks))

    def _write_with_input(self, file: BinaryIO, parquet: Any, rows: Iterator[list[Any]]) -> None:
        """From Parquet to Parquet, the kept columns are copied, and so keep their types."""
        columns = self._columns()

        def batches() -> Iterator[list[Any]]:
            for kept in parquet.batches(self._source.kept_names):
                ids, *outputs = arrays_of(columns, list(islice(rows, kept.num_rows)))
                yield [ids, *kept.columns, *outputs]

        id_field, *outputs = fields_of(columns)
        kept_fields = [parquet.schema.field(each.wanted_name).with_name(each.name) for each in self._layout.inputs[1:]]
        write_parquet(file, [id_field, *kept_fields, *outputs], batches())
