"""The rows of an input: for each its id, its prompt, and the columns that are kept."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from nimkit.errors import PromptError, UsageError
from nimkit.schema.numbers import write_exactly
from nimkit.types.messages import Prompt, as_messages, with_text
from nimkit_jobs.batch.formats import Record, RecordReader
from nimkit_jobs.batch.header import Columns, folded
from nimkit_jobs.batch.template import Placeholders, Template
from nimkit_jobs.documents import Unreadable
from nimkit_jobs.parquet_file import ParquetFiles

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
        reader = RecordReader(
            Path(self.path), self._columns(template), self.keep, self.encoding, multiline=self.multiline
        )
        self.notes = reader.notes
        records = reader.open(self.own_files, copies_arrow=self.to_parquet)
        if records is None:
            return
        self.unit, self.kept_as_arrow = records.unit, records.kept_as_arrow
        needs_names = self.keep or (template and template.optional)
        names = list(dict.fromkeys(records.names)) if needs_names else []
        self.kept_names = reader.kept_among(names)
        if self.id_column and folded(self.id_column) != "id" and "id" in reader.wanted(names):
            raise UsageError("the column `id` cannot be kept beside --id-column. Name the columns to keep.")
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

    def _columns(self, template: Template | None) -> Columns:
        ids = [folded(self.id_column)] if self.id_column else []
        default = "text" if self.is_extraction else "prompt"
        if template:
            return Columns([*template.required, *ids], template.optional, default=default)
        required = [folded(self.prompt_column or default), *ids]
        return Columns(required, named_by_user=bool(self.prompt_column), default=default)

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
