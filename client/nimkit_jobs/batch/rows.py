"""The rows of an input: JSON Lines, a table, Parquet, one prompt a line, or a folder of documents."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from unicodedata import normalize

from nimkit.errors import PromptError, UsageError
from nimkit.schema.numbers import write_exactly
from nimkit.types.messages import Prompt, as_messages, with_text
from nimkit_jobs.batch.folder import files_in, parquet_parts
from nimkit_jobs.batch.header import Columns, folded, has_header, header_of_text, table_header, top_lines
from nimkit_jobs.batch.table import TABLE_SUFFIXES, Table
from nimkit_jobs.batch.template import Placeholders, Template
from nimkit_jobs.documents import DocumentReader, Unreadable
from nimkit_jobs.files import json_objects
from nimkit_jobs.parquet_file import ParquetFiles
from nimkit_jobs.text_file import TextFile

Record: TypeAlias = Mapping[str, Any]
"""A row's values, by folded names."""

EVERY_COLUMN = "*"

_EXACT_FLOATS = 2**53


class Row(NamedTuple):
    id: str | int
    line: int
    prompt: Prompt
    """Empty if the row has no text, which fails that row alone."""
    fault: str | None = None
    """Why its text cannot be read, which does the same."""
    input_json: str | None = None
    """An object of the columns that are kept."""


class _Records(NamedTuple):
    numbered: Iterable[tuple[int, Record]]
    names: Iterable[str]
    """Of the columns, as they are written. For JSON, this reads the whole file."""


def with_system(prompt: Prompt, system: str | None) -> Prompt:
    """The hashes in output files are made from these very messages, so their form must not change."""
    if not system or not prompt:
        return prompt
    messages = as_messages(prompt)
    if messages[0]["role"] in ("system", "developer"):
        return [with_text(messages[0], system, before=True), *messages[1:]]
    return [{"role": "system", "content": system}, *messages]


