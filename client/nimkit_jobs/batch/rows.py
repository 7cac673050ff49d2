"""The rows of an input file: JSON Lines, a table, or one prompt a line."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from unicodedata import normalize

from nimkit.errors import PromptError, UsageError
from nimkit.types.messages import Prompt, as_messages, with_text
from nimkit_jobs.batch.header import Columns, folded, header_of_text, table_header, top_lines
from nimkit_jobs.batch.table import Table
from nimkit_jobs.batch.template import Placeholders, Template
from nimkit_jobs.files import json_objects
from nimkit_jobs.text_file import TextFile

Record: TypeAlias = Mapping[str, Any]
"""A row's values, by folded names."""

_EXACT_FLOATS = 2**53


class Row(NamedTuple):
    id: str | int
    line: int
    prompt: Prompt
    """Empty if the row has no text, which fails that row alone."""


class _Records(NamedTuple):
    numbered: Iterable[tuple[int, Record]]
    names: Iterable[str]
    """Of the columns. For JSON, this reads the whole file."""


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
    notes: list[str] = field(default_factory=list, init=False)
    """What the user should know of how the file was read."""

    def __post_init__(self) -> None:
        if self.template is not None and self.prompt_column:
            raise UsageError("give --template or --prompt-column, not both.")

    def __iter__(self) -> Iterator[Row]:
        template = None if self.template is None else Template(self.template)
        file = TextFile(self.path, self.encoding)
        self.notes = [file.encoding_note] if file.encoding_note else []
        if not file.first_line():
            return
        records = self._records(file, self._columns(template))
        placeholders = None
        if template:
            placeholders = template.placeholders(set(records.names) if template.optional else ())
        for position, (line, record) in enumerate(records.numbered, 1):
            try:
                prompt = _filled(placeholders, record) if placeholders else self._prompt(record)
                yield Row(self._id(record, position), line, with_system(prompt, self.system))
            except PromptError as error:
                raise UsageError(f"{self.path}, line {line}: {error}") from None

    def _columns(self, template: Template | None) -> Columns:
        ids = [folded(self.id_column)] if self.id_column else []
        if template:
            return Columns([*template.required, *ids], template.optional)
        return Columns([folded(self.prompt_column or "prompt"), *ids], named_by_user=bool(self.prompt_column))

    def _records(self, file: TextFile, columns: Columns) -> _Records:
        is_table = file.suffix in (".csv", ".tsv")
        if not is_table and _is_json(file, columns):
            names = (name for _, record in _json_records(file, columns) for name in record)
            return _Records(_json_records(file, columns), names)
        top = top_lines(file)
        if is_table or not columns.only_prompt:
            if not top:
                raise UsageError(f"{self.path} holds no prompts. Check the file.")
            header = table_header(file.name, top, columns)
        elif top and (found := header_of_text(file.name, top, columns)):
            header = found
        else:
            return _Records(((line, {"prompt": text}) for line, text in file.filled_lines()), ["prompt"])
        if header.stands_for_prompt or header.line > top[0][0] or not is_table:
            self.notes.append(f"Line {header.line} of {file.name}, {header.text[:100]!r}, was read as its header.")
        table = Table(file, header, columns, multiline=self.multiline)
        return _Records(self._noting_long_rows(table), table.names)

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
        raise PromptError(f"the id must be text or a whole number, not {json.dumps(value)[:60]}.")

    def _prompt(self, record: Record) -> Prompt:
        if not self.prompt_column and isinstance(record.get("messages"), list):
            if record.get("prompt"):
                raise PromptError("the row has both a prompt and messages. Choose one with --prompt-column.")
            return as_messages(record["messages"])
        value = _field(record, self.prompt_column or "prompt")
        if isinstance(value, str | None):
            return _text(value)
        return as_messages(value)


def _is_json(file: TextFile, columns: Columns) -> bool:
    """By its name, or by a first line that is an object with a key that is looked for."""
    if file.suffix in (".jsonl", ".ndjson", ".json"):
        return True
    try:
        row = json.loads(file.first_line())
    except (ValueError, RecursionError):
        return False
    keys = {*columns.required, *columns.optional, "messages"}
    return isinstance(row, dict) and any(folded(key) in keys for key in row)


def _json_records(file: TextFile, columns: Columns) -> Iterator[tuple[int, Record]]:
    used = {*columns.required, *columns.optional, "id", "messages"}
    for line, row in json_objects(file, text_key="prompt"):
        record: dict[str, Any] = {}
        for key, value in row.items():
            name = folded(key)
            if name in record and name in used:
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
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False)
    return normalize("NFC", value).strip()
