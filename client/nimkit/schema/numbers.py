"""Numbers by value: the digits that a float would lose are read again from the text."""

from __future__ import annotations

import json
import re
from decimal import Decimal, InvalidOperation
from typing import Any

from nimkit.errors import OutputError
from nimkit.schema.nodes import Schema, compact

# Cheap tests on the text, which may also fire inside a string. A float keeps 15 digits for certain.
_ENDS = r"(?![^\s,\]}])"
may_lose_digits = re.compile(rf"[0-9](?:[0-9.]{{15}}|[eE][-+]?[0-9]+{_ENDS})").search
has_whole_float = re.compile(rf"\.0+{_ENDS}").search

_MAX_EXPONENT = 400  # past any float; exact arithmetic on 1e-999999999 would never end


def read_exactly(text: str) -> Any:
    """JSON data with a `Decimal` for every number that has a point or an exponent."""
    return json.loads(text, parse_float=_decimal)


def write_exactly(data: Any) -> str:
    if isinstance(data, dict):
        return "{" + ",".join(f"{compact(key)}:{write_exactly(item)}" for key, item in data.items()) + "}"
    if isinstance(data, list):
        return "[" + ",".join(map(write_exactly, data)) + "]"
    return str(data) if isinstance(data, Decimal) else compact(data)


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
    raise OutputError("shape", f"the number {digits:.40} is out of range")
