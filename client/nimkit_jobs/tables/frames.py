"""Callables that add a contract's fields to a table as typed columns, for DataFrames, Ray Data and Spark."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

from nimkit import Client, NimkitError, Result, UsageError
from nimkit.engine import Settings
from nimkit.extraction.options import split_options
from nimkit.observe import kind_of
from nimkit.schema import contract_for
from nimkit.schema.numbers import read_exactly
from nimkit_jobs.answers import findings_of, safe_message, table_line
from nimkit_jobs.extras import pyarrow
from nimkit_jobs.tables.arrow import arrays_of, cells_of, fields_of
from nimkit_jobs.tables.contract import type_of
from nimkit_jobs.tables.layout import Entry, Layout, finding_columns
from nimkit_jobs.tables.types import Misfit, Text

_OF_THE_CLIENT = ("base_url", "api_key", "headers", "verdict_seconds", "trace", "trace_content")
_MISFIT = "misfit"


class GenerateColumns:
    """`client.generate` for each prompt in a column. It can be pickled, and opens its client where it is called."""

    _DEFAULT_COLUMN: ClassVar[str] = "prompt"

    def __init__(
        self,
        schema: Any,
        column: str | None = None,
        *,
        concurrency: int = 32,
        as_text: Collection[str] = (),
        **options: Any,
    ) -> None:
        """`options` are those of a client and of a call. The fields named in `as_text` become text columns."""
        self._schema = schema
        self._column = column or self._DEFAULT_COLUMN
        self._concurrency = concurrency
        self._as_text = [as_text] if isinstance(as_text, str) else list(as_text)
        self._client_options = {name: options.pop(name) for name in _OF_THE_CLIENT if name in options}
        self._options = options
        # A bad contract or option is an error here, and not on every worker.
        self._layout([])
        Settings().merged(self._common_options())

    def __call__(self, data: Any) -> Any:
        """A table or batch of Arrow, a DataFrame of pandas or Polars, or an iterator of them; and gives the same."""
        if isinstance(data, Iterator):
            return (self(batch) for batch in data)
        library = _library_of(data)
        if library == "pandas":
            return self._with_pandas(data)
        if library == "polars":
            return self._with_polars(data)
        pa = pyarrow()
        if isinstance(data, pa.Table | pa.RecordBatch):
            return self._with_arrow(data)
        if isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__"):
            return self._with_arrow(pa.table(data))
        raise UsageError(f"expected an Arrow table or a DataFrame of pandas or Polars, not {type(data).__name__}.")

    def arrow_schema(self, input: Any) -> Any:
        """The schema of what a call gives, for an input of this Arrow schema."""
        layout = self._layout(input.names)
        renamed = [field.with_name(column.name) for field, column in zip(input, layout.inputs, strict=True)]
        return pyarrow().schema([*renamed, *fields_of(layout.outputs)])

    def spark_schema(self, input: Any) -> Any:
        """The same for the schema of a Spark DataFrame, as `mapInArrow` wants it."""
        from pyspark.sql.pandas.types import from_arrow_schema
        from pyspark.sql.types import StructField, StructType

        layout = self._layout_for(input.names)
        renamed = [
            StructField(column.name, field.dataType, field.nullable, field.metadata)
            for field, column in zip(input, layout.inputs, strict=True)
        ]
        added = from_arrow_schema(pyarrow().schema(fields_of(layout.outputs)), prefer_timestamp_ntz=True)
        return StructType([*renamed, *added])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_client"}

    @cached_property
    def _client(self) -> Client:
        client = Client(**self._client_options)
        weakref.finalize(self, client.close)
        return client

    def _with_arrow(self, data: Any) -> Any:
        layout = self._layout_for(data.schema.names)
        added = self._added(layout, data.column(self._column).to_pylist())
        return type(data).from_arrays([*data.columns, *added], schema=self.arrow_schema(data.schema))

    def _with_pandas(self, frame: Any) -> Any:
        """The input's columns do not pass through Arrow, which has no type for some of them."""
        import pandas

        layout = self._layout_for(list(map(str, frame.columns)))
        column = frame[self._column]
        table = self._added_table(layout, column.astype(object).where(column.notna(), None).tolist())
        added = table.to_pandas(types_mapper=pandas.ArrowDtype)  # so that an integer beside a null stays one
        renamed = frame.rename(columns=_new_names(layout))
        return pandas.concat([renamed, added.set_axis(frame.index)], axis=1)

    def _with_polars(self, frame: Any) -> Any:
        import polars

        layout = self._layout_for(frame.columns)
        added = polars.DataFrame(self._added_table(layout, frame[self._column].to_list()))
        return frame.rename(_new_names(layout)).hstack(added)

    def _layout_for(self, names: Sequence[str]) -> Layout:
        if self._column not in names:
            raise UsageError(f"the table has no column {self._column!r}, only {names!r:.200}. Name one with column=.")
        if len(set(names)) < len(names):
            raise UsageError("the table has two columns of one name. Rename one of them.")
        return self._layout(names)

    def _layout(self, inputs: Sequence[str]) -> Layout:
        # Every batch must have the same types, and only text holds times both with and without an offset.
        root = type_of(contract_for(self._schema), any_time=Text())
        layout = Layout(root, dict.fromkeys(inputs, Text()), self._findings())
        layout.write_as_text(self._as_text)
        return layout

    def _added_table(self, layout: Layout, prompts: list[Any]) -> Any:
        return pyarrow().table(self._added(layout, prompts), names=[column.name for column in layout.outputs])

    def _added(self, layout: Layout, prompts: list[Any]) -> list[Any]:
        outcomes = self._outcomes(["" if prompt is None else prompt for prompt in prompts])
        return arrays_of(layout.outputs, [_cells(layout, self._entry(outcome)) for outcome in outcomes])

    def _entry(self, outcome: Result[Any] | NimkitError) -> Entry:
        contract = contract_for(self._schema)
        if isinstance(outcome, NimkitError):
            return {"error": {"kind": kind_of(outcome), "message": safe_message(contract, outcome)}}
        line = table_line(contract, outcome)
        entry = {"value": read_exactly(line), **findings_of(contract, outcome, line)}
        if outcome.error:  # the value is the fallback's
            entry.update(self._entry(outcome.error))
        return entry

    def _common_options(self) -> Mapping[str, Any]:
        return self._options

    def _findings(self) -> list[str]:
        return []

    def _outcomes(self, prompts: list[Any]) -> Iterable[Result[Any] | NimkitError]:
        return self._client.map(self._schema, prompts, self._concurrency, **self._options)


