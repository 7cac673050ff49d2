"""A prompt with `{column}` or `{{column}}` for a row's values. Other braces stay, so that it can show JSON."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import NamedTuple

from nimkit.errors import UsageError
from nimkit_jobs.batch.header import folded

# It starts like a word, and has none of the marks of JSON, code, a list of choices or a formula.
_PLAIN_NAME = re.compile(r""" *\w[^":,;|=+*^\\<>\[\]{}\n]*""")


class _Braces(NamedTuple):
    start: int
    end: int
    name: str
    is_plain: bool
    """Whether it is spelt as a name, so that it is an error if there is no such column."""


class Template:
    def __init__(self, text: str) -> None:
        self._text = text
        self._braces = list(_braces_in(text))
        self.required: list[str] = []
        """Names that can only be meant as columns."""
        self.optional: list[str] = []
        """All other text between braces. It is a column if the file has one of that name."""
        outer_end = 0
        for braces in self._braces:
            if braces.start < outer_end or not braces.is_plain:  # `{EUR}` may be part of `{Price {EUR}}`
                self.optional.append(braces.name)
            elif braces.name not in self.required:
                self.required.append(braces.name)
            outer_end = max(outer_end, braces.end)
        if not self._braces:
            raise UsageError("the template names no column, so every prompt would be the same. Write one as {name}.")

    def placeholders(self, columns: Collection[str]) -> Placeholders:
        """Where the values go, for a file with these columns."""
        chosen: list[_Braces] = []
        for braces in self._braces:
            if chosen and braces.start < chosen[-1].end:
                continue
            if braces.is_plain or braces.name in columns:
                chosen.append(braces)
        self._refuse_typing_errors(columns, {braces.name for braces in chosen})
        if not chosen:
            raise UsageError("the template names no column of the file, so every prompt would be the same.")
        return Placeholders(self._text, chosen)

    def _refuse_typing_errors(self, columns: Collection[str], filled: set[str]) -> None:
        unused = [column for column in columns if column not in filled]
        for name in self.optional:
            is_json = name.startswith(('"', "'")) or "{" in name or "}" in name
            if name in columns or name in filled or is_json:
                continue
            if close := get_close_matches(name, unused, n=1, cutoff=0.8):
                raise UsageError(f"the template has {{{name}}}, which is no column. Did you mean {close[0]!r}?")


class Placeholders:
    def __init__(self, text: str, places: list[_Braces]) -> None:
        self._text = text
        self._places = places
        self.names = list(dict.fromkeys(place.name for place in places))

    def fill(self, values: Mapping[str, str]) -> str:
        parts = []
        position = 0
        for place in self._places:
            parts += [self._text[position : place.start], values[place.name]]
            position = place.end
        return "".join([*parts, self._text[position:]])


def _braces_in(text: str) -> Iterator[_Braces]:
    """Every matching pair of braces, from left to right, and the outer ones first."""
    ends = _matching_braces(text)
    for start, end in sorted(ends.items()):
        is_double = ends.get(start + 1) == end - 1
        written = text[start + 2 : end - 2] if is_double else text[start + 1 : end - 1]
        if name := folded(written):
            yield _Braces(start, end, name, is_plain=bool(_PLAIN_NAME.fullmatch(written)))


def _matching_braces(text: str) -> dict[int, int]:
    """For the place of each opening brace, the place after its closing one."""
    ends = {}
    opened = []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            ends[opened.pop()] = brace.end()
    return ends
