"""The records of an input: JSON Lines, a table, Parquet, one prompt a line, or a folder of documents."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from nimkit.errors import UsageError
from nimkit_jobs.batch.folder import files_in, parquet_parts
from nimkit_jobs.batch.header import Columns, folded, has_header, header_of_text, table_header, top_lines
from nimkit_jobs.batch.table import TABLE_SUFFIXES, Table
from nimkit_jobs.documents import DocumentReader, Unreadable
from nimkit_jobs.files import json_objects
from nimkit_jobs.parquet_file import ParquetFiles
from nimkit_jobs.text_file import TextFile

Record: TypeAlias = Mapping[str, Any]
"""A row's values, by folded names."""

EVERY_COLUMN = "*"


class Records(NamedTuple):
    numbered: Iterable[tuple[int, Record]]
    names: Iterable[str]
    """Of the columns, as they are written. For JSON, this reads the whole file."""
    unit: str = "line"
    """What the numbers count."""
    kept_as_arrow: ParquetFiles | None = None
    """Where the kept columns can be copied from, if they are not in the records."""


class RecordReader:
    """`columns` make the prompt, and `keep` names those that go into the output."""

    def __init__(
        self, path: Path, columns: Columns, keep: Sequence[str], encoding: str | None, *, multiline: bool
    ) -> None:
        self._path = path
        self._columns = columns
        self._keep = keep
        self._encoding = encoding
        self._multiline = multiline
        self.notes: list[str] = []

    def open(self, leave_out: Collection[Path], *, copies_arrow: bool) -> Records | None:
        """None for an empty file."""
        files = files_in(self._path, leave_out)
        if files is None:
            file = TextFile(self._path, self._encoding)
            self.notes += filter(None, [file.encoding_note])
            return self._text_records(file) if file.first_line() else None
        if parts := parquet_parts(files.values()):
            return self._parquet_records(ParquetFiles(parts), copies_arrow=copies_arrow)
        return Records(self._documents(files), ["id", "text"], "file")

    def wanted(self, names: Sequence[str]) -> list[str]:
        """The folded names of the columns to keep, in a file that has `names`."""
        return list(dict.fromkeys(map(folded, names if EVERY_COLUMN in self._keep else self._keep)))

    def kept_among(self, names: Sequence[str]) -> list[str]:
        """As the input spells them, and without the id, which is in every output anyway."""
        written = {folded(name): name for name in reversed(names)}
        wanted = self.wanted(names)
        for name in wanted:
            if name not in written:
                present = ", ".join(map(repr, names))[:200]
                raise UsageError(f"{self._path} has no column {name!r}, only {present}. Give --keep-column for each.")
        return [written[name] for name in wanted if name != "id"]

    def _documents(self, files: Mapping[str, Path]) -> Iterator[tuple[int, Record]]:
        reader = DocumentReader(self._encoding)
        for number, (name, path) in enumerate(files.items(), 1):
            text: str | Unreadable
            try:
                text = reader.read(path)
            except Unreadable as fault:
                text = fault
            yield number, {"id": name, "text": text, "prompt": text}
        self.notes += reader.notes()

    def _parquet_records(self, files: ParquetFiles, *, copies_arrow: bool) -> Records:
        """Only the columns that are needed are read."""
        columns = self._columns
        present = list(map(folded, files.names))
        has_prompt = columns.only_prompt and not {"prompt", "messages"}.isdisjoint(present)
        if not (has_prompt or columns.fit(present)):
            raise UsageError(
                f"{self._path} has no column {' and '.join(map(repr, columns.required or columns.optional))}, only "
                f"{', '.join(map(repr, files.names)):.200}. Name one with {columns.flag} or --template."
            )
        for_prompt = {*columns.required, *columns.optional, "id", "prompt", "messages"}
        kept = set(map(folded, self.kept_among(files.names)))
        for key in sorted(for_prompt | kept):
            if present.count(key) > 1:
                raise UsageError(f"{self._path} has two columns named {key!r}. Rename one of them.")
        needed = for_prompt if copies_arrow else for_prompt | kept
        names = [name for name in files.names if folded(name) in needed]
        keys = list(map(folded, names))
        records = (dict(zip(keys, values, strict=True)) for values in files.rows(names))
        return Records(enumerate(records, 1), files.names, "row", files if copies_arrow and kept else None)

    def _text_records(self, file: TextFile) -> Records:
        columns = self._columns
        is_table = file.suffix in TABLE_SUFFIXES
        if not is_table and _is_json(file, columns):
            names = (name for _, row in json_objects(file, columns.default) for name in row)
            return Records(_json_records(file, columns, self._keep), names)
        top = top_lines(file)
        if is_table or not columns.only_prompt:
            if not top:
                raise UsageError(f"{self._path} holds no prompts. Check the file.")
            as_for_generate = Columns(["prompt"])
            if columns.only_prompt and not has_header(top, columns) and has_header(top, as_for_generate):
                columns = as_for_generate
            header = table_header(file.name, top, columns)
        elif top and (found := header_of_text(file.name, top, columns)):
            header = found
        else:
            if columns.default == "text":
                self.notes.append(f"Each line of {file.name} was a row. To make each file one, give its folder.")
            lines = ((line, {columns.default: text}) for line, text in file.filled_lines())
            return Records(lines, [columns.default])
        if header.stands_for_prompt or header.line > top[0][0] or not is_table:
            self.notes.append(f"Line {header.line} of {file.name}, {header.text[:100]!r}, was read as its header.")
        table = Table(file, header, columns, multiline=self._multiline)
        table.refuse_repeated(map(folded, self.kept_among(list(table.written_names.values()))))
        return Records(self._noting_long_rows(table), table.written_names.values())

    def _noting_long_rows(self, table: Table) -> Iterator[tuple[int, Record]]:
        yield from table
        if table.first_long_row and not self._multiline:
            self.notes.append(
                f"Rows with a quoted text over several lines: {table.long_rows:,}, "
                f"the first at line {table.first_long_row.line}."
            )


def _is_json(file: TextFile, columns: Columns) -> bool:
    """By its name, or by a first line that is an object with a key that is looked for."""
    if file.suffix in (".jsonl", ".ndjson", ".json"):
        return True
    try:
        row = json.loads(file.first_line())
    except (ValueError, RecursionError):
        return False
    keys = {*columns.required, *columns.optional, "messages"}
    if columns.only_prompt:
        keys.add("prompt")
    return isinstance(row, dict) and any(folded(key) in keys for key in row)


def _json_records(file: TextFile, columns: Columns, keep: Sequence[str]) -> Iterator[tuple[int, Record]]:
    used = {*columns.required, *columns.optional, "id", "messages", *map(folded, keep)}
    for line, row in json_objects(file, text_key=columns.default):
        record: dict[str, Any] = {}
        for key, value in row.items():
            name = folded(key)
            if name in record and (name in used or EVERY_COLUMN in used):
                raise UsageError(f"{file.name}, line {line}, has two keys named {name!r}. Rename one of them.")
            record[name] = value
        yield line, record