class ExtractColumns(GenerateColumns):
    """`client.extract` for each text in a column. With `dropped_values`, a column has what was dropped."""

    _DEFAULT_COLUMN = "text"

    def __init__(self, schema: Any, column: str | None = None, *, dropped_values: bool = False, **options: Any) -> None:
        self._dropped_values = dropped_values
        super().__init__(schema, column, **options)

    def _common_options(self) -> Mapping[str, Any]:
        _, common = split_options(self._options)
        return common

    def _findings(self) -> list[str]:
        return finding_columns(dropped_values=self._dropped_values, confidence=bool(self._options.get("confidence")))

    def _outcomes(self, prompts: list[Any]) -> Iterable[Result[Any] | NimkitError]:
        return self._client.extract_many(self._schema, prompts, self._concurrency, **self._options)


def _cells(layout: Layout, entry: Entry) -> list[Any]:
    """A value that does not fit fails its row, since other batches have been given these types already."""
    if not layout.has_room_for(entry):
        return _misfit(layout, "the value has a key that the contract does not name. Name it, or forbid others.")
    cells = []
    for column, value in zip(layout.outputs, layout.values(entry), strict=True):
        try:
            cells.append(column.type.cell(value))
        except Misfit:
            message = f"{column.name} does not fit {column.type.arrow(pyarrow())}. Name the field in as_text."
            return _misfit(layout, message)
    return cells


def _misfit(layout: Layout, message: str) -> list[Any]:
    return cells_of(layout.outputs, layout.values({"error": {"kind": _MISFIT, "message": message}}))


def _new_names(layout: Layout) -> dict[str, str]:
    return {column.wanted_name: column.name for column in layout.inputs if column.name != column.wanted_name}


def _library_of(data: Any) -> str | None:
    """The package that the data is a DataFrame of, found without importing any."""
    packages = (cls.__module__.partition(".")[0] for cls in type(data).__mro__ if cls.__name__ == "DataFrame")
    return next(packages, None)