@dataclass
class Source:
    """An input file, and how its columns or keys make a prompt."""

    path: Path
    prompt_column: str | None = None
    id_column: str | None = None
    template: str | None = None
    system: str | None = None
    encoding: str | None = None
    multiline: bool = False
    keep: Sequence[str] = ()
    """The columns that go into the output."""
    is_extraction: bool = False
    """The column is then `text` by default, and must hold text."""
    to_parquet: bool = False
    own_files: Collection[Path] = ()
    """Those of the run, which are no rows even if they lie in the folder."""
    notes: list[str] = field(default_factory=list, init=False)
    """What the user should know of how the file was read."""
    unit: str = field(default="line", init=False)
    """What `Row.line` counts."""
    kept_names: list[str] = field(default_factory=list, init=False)
    kept_as_arrow: ParquetFiles | None = field(default=None, init=False)
    """Where the kept columns can be copied from, if they are not in the rows."""

    def __post_init__(self) -> None:
        if self.template is not None and self.prompt_column:
            raise UsageError(f"give --template or {self._columns(None).flag}, not both.")

    def __iter__(self) -> Iterator[Row]:
        template = None if self.template is None else Template(self.template)
        self.notes = []
        records = self._records(self._columns(template))
        if records is None:
            return
        needs_names = self.keep or (template and template.optional)
        names = list(dict.fromkeys(records.names)) if needs_names else []
        self.kept_names = self._kept_among(names)
        placeholders = template.placeholders(set(map(folded, names))) if template else None
        for position, (line, record) in enumerate(records.numbered, 1):
            try:
                yield self._row(record, line, position, placeholders)
            except PromptError as error:
                raise UsageError(f"{self.path}, {self.unit} {line}: {error}") from None

    def _row(self, record: Record, line: int, position: int, placeholders: Placeholders | None) -> Row:
        id = self._id(record, position)
        input_json = None
        if self.kept_names and not self.kept_as_arrow:
            input_json = write_exactly({name: _as_json(record.get(folded(name))) for name in self.kept_names})
        try:
            prompt = _filled(placeholders, record) if placeholders else self._prompt(record)
        except Unreadable as fault:
            subject = id if self.unit == "file" else f"row {line}"
            return Row(id, line, "", f"{subject} {fault}", input_json)
        return Row(id, line, with_system(prompt, self.system), None, input_json)

    @property
    def _default_column(self) -> str:
        return "text" if self.is_extraction else "prompt"

    def _columns(self, template: Template | None) -> Columns:
        ids = [folded(self.id_column)] if self.id_column else []
        default = self._default_column
        if template:
            return Columns([*template.required, *ids], template.optional, default=default)
        required = [folded(self.prompt_column or default), *ids]
        return Columns(required, named_by_user=bool(self.prompt_column), default=default)

    def _kept_among(self, names: Sequence[str]) -> list[str]:
        """As the input spells them. The id is in every output anyway."""
        written = {folded(name): name for name in reversed(names)}
        wanted = list(map(folded, names if EVERY_COLUMN in self.keep else self.keep))
        for name in wanted:
            if name not in written:
                present = ", ".join(map(repr, names))[:200]
                raise UsageError(f"{self.path} has no column {name!r}, only {present}. Give --keep-column for each.")
        if "id" in wanted and folded(self.id_column or "id") != "id":
            raise UsageError("the column `id` cannot be kept beside --id-column. Name the columns to keep.")
        return [written[name] for name in dict.fromkeys(wanted) if name != "id"]

    def _records(self, columns: Columns) -> _Records | None:
        """None for an empty file."""
        files = files_in(Path(self.path), self.own_files)
        if files is None:
            file = TextFile(self.path, self.encoding)
            self.notes += filter(None, [file.encoding_note])
            return self._text_records(file, columns) if file.first_line() else None
        if parts := parquet_parts(files.values()):
            return self._parquet_records(ParquetFiles(parts), columns)
        self.unit = "file"
        return _Records(self._documents(files), ["id", "text"])

    def _documents(self, files: Mapping[str, Path]) -> Iterator[tuple[int, Record]]:
        reader = DocumentReader(self.encoding)
        for number, (name, path) in enumerate(files.items(), 1):
            text: str | Unreadable
            try:
                text = reader.read(path)
            except Unreadable as fault:
                text = fault
            yield number, {"id": name, "text": text, "prompt": text}
        self.notes += reader.notes()

    def _parquet_records(self, files: ParquetFiles, columns: Columns) -> _Records:
        self.unit = "row"
        kept = self._kept_among(files.names)
        if kept and self.to_parquet:
            self.kept_as_arrow = files
        used = {*columns.required, *columns.optional, "id", "prompt", "messages", *map(folded, kept)}
        names = [name for name in files.names if folded(name) in used]
        keys = list(map(folded, names))
        if len(set(keys)) < len(keys):
            raise UsageError(f"{self.path} has two columns named {max(keys, key=keys.count)!r}. Rename one of them.")
        has_prompt = columns.only_prompt and not {"prompt", "messages"}.isdisjoint(keys)
        if not (has_prompt or columns.fit(keys)):
            raise UsageError(
                f"{self.path} has no column {' and '.join(map(repr, columns.required or columns.optional))}, only "
                f"{', '.join(map(repr, files.names)):.200}. Name one with {columns.flag} or --template."
            )
        if self.kept_as_arrow:
            names = [name for name in names if folded(name) in {*columns.known_in(keys), "prompt", "messages"}]
            keys = list(map(folded, names))
        records = (dict(zip(keys, values, strict=True)) for values in files.rows(names))
        return _Records(enumerate(records, 1), files.names)

    def _text_records(self, file: TextFile, columns: Columns) -> _Records:
        is_table = file.suffix in TABLE_SUFFIXES
        if not is_table and _is_json(file, columns):
            names = (name for _, row in json_objects(file, columns.default) for name in row)
            return _Records(_json_records(file, columns, self.keep), names)
        top = top_lines(file)
        if is_table or not columns.only_prompt:
            if not top:
                raise UsageError(f"{self.path} holds no prompts. Check the file.")
            as_for_generate = Columns(["prompt"])
            if columns.only_prompt and not has_header(top, columns) and has_header(top, as_for_generate):
                columns = as_for_generate
            header = table_header(file.name, top, columns)
        elif top and (found := header_of_text(file.name, top, columns)):
            header = found
        else:
            if self.is_extraction:
                self.notes.append(f"Each line of {file.name} was a row. To make each file one, give its folder.")
            lines = ((line, {columns.default: text}) for line, text in file.filled_lines())
            return _Records(lines, [columns.default])
        if header.stands_for_prompt or header.line > top[0][0] or not is_table:
            self.notes.append(f"Line {header.line} of {file.name}, {header.text[:100]!r}, was read as its header.")
        table = Table(file, header, columns, multiline=self.multiline)
        table.refuse_repeated(map(folded, self._kept_among(list(table.written_names.values()))))
        return _Records(self._noting_long_rows(table), table.written_names.values())

    def _noting_long_rows(self, table: Table) -> Iterator[tuple[int, Record]]:
        yield from table
        if table.first_long_row and not self.multiline:
            self.notes.append(
                f"Rows with a quoted text over several lines: {table.long_rows:,}, "
                f"the first at line {table.first_long_row.line}."
            )

    def _id(self, record: Record, position: int) -> str | int:
        value = _field(record, self.id_column) if self.id_column else record.get("id")
        if value is None:
            return position
        if isinstance(value, str):
            return value.strip() or position
        if type(value) is int:
            return value
        if type(value) is float and value.is_integer() and abs(value) < _EXACT_FLOATS:
            return int(value)
        if type(value) is Decimal and value == int(value):
            return int(value)
        raise PromptError(f"the id must be text or a whole number, not {json.dumps(value, default=str)[:60]}.")

    def _prompt(self, record: Record) -> Prompt:
        if self.is_extraction:
            return self._source_text(record)
        if not self.prompt_column and isinstance(record.get("messages"), list):
            if record.get("prompt"):
                raise PromptError("the row has both a prompt and messages. Choose one with --prompt-column.")
            return as_messages(record["messages"])
        value = _field(record, self.prompt_column or "prompt")
        if isinstance(value, str | bytes | Unreadable | None):
            return _text(value)
        return as_messages(value)

    def _source_text(self, record: Record) -> str:
        default = "prompt" if "prompt" in record and "text" not in record else "text"
        value = _field(record, self.prompt_column or default)
        if isinstance(value, list | dict):
            raise PromptError("extract needs a text, not a list or an object. Use --template, or nimkit generate.")
        if isinstance(value, str):
            return normalize("NFC", value).rstrip()  # trimming its start would shift every place in it
        return _text(value)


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


def _filled(placeholders: Placeholders, record: Record) -> str:
    values = {name: _text(_field(record, name)) for name in placeholders.names}
    if not any(values.values()):
        return ""
    return placeholders.fill(values)


def _field(record: Record, name: str) -> Any:
    try:
        return record[folded(name)]
    except KeyError:
        present = ", ".join(map(repr, record))[:200] or "nothing"
        raise PromptError(f"the row has no {name!r}, only {present}. Add it, or name another column.") from None


def _text(value: Any) -> str:
    """The same text, and so the same hash, whichever program saved the file."""
    if value is None:
        return ""
    if isinstance(value, Unreadable):
        raise value
    if isinstance(value, bytes):
        raise Unreadable("holds binary data, and no text. Convert it to text.")
    if isinstance(value, Decimal):
        return str(value)
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return normalize("NFC", value).strip()


def _as_json(value: Any) -> Any:
    """A value that is kept, as JSON data."""
    if isinstance(value, dict):
        return {key: _as_json(held) for key, held in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return None if isinstance(value, Unreadable) else value
