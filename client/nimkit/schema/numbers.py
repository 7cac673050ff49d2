"""Numbers by value: the digits that a float would lose are read again from the text."""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

from nimkit.errors import OutputError
from nimkit.schema.nodes import Schema, compact

# Turns every character of a number into 0, and its exponent mark into e.
_NUMBER_MASK = bytes.maketrans(b"123456789.+-E", b"000000000000e")
_FLOAT_DIGITS = 15  # as many as a float keeps for certain
_MAX_EXPONENT = 400  # past any float; exact arithmetic on 1e-999999999 would never end

# These tests on the text are cheap, and may also fire inside a string.
has_whole_float = re.compile(r"\.0+(?![^\s,\]}])").search


def may_lose_digits(text: str) -> bool:
    masked = _masked(text)
    has_exponent = b"0e0" in masked
    return has_exponent or b"0" * (_FLOAT_DIGITS + 1) in masked


def refuse_overflow(text: str) -> None:
    """Refuses an integer that is too large for a float."""

    def check(digits: str) -> None:
        if math.isinf(float(digits)):
            raise _out_of_range(digits)

    if b"0" * sys.float_info.max_10_exp in _masked(text):
        json.loads(text, parse_int=check)


def _masked(text: str) -> bytes:
    return text.encode(errors="surrogatepass").translate(_NUMBER_MASK)


def read_exactly(text: str) -> Any:
    """JSON data with a `Decimal` for every number that has a point or an exponent."""
    return json.loads(text, parse_float=_decimal)


def read_whole_exactly(text: str, data: Any) -> Any:
    """The same for just the numbers that look whole as floats; `data` itself if there are none."""
    found = False

    def number(digits: str) -> float | Decimal:
        nonlocal found
        value = float(digits)
        if not value.is_integer():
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
    return str(data) if type(data) in (int, Decimal) else compact(data)


def canonical_json(text: str) -> str:
    """Valid JSON with no white space and no needless escape, and with every digit."""
    return write_exactly(read_exactly(text))


def wants_integer(node: Schema) -> bool:
    if node.get("type"):
        return "integer" in node["type"]
    options = node.get("enum", [node.get("const")])
    return int in map(type, options)


def is_whole(number: Decimal) -> bool:
    return number == number.to_integral_value()


def plain_spelling(nodes: list[Schema]) -> Callable[[Decimal], int | float]:
    """Numbers at a place that `nodes` govern: an integer where one is wanted and the number is whole."""
    return _integer_if_whole if any(map(wants_integer, nodes)) else float


def _integer_if_whole(number: Decimal) -> int | float:
    return int(number) if is_whole(number) else float(number)


def _decimal(digits: str) -> Decimal:
    try:
        number = Decimal(digits)
    except InvalidOperation:
        raise _out_of_range(digits) from None
    if abs(number.adjusted()) > _MAX_EXPONENT:
        raise _out_of_range(digits)
    return number


def _out_of_range(digits: str) -> OutputError:
    return OutputError("shape", f"the number {digits:.40} is out of range")
