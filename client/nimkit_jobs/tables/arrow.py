"""A table in Arrow, and in a Parquet file."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

from nimkit_jobs.extras import pyarrow
from nimkit_jobs.tables.layout import Column

_ROW_GROUP_BYTES = 2**23


def fields_of(columns: Sequence[Column]) -> list[Any]:
    pa = pyarrow()
    return [pa.field(column.name, column.type.arrow(pa)) for column in columns]


def cells_of(columns: Sequence[Column], values: Sequence[Any]) -> list[Any]:
    """One row. Raises `Misfit`."""
    return [column.type.cell(value) for column, value in zip(columns, values, strict=True)]


def arrays_of(columns: Sequence[Column], rows: Sequence[Sequence[Any]]) -> list[Any]:
    """From rows of cells, an array for each column."""
    pa = pyarrow()
    return [pa.array([row[place] for row in rows], column.type.arrow(pa)) for place, column in enumerate(columns)]


def write_parquet(file: BinaryIO, fields: Sequence[Any], batches: Iterable[Sequence[Any]]) -> None:
    """Each of `batches` has an array for each field."""
    pa = pyarrow()
    schema = pa.schema(fields)
    with pyarrow("pyarrow.parquet").ParquetWriter(file, schema) as writer:
        group: list[Any] = []
        size = 0
        for arrays in batches:
            group.append(pa.record_batch(arrays, schema=schema))
            size += group[-1].nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
