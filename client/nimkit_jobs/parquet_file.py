"""A Parquet file, or a folder of them as Spark and Ray write it, read a few rows at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from nimkit.errors import UsageError
from nimkit_jobs.extras import pyarrow

PARQUET_SUFFIXES = (".parquet", ".pq")

_MAGIC = b"PAR1"
_ROWS_AT_ONCE = 1024
_BUFFER_BYTES = 2**20


def is_parquet(path: Path) -> bool:
    """By its name, or by its first and last bytes."""
    if not path.is_file():
        return False
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return True
    with suppress(OSError), path.open("rb") as file:
        if file.read(len(_MAGIC)) == _MAGIC:
            file.seek(-len(_MAGIC), 2)
            return file.read() == _MAGIC
    return False


class ParquetFiles:
    """Files with the same columns, read as one table."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._stamps = self._current_stamps()
        with _opened(paths[0]) as file:
            self.schema = file.schema_arrow
        self.names: list[str] = self.schema.names

    def batches(self, names: Sequence[str]) -> Iterator[Any]:
        """Those columns, as Arrow record batches."""
        if self._current_stamps() != self._stamps:
            raise UsageError(f"{self._paths[0]} changed during the run. Run the same command again.")
        for path in self._paths:
            with _opened(path) as file:
                if not file.schema_arrow.equals(self.schema):
                    raise UsageError(f"{path} has other columns than {self._paths[0]}. Give them one at a time.")
                # To pyarrow, the name "a.b" also means the field b of a column a.
                for batch in file.iter_batches(_ROWS_AT_ONCE, columns=list(names), use_threads=False):
                    yield batch.select(list(names))

    def rows(self, names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """The values of those columns, as `plain_values` gives them."""
        for batch in self.batches(names):
            yield from zip(*map(plain_values, batch.columns), strict=True)

    def _current_stamps(self) -> list[tuple[int, int]]:
        return [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, self._paths)]


def plain_values(column: Any) -> list[Any]:
    """As JSON data, with dates as ISO text and NaN as None. Only a `Decimal` and binary `bytes` stay as they are."""
    arrow = pyarrow()
    kind = column.type
    if arrow.types.is_string(kind) or arrow.types.is_large_string(kind) or arrow.types.is_integer(kind):
        return list(column.to_pylist())
    try:
        return [_plain(value) for value in column.to_pylist(maps_as_pydicts="strict")]
    except (ValueError, OverflowError, KeyError):  # Python's own types hold no nanoseconds, nor the year 10000
        return list(column.cast(arrow.string()).to_pylist())


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)  # pandas writes NaN for a missing value
    if isinstance(value, str | int | float | Decimal | None):
        return value
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(held) for key, held in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return _text_if_it_is(value)
    return str(value)


def _text_if_it_is(data: bytes) -> str | bytes:
    """Older programs store text as a binary column."""
    if b"\0" not in data and not data.startswith(b"%PDF-"):
        with suppress(UnicodeDecodeError):
            return data.decode()
    return data


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    parquet = pyarrow("pyarrow.parquet")
    try:
        # With a buffer, a large row group is not read all at once.
        with parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pyarrow().ArrowException, OSError) as error:
        raise UsageError(f"cannot read {path} as Parquet: {str(error).rstrip('.')}. Check the file.") from None
