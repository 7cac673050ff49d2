"""The rows of an input file: JSON Lines, a table, or one prompt a line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from nimkit.errors import PromptError, UsageError
from nimkit.types.messages import Prompt, as_messages, with_text
from nimkit_jobs.batch.table import folded, header_in, read_table
from nimkit_jobs.files import read_json_lines, read_lines

_PLACEHOLDER = re.compile(r"\{(\{)? *(\w[\w ./#()-]*)\}(?(1)\})")  # {name} or {{name}}; JSON in a template is neither


class Row(NamedTuple):
    id: str | int
    line: int
    prompt: Prompt
    """Empty if the row has no text, which fails that row alone."""


def with_system(prompt: Prompt, system: str | None) -> Prompt:
    if not system or not prompt:
        return prompt
    messages = as_messages(prompt)
    if messages[0]["role"] in ("system", "developer"):
        return [with_text(messages[0], system, before=True), *messages[1:]]
    return [{"role": "system", "content": system}, *messages]


@dataclass(frozen=True)
class Source:
    """An input file, and how its columns or keys make a prompt."""

    path: Path
    prompt_column: str | None = None
    id_column: str | None = None
    template: str | None = None
    system: str | None = None

    def __post_init__(self) -> None:
        if self.template is not None and self.prompt_column:
            raise UsageError("give --template or --prompt-column, not both.")
        if not self._columns:
            raise UsageError("the template names no column, so every prompt would be the same. Write one as {name}.")
        if not self.path.is_file():
            raise UsageError(f"{self.path} is not a file. Give --input a saved file, which a rerun can read again.")

    def __iter__(self) -> Iterator[Row]:
        for position, (line, record) in enumerate(self._records(), 1):
            try:
                yield Row(self._id(record, position), line, with_system(self._prompt(record), self.system))
            except PromptError as error:
                raise UsageError(f"{self.path}, line {line}: {error}") from None

    @cached_property
    def _columns(self) -> list[str]:
        if self.template is None:
            return [folded(self.prompt_column or "prompt")]
        return list(dict.fromkeys(folded(found[2]) for found in _PLACEHOLDER.finditer(self.template)))

    def _records(self) -> Iterator[tuple[int, Mapping[str, Any]]]:
        suffix = self.path.suffix.lower()
        wanted = [*self._columns, *([folded(self.id_column)] if self.id_column else [])]
        if suffix in (".csv", ".tsv"):
            return read_table(self.path, wanted)
        line, first = next(read_lines(self.path), (0, ""))
        if suffix in (".jsonl", ".ndjson", ".json") or _is_object_with(first, [*wanted, "messages"]):
            rows = read_json_lines(self.path, text_key="prompt")
            return ((line, {folded(key): value for key, value in row.items()}) for line, row in rows)
        if wanted != ["prompt"] or header_in(line, first, wanted):
            return read_table(self.path, wanted)
        return ((line, {"prompt": text}) for line, text in read_lines(self.path))

    def _id(self, record: Mapping[str, Any], position: int) -> str | int:
        value = _field(record, self.id_column) if self.id_column else record.get("id")
        if isinstance(value, str | None):
            return (value or "").strip() or position
        if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
            return int(value)
        raise PromptError(f"the id must be text or a whole number, not {json.dumps(value)[:60]}.")

    def _prompt(self, record: Mapping[str, Any]) -> Prompt:
        if self.template is not None:
            texts = {column: _text(_field(record, column)) for column in self._columns}
            return _PLACEHOLDER.sub(lambda found: texts[folded(found[2])], self.template) if any(texts.values()) else ""
        if not self.prompt_column and isinstance(record.get("messages"), list):
            if record.get("prompt"):
                raise PromptError("the row has both a prompt and messages. Choose one with --prompt-column.")
            return as_messages(record["messages"])
        value = _field(record, self._columns[0])
        return _text(value) if isinstance(value, str | None) else as_messages(value)


def _field(record: Mapping[str, Any], name: str) -> Any:
    try:
        return record[folded(name)]
    except KeyError:
        present = ", ".join(map(repr, record))[:200] or "nothing"
        raise PromptError(f"the row has no {name!r}, only {present}. Add it, or name another column.") from None


def _text(value: Any) -> str:
    """The same text, and so the same hash, whichever program saved the file."""
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return normalize("NFC", text).strip()


def _is_object_with(text: str, keys: list[str]) -> bool:
    try:
        row = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return isinstance(row, dict) and any(folded(key) in keys for key in row)
