"""A text in which values are looked for."""

import re
from datetime import date, datetime, time
from decimal import Decimal
from typing import TypeAlias

from nimkit.errors import UsageError
from nimkit.types.span import Span

Value: TypeAlias = str | int | float | Decimal | date | time | datetime


class Source:
    def __init__(self, text: str, locale: str | None = None) -> None:
        self.text = text

    def find_all(self, value: Value) -> list[Span]:
        """Every place that states the value, in order."""
        if isinstance(value, bool) or not isinstance(value, Value):
            raise UsageError(f"only a string, number, date or time can be looked for, not {type(value).__name__}.")
        if isinstance(value, int | float | Decimal):
            numbers = re.finditer(r"(?<![\w.])-?\d+(?:\.\d+)?", self.text)
            matches = [match for match in numbers if Decimal(match[0]) == Decimal(str(value))]
        elif words := str(value).split():
            pattern = r"\s+".join(map(re.escape, words))
            matches = list(re.finditer(rf"(?<!\w){pattern}(?!\w)", self.text, re.IGNORECASE))
        else:
            matches = []
        return [Span(match.start(), match.end(), match[0]) for match in matches]


def locate(value: Value, text: str, locale: str | None = None) -> Span | None:
    """Where the text states the value, or None."""
    return next(iter(Source(text, locale).find_all(value)), None)
