"""Numbers by value: the digits that a float would lose are read again from the text."""

from __future__ import annotations

import json
import math
import re
import sys
from decimal import Decimal, InvalidOperation
from typing import Any

from nimkit.errors import OutputError
from nimkit.schema.nodes import Schema, compact

_SILHOUETTE = bytes.maketrans(b"123456789.+-E", b"000000000000e")
_FLOAT_DIGITS = 15  # as many as a float keeps for certain
_MAX_EXPONENT = 400  # past any float; exact arithmetic on 1e-999999999 would never end

# These tests on the text are cheap, and may also fire inside a string.
has_whole_float = re.compile(r"\.0+(?![^\s,\]}])").search


def may_lose_digits(text: str) -> bool:
    silhouette = _silhouette(text)
    return b"0e0" in silhouette or b"0" * (_FLOAT_DIGITS + 1) in silhouette


def refuse_overflow(text: str) -> None:
    """Refuses an integer that is too large for a float."""

    def check(digits: str) -> None:
        if math.isinf(float(digits)):
            raise _out_of_range(digits)

    if b"0" * sys.float_info.max_10_exp in _silhouette(text):
        json.loads(text, parse_int=check)


def _silhouette(text: str) -> bytes:
    return text.encode(errors="surrogatepass").translate(_SILHOUETTE)


def read_exactly(text: str) -> Any:
    """JSON data with a `Decimal` for every number that has a point or an exponent."""
    return json.loads(text, parse_float=_decimal)


def read_whole_exactly(text: str, data: Any) -> Any:
    """The same for just the numbers that look whole as floats; `data` itself if there are none."""
    found = False

    def number(digits: str) -> float | Decimal:
        nonlocal found
        if not (value := float(digits)).is_integer():
            return value
        found = True
        return _decimal(digits)

    exact = json.loads(text, parse_float=number)
    return exact if found else data


def write_exactly(data: Any) -> str:
    if isinstance(data, dict):
        return "{" + ",".join(f"{compact(key)}:{write_exactly(item)}" for key, item in data.items()) + "}"
    if isinstance(data, list):
        return "[" + ",".join(map(write_exactly, data)) + "]"
    return str(data) if isinstance(data, Decimal) else compact(data)


def canonical_json(text: str) -> str:
    """Valid JSON with no white space and no needless escape, and with every digit."""
    return write_exactly(read_exactly(text))


def wants_integer(node: Schema) -> bool:
    named = node.get("type", ())
    return "integer" in named or (not named and int in map(type, node.get("enum", [node.get("const")])))


def plain_number(number: Decimal, nodes: list[Schema]) -> int | float:
    """An integer where one is wanted and the number is whole; else a float."""
    if any(map(wants_integer, nodes)) and number == number.to_integral_value():
        return int(number)
    return float(number)


def _decimal(digits: str) -> Decimal:
    try:
        if abs((number := Decimal(digits)).adjusted()) <= _MAX_EXPONENT:
            return number
    except InvalidOperation:
        pass
    raise _out_of_range(digits)


def _out_of_range(digits: str) -> OutputError:
    return OutputError("shape", f"the number {digits:.40} is out of range")
