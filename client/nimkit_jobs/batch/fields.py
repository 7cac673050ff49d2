"""In how many rows each field of an extraction was filled, absent or dropped."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nimkit.schema.problems import path_step
from nimkit_jobs.tables.layout import Entry
from nimkit_jobs.tables.types import ColumnType, ListOf, Struct

_INDEX = re.compile(r"\[\d+\]")


@dataclass(slots=True)
class FieldCount:
    """Each row that has a value counts once."""

    filled: int = 0
    absent: int = 0
    dropped: int = 0
    emptied: int = 0
    """Those of `dropped` in which nothing of the field is left, as something may be of a list."""

    @property
    def is_mostly_dropped(self) -> bool:
        return self.emptied > (self.filled + self.dropped) / 2


class FieldCounts:
    def __init__(self, root: ColumnType) -> None:
        self._root = root
        self.by_path = {path: FieldCount() for path, _ in _leaves(root, None, "$")}
        """The items of a list share one path, such as `$.lines[].price`."""
        self.ambiguous = 0
        """Values whose text can be read in two ways."""

    def add(self, entry: Entry) -> None:
        if "value" not in entry:
            return
        self.ambiguous += len(entry.get("ambiguous", ()))
        filled = {path for path, value in _leaves(self._root, entry["value"], "$") if value not in (None, [], {})}
        dropped = {self._field_of(path) for path in entry.get("dropped", ())}
        for path, count in self.by_path.items():
            if path in dropped:
                count.dropped += 1
                if path not in filled:
                    count.emptied += 1
            elif path in filled:
                count.filled += 1
            else:
                count.absent += 1

    def _field_of(self, path: str) -> str | None:
        """A map, or a recursive type, is one field with all that it holds."""
        place = _INDEX.sub("[]", path)
        return next((field for field in self.by_path if f"{place}.".startswith((f"{field}.", f"{field}["))), None)


def _leaves(column_type: ColumnType, value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(column_type, Struct):
        record = value if isinstance(value, dict) else {}
        for name, field in column_type.fields.items():
            yield from _leaves(field, record.get(name), path + path_step(name))
    elif isinstance(column_type, ListOf):
        for item in value if isinstance(value, list) and value else [None]:
            yield from _leaves(column_type.item, item, f"{path}[]")
    else:
        yield path, value
