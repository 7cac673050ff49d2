"""The columns of a table of answers: those of the input, one for each field, and what went wrong."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from nimkit.errors import UsageError
from nimkit_jobs.tables.types import ColumnType, Double, Json, ListOf, MapOf, Struct, Text

Entry: TypeAlias = Mapping[str, Any]
"""An answer, as a line of the journal has it."""

VALUE = "value"
OTHER_FIELDS = "other_fields"

_OWN_TYPES = {
    OTHER_FIELDS: Json(),
    "error": Text(),
    "error_kind": Text(),
    "dropped": ListOf(Text()),
    "dropped_values": Json(),
    "confidence": MapOf(Double()),
}


@dataclass(slots=True)
class Column:
    name: str
    type: ColumnType
    wanted_name: str
    """It has another `name` if a field has this one."""


class Layout:
    """A field always has its own name. `findings` are the keys of an entry that get a column too."""

    def __init__(self, root: ColumnType, inputs: Mapping[str, ColumnType], findings: Sequence[str] = ()) -> None:
        self._is_record = isinstance(root, Struct)
        self._findings = findings
        fields = root.fields if isinstance(root, Struct) else {VALUE: root}
        self._fields = {name: Column(name, field, name) for name, field in fields.items()}
        # Spark and SQL take names that differ in case for one.
        self._taken = {name.casefold() for name in [*fields, *inputs]}
        self._others: list[Column] = []
        self._own = [self._own_column(name) for name in ("error", "error_kind", *findings)]
        if isinstance(root, Struct) and root.is_open:
            self._others = [self._own_column(OTHER_FIELDS)]
        field_names = {name.casefold() for name in fields}
        self.inputs = [Column(name, column_type, name) for name, column_type in inputs.items()]
        for column in self.inputs:
            if column.name.casefold() in field_names:
                column.name = self._free(column.name, "input_")

    @property
    def outputs(self) -> list[Column]:
        return [*self._fields.values(), *self._others, *self._own]

    @property
    def columns(self) -> list[Column]:
        return [*self.inputs, *self.outputs]

    def write_as_text(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self._fields:
                raise UsageError(f"as_text has {name!r}, and the fields are {', '.join(map(repr, self._fields))}.")
            self._fields[name].type = Text()

    def has_room_for(self, entry: Entry) -> bool:
        """Whether each key of the value has a column."""
        return bool(self._others) or self._other_fields(entry.get("value")) is None

    def values(self, entry: Entry) -> list[Any]:
        """JSON data, one for each of `outputs`."""
        value, error = entry.get("value"), entry.get("error", {})
        record = value if self._is_record else {VALUE: value}
        if not isinstance(record, dict):
            record = {}
        values = [record.get(name) for name in self._fields]
        if self._others:
            values.append(self._other_fields(value))
        return [*values, error.get("message"), error.get("kind"), *map(entry.get, self._findings)]

    def make_room(self, entry: Entry) -> None:
        if not self.has_room_for(entry):
            self._others = [self._own_column(OTHER_FIELDS)]

    def _other_fields(self, value: Any) -> Any:
        """A schema may allow keys that it does not name, and a validator may return anything."""
        if not self._is_record:
            return None
        if not isinstance(value, dict):
            return value
        return {key: held for key, held in value.items() if key not in self._fields} or None

    def _own_column(self, name: str) -> Column:
        return Column(self._free(name, "nimkit_"), _OWN_TYPES[name], name)

    def _free(self, name: str, prefix: str) -> str:
        while name.casefold() in self._taken:
            name = prefix + name
        self._taken.add(name.casefold())
        return name


def finding_columns(*, dropped_values: bool, confidence: bool) -> list[str]:
    """What a table shows of an extraction's findings."""
    wanted = {"dropped": True, "dropped_values": dropped_values, "confidence": confidence}
    return [name for name, is_wanted in wanted.items() if is_wanted]
