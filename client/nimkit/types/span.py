"""A place in a source text."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Span:
    """Where a text states a value: `source[start:end] == text`."""

    start: int
    end: int
    text: str
    ambiguous: bool = False
    """The text can also be read as another value, as `03/04/2025` and `1.250` can, and nothing says which is meant."""
