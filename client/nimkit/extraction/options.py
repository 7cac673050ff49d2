"""The options that only an extraction has, and its source."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nimkit.errors import PromptError, UsageError
from nimkit.extraction.search import Source
from nimkit.types.messages import Message
from nimkit.types.options import whole_number


@dataclass(frozen=True, slots=True)
class ExtractionSettings:
    keep_unstated: bool
    confidence: bool
    locale: str | None
    chunk_size: int | None


def split_options(options: Mapping[str, Any]) -> tuple[ExtractionSettings, dict[str, Any]]:
    """Those of the extraction, checked, and those of every call."""
    rest = dict(options)
    if "stream" in rest:
        raise UsageError("extract gives no partial values, since each is checked first. Use generate or stream.")
    unstated = rest.pop("unstated", "drop")
    if unstated not in ("drop", "keep"):
        raise UsageError(f'unstated must be "drop" or "keep", not {unstated!r}.')
    chunk_size = rest.pop("chunk_size", None)
    if chunk_size is not None:
        whole_number("chunk_size", chunk_size, least=1)
    locale = rest.pop("locale", None)
    if locale is not None:
        Source("", locale)  # refuses one that it does not know, before any request
    return ExtractionSettings(unstated == "keep", bool(rest.pop("confidence", False)), locale, chunk_size), rest


def as_source(text: object) -> list[Message]:
    if not isinstance(text, str):
        raise PromptError(
            f"extract looks for each value in its source, which must be a str, not {type(text).__name__}. "
            "For images, messages or a stream, use generate."
        )
    if not text.strip():
        raise PromptError("the text to extract from is empty.")
    return [{"role": "user", "content": text}]
