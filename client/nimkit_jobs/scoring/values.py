"""When two values are the same, and whether a text holds one."""

import json
import re
from decimal import Decimal
from typing import Any

_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:,\d{3})*(?:\.\d+)?")
_MOST_DIGITS = 1000


def is_absent(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def canonical(value: Any) -> str:
    """Text that is equal for equal data, whatever the case, the spacing, a number's form and the order of items."""
    if is_absent(value):
        return "null"
    if isinstance(value, dict):
        members = [f"{json.dumps(name)}:{canonical(item)}" for name, item in value.items() if not is_absent(item)]
        return "{" + ",".join(sorted(members)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(sorted(map(canonical, value))) + "]"
    if isinstance(value, str):
        return json.dumps(_folded(value))
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float | Decimal):
        return _canonical_number(Decimal(str(value)))
    raise TypeError(f"Only JSON data can be scored, not a {type(value).__name__}. Convert it to its JSON form first.")


def find_plainly(value: Any, text: str) -> bool:
    """A string as whole words, or a number in digits. It knows no number words, dates or locales."""
    if isinstance(value, str):
        return re.search(rf"(?<!\w){re.escape(_folded(value))}(?!\w)", _folded(text)) is not None
    return Decimal(str(value)) in {Decimal(digits.replace(",", "")) for digits in _NUMBER.findall(text)}


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _canonical_number(number: Decimal) -> str:
    if not number.is_finite():
        return str(number)
    if number and abs(number.adjusted()) > _MOST_DIGITS:  # as a fraction, 1e999999999 would fill the memory
        mantissa, _, exponent = f"{number:e}".partition("e")
        return f"{mantissa.replace('.', '').rstrip('0')}e{exponent}"
    numerator, denominator = number.as_integer_ratio()  # exact, where `normalize` rounds to 28 digits
    return f"{numerator}/{denominator}"
