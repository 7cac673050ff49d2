"""The rows of a table, as spreadsheets save it and people type it."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from nimkit.errors import UsageError
from nimkit_jobs.batch.header import NO_SEPARATOR, Columns, Header, folded
from nimkit_jobs.text_file import TextFile

TABLE_SUFFIXES = (".csv", ".tsv")

_LONGEST_CELL = 2**26
_FENCE = "```"
_INCHES = re.compile(r'\d"$')
_THOUSANDS = re.compile(r"[ $€£]\d{1,3}(,\d{3})+\b")
_QUOTING = 'Close each quoted text, and write a quote inside one twice: "a ""b"" c".'


class _Record(NamedTuple):
    line: int
    """Where it starts."""
    cells: list[str]
    lines: list[str]
    """As the file has it."""


class Table:
    def __init__(self, file: TextFile, header: Header, columns: Columns, *, multiline: bool) -> None:
        """With `multiline`, a quoted cell is trusted even if its lines look like rows."""
        csv.field_size_limit(_LONGEST_CELL)
        self._file = file
        self._header = header
        self._multiline = multiline
        self.long_rows = 0
        """How many have gone over several lines so far."""
        self.first_long_row: _Record | None = None
        written = list(columns.required)
        if not header.stands_for_prompt:
            # Read again as a record, since a quoted name may go on over several lines.
            written = next(self._records()).cells
        self.names = list(map(folded, written))
        self.written_names = {folded(name): name.strip() for name in written if name.strip()}
        self._width = max(place for place, name in enumerate(self.names, 1) if name)
        self.refuse_repeated(columns.known_in(self.names))

    def refuse_repeated(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            if self.names.count(name) > 1:
                raise UsageError(f"{self._file.name} has two columns named {name!r}. Rename one of them.")

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row by its columns' folded names, with the line on which it starts."""
        is_fenced = self._file.first_line().startswith(_FENCE)
        records = self._records()
        self._check_quotes(next(records))
        for record in records:
            text = "".join(record.cells).strip()
            if not text or (is_fenced and text == _FENCE):
                continue
            self._check_quotes(record)
            self._check_cells(record)
            yield record.line, dict(zip(self.names, record.cells, strict=False))
        self._check_only_long_row()

    def _records(self) -> Iterator[_Record]:
        """The header, and all below it."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for text in islice(self._file.lines(), self._header.line - 1, None):
                taken.append(text)
                yield text

        line = self._header.line
        try:
            for cells in csv.reader(lines(), delimiter=self._header.separator, skipinitialspace=True, strict=True):
                yield _Record(line, cells, taken.copy())
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            raise UsageError(f"{self._file.name}, line {line}, is not valid CSV ({error}). {_QUOTING}") from None

    def _check_cells(self, record: _Record) -> None:
        where = f"{self._file.name}, line {record.line},"
        if "".join(record.cells[self._width :]).strip():
            raise UsageError(
                f"{where} has more cells than the header. "
                f"Put double quotes around a text that holds {self._header.separator!r}."
            )
        repeats_header = self._width > 1 and all(
            folded(cell) == name for cell, name in zip(record.cells, self.names, strict=False)
        )
        if repeats_header and len(record.cells) >= self._width:
            raise UsageError(f"{where} repeats the header. Remove it.")

    def _check_quotes(self, record: _Record) -> None:
        """A stray quote, and another some rows below, make valid CSV in which those rows are one cell."""
        if len(record.lines) == 1:
            return
        self.long_rows += 1
        self.first_long_row = self.first_long_row or record
        if self._header.separator != NO_SEPARATOR and self._looks_like_rows(record):
            self._refuse_quote(record)

    def _check_only_long_row(self) -> None:
        """With one column, any line can be a row. But a file's only closing quote, after a digit, may mean inches."""
        record = self.first_long_row
        if record is None or self.long_rows > 1 or self._header.separator != NO_SEPARATOR:
            return
        if _INCHES.search(record.lines[-1]):
            self._refuse_quote(record)

    def _refuse_quote(self, record: _Record) -> None:
        if self._multiline:
            return
        last = record.line + len(record.lines) - 1
        raise UsageError(
            f"{self._file.name}, line {record.line}, opens a quote that ends on line {last}, and those lines may "
            f"as well be rows of their own. If they are one row, give --multiline. If not: {_QUOTING}"
        )

    def _looks_like_rows(self, record: _Record) -> bool:
        """Whether its first line, and most of the others, have the separators of a whole row."""
        first, *others = [line.strip(" \n") for line in record.lines if line.strip()]
        needed = max(len(record.cells) - 1, 1)
        if self._separators_in(first) < needed:
            return False
        whole_rows = [line for line in others if self._separators_in(line) >= needed]
        return len(whole_rows) > len(others) / 2

    def _separators_in(self, line: str) -> int:
        """Those that do not look like punctuation."""
        separator = self._header.separator
        if separator == "\t" or self._header.is_spaced:
            return line.count(separator)
        line = _THOUSANDS.sub("", line).replace(f"{separator} ", "")
        if separator not in line[:-1]:  # as in "Dear Ada,"
            return 0
        return line.count(separator)
