"""The types of columns. None rounds a decimal or loses a key: a value that it cannot hold is a `Misfit`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from nimkit.schema.numbers import write_exactly

MOST_DIGITS = 38
"""Of a decimal that Spark and Polars can read."""

_INT64 = range(-(2**63), 2**63)
_BELOW_MICROSECONDS = re.compile(r"\.\d{6}0*[1-9]")


class Misfit(Exception):
    """The type cannot hold this value as it is."""


class ColumnType:
    """Values come as JSON data, with a `Decimal` for each number that has a point."""

    def arrow(self, pa: Any) -> Any:
        raise NotImplementedError

    def cell(self, value: Any) -> Any:
        """What pyarrow takes for the value."""
        if value is None:
            return None
        try:
            return self._convert(value)
        except (ValueError, TypeError, ArithmeticError):
            raise Misfit from None

    def holding(self, value: Any) -> ColumnType:
        """This type if it can hold the value, and else a wider one. Text holds everything."""
        try:
            self.cell(value)
        except Misfit:
            return self._wider(value).holding(value)
        return self

    def _convert(self, value: Any) -> Any:
        raise NotImplementedError

    def _wider(self, value: Any) -> ColumnType:
        return Text()


@dataclass(frozen=True)
class Text(ColumnType):
    """A string as it is, and anything else as JSON."""

    def arrow(self, pa: Any) -> Any:
        return pa.string()

    def _convert(self, value: Any) -> str:
        text = value if isinstance(value, str) else write_exactly(value)
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()  # half a surrogate pair


@dataclass(frozen=True)
class Json(Text):
    """For what has no one shape: a recursive type, a tuple, or a value that may be anything."""

    def _convert(self, value: Any) -> str:
        return super()._convert(write_exactly(value))


@dataclass(frozen=True)
class Unknown(Text):
    """A column of the input that has had no value so far."""

    def _convert(self, value: Any) -> str:
        raise Misfit

    def _wider(self, value: Any) -> ColumnType:
        by_class = {bool: Boolean(), int: Integer(), Decimal: Double(), str: Text()}
        return by_class.get(type(value), Json())


@dataclass(frozen=True)
class Boolean(ColumnType):
    def arrow(self, pa: Any) -> Any:
        return pa.bool_()

    def _convert(self, value: Any) -> bool:
        if not isinstance(value, bool):
            raise Misfit
        return value


@dataclass(frozen=True)
class Integer(ColumnType):
    def arrow(self, pa: Any) -> Any:
        return pa.int64()

    def _convert(self, value: Any) -> int:
        if not _is_number(value) or value != int(value) or int(value) not in _INT64:
            raise Misfit
        return int(value)

    def _wider(self, value: Any) -> ColumnType:
        has_fraction = _is_number(value) and value != int(value)
        return Double() if has_fraction else Text()


@dataclass(frozen=True)
class Double(ColumnType):
    """It has the digits of a Python float. Only a whole number must keep them all, since it may be an id."""

    def arrow(self, pa: Any) -> Any:
        return pa.float64()

    def _convert(self, value: Any) -> float:
        if not _is_number(value):
            raise Misfit
        number = float(value)
        if abs(number) == float("inf") or (isinstance(value, int) and number != value):
            raise Misfit
        return number


@dataclass(frozen=True)
class Fixed(ColumnType):
    """A decimal of so many digits, of which `places` follow the point."""

    digits: int = MOST_DIGITS
    places: int = 18

    def arrow(self, pa: Any) -> Any:
        return pa.decimal128(self.digits, self.places)

    def _convert(self, value: Any) -> Decimal:
        sign, digits, exponent = _significant(value)
        if -exponent > self.places or len(digits) + exponent > self.digits - self.places:
            raise Misfit
        return Decimal((sign, digits + (0,) * (exponent + self.places) or (0,), -self.places))

    def _wider(self, value: Any) -> ColumnType:
        try:
            _, _, exponent = _significant(value)
        except (Misfit, ArithmeticError):
            return Text()
        wider = Fixed(MOST_DIGITS, max(self.places, -exponent))
        return Text() if wider == self or wider.places > MOST_DIGITS else wider


@dataclass(frozen=True)
class Date(ColumnType):
    def arrow(self, pa: Any) -> Any:
        return pa.date32()

    def _convert(self, value: Any) -> date:
        return date.fromisoformat(value)


@dataclass(frozen=True)
class Timestamp(ColumnType):
    """An instant in UTC, or else a time on some local clock. No column can hold both."""

    is_local: bool = False

    def arrow(self, pa: Any) -> Any:
        return pa.timestamp("us", None if self.is_local else "UTC")

    def _convert(self, value: Any) -> datetime:
        moment = datetime.fromisoformat(value)
        if (moment.tzinfo is None) != self.is_local or _BELOW_MICROSECONDS.search(value):
            raise Misfit
        return moment if self.is_local else moment.astimezone(UTC)

    def _wider(self, value: Any) -> ColumnType:
        return Text() if self.is_local else Timestamp(is_local=True)


@dataclass(frozen=True)
class ListOf(ColumnType):
    item: ColumnType

    def arrow(self, pa: Any) -> Any:
        return pa.list_(self.item.arrow(pa))

    def _convert(self, value: Any) -> list[Any]:
        if not isinstance(value, list):
            raise Misfit
        return list(map(self.item.cell, value))

    def _wider(self, value: Any) -> ColumnType:
        return ListOf(_holding_all(self.item, value)) if isinstance(value, list) else Json()


@dataclass(frozen=True)
class MapOf(ColumnType):
    item: ColumnType

    def arrow(self, pa: Any) -> Any:
        return pa.map_(pa.string(), self.item.arrow(pa))

    def _convert(self, value: Any) -> list[tuple[str, Any]]:
        if not isinstance(value, dict):
            raise Misfit
        return [(key, self.item.cell(held)) for key, held in value.items()]

    def _wider(self, value: Any) -> ColumnType:
        return MapOf(_holding_all(self.item, list(value.values()))) if isinstance(value, dict) else Json()


@dataclass(frozen=True)
class Struct(ColumnType):
    fields: Mapping[str, ColumnType]
    is_open: bool = False
    """Whether the contract asks for other keys as well."""

    def arrow(self, pa: Any) -> Any:
        return pa.struct([(name, field.arrow(pa)) for name, field in self.fields.items()])

    def _convert(self, value: Any) -> dict[str, Any]:
        if not self._has_every_key(value):
            raise Misfit
        return {name: self.fields[name].cell(held) for name, held in value.items()}

    def _wider(self, value: Any) -> ColumnType:
        if not self._has_every_key(value):
            return Json()
        return Struct({name: field.holding(value.get(name)) for name, field in self.fields.items()})

    def _has_every_key(self, value: Any) -> bool:
        return isinstance(value, dict) and value.keys() <= self.fields.keys()


def _holding_all(column_type: ColumnType, values: list[Any]) -> ColumnType:
    for value in values:
        column_type = column_type.holding(value)
    return column_type


def _is_number(value: Any) -> bool:
    return type(value) in (int, Decimal, float)


def _significant(value: Any) -> tuple[int, tuple[int, ...], int]:
    """A decimal's sign, digits and exponent, with no zero at the end. `normalize` would round it to 28 digits."""
    if not (_is_number(value) or isinstance(value, str)):
        raise Misfit
    sign, digits, exponent = Decimal(value).as_tuple()
    if not isinstance(exponent, int):  # NaN or infinity
        raise Misfit
    kept = tuple(bytes(digits).rstrip(b"\0"))
    if not kept:
        return 0, (), 0
    return sign, kept, exponent + len(digits) - len(kept)
