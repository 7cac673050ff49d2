"""Find where a text states a string, a number, a date or a time."""

from nimkit.extraction.search.source import Source, Value, locate

__all__ = ["Source", "Value", "locate"]
