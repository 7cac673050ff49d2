"""A long text in parts that end at natural breaks, and overlap so that what stands across one is seen whole."""

from __future__ import annotations

import re
from typing import NamedTuple

from nimkit.errors import ContextOverflow
from nimkit.types.span import Span

_BREAKS = [
    re.compile(pattern)
    for pattern in (
        r"\n[ \t\r]*+\n|\f",  # best first: a paragraph or page,
        r"\n",  # a line,
        r"[.!?؟।]\s|[。！？]",  # a sentence,
        r"[,;:]\s|[、，；]",  # a clause,
        r"\s",  # a word
    )
]
_LARGEST_OVERLAP = 3000  # characters
_SMALLEST_PART = 200
_HALF = 0.65  # and the overlap


class Part(NamedTuple):
    start: int
    end: int

    def holds(self, span: Span) -> bool:
        return self.start <= span.start and span.end <= self.end


def split(text: str, whole: Part, size: int) -> list[Part]:
    """Parts of at most `size` characters. Neighbours share a sixth to a third of that."""
    start, end = whole
    overlap = min(size // 3, _LARGEST_OVERLAP)
    parts = []
    while end - start > size:
        cut = _last_break(text, start + size - size // 3, start + size)
        parts.append(Part(start, cut))
        start = _last_break(text, cut - overlap, cut - overlap // 2)
    return [*parts, Part(start, end)]


def split_again(text: str, part: Part, overflow: ContextOverflow | None) -> list[Part]:
    """After a part did not fit the context, or its answer was cut. Empty if it is too short to be the cause."""
    length = part.end - part.start
    size = int(length * _HALF)
    if size < _SMALLEST_PART:
        return []
    if overflow and overflow.limit:
        # A third of the context for the text, and the rest for the instructions and the answer.
        characters_per_token = min(length / (overflow.prompt_tokens or 1), 4)
        size = min(size, max(int(overflow.limit / 3 * characters_per_token), _SMALLEST_PART))
    return split(text, part, size)


def around(text: str, middle: Part, size: int) -> Part:
    """A part of at most `size` characters that holds another."""
    margin = (size - (middle.end - middle.start)) // 2
    start, end = middle.start - margin, middle.end + margin
    start = _last_break(text, start, start + margin // 2) if start > 0 else 0
    end = _last_break(text, middle.end, end) if end < len(text) else len(text)
    return Part(start, end)


def _last_break(text: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest
