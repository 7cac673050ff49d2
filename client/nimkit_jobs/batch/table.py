"""CSV as spreadsheets save it and people type it."""

from __future__ import annotations

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from nimkit.errors import UsageError
from nimkit_jobs.files import open_text, read_lines

log = logging.getLogger("nimkit")

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # in a table of one column, a comma is text
_LINES_ABOVE = 30
_LONGEST_CELL = 2**26
_NAME = re.compile(r"[^\W\d][\w-]*( [\w-]+)?")
_FILLER = re.compile(r'[\s,;|"]*|```\w*|sep=.?')


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def folded(name: str) -> str:
    """A column's name, as it is compared."""
    return normalize("NFC", name).strip().casefold()


def read_table(path: Path, wanted: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row by its columns' folded names, with the line on which it starts."""
    csv.field_size_limit(_LONGEST_CELL)
    top = list(islice((entry for entry in read_lines(path) if not _FILLER.fullmatch(entry[1])), 2))
    if not top:
        return
    header = _find_header(path, wanted) or _only_column(path, top, wanted)
    if repeated := [name for name in (*wanted, "id") if header.names.count(name) > 1]:
        raise UsageError(f"{path} has two columns named {repeated[0]!r}. Rename one of them.")
    width = max(place for place, name in enumerate(header.names, 1) if name)
    for line, cells in _rows_below(path, header):
        if "".join(cells[width:]).strip():
            raise UsageError(
                f"{path}, line {line}, has more cells than the header. "
                f"Put double quotes around a text that holds {header.separator!r}."
            )
        yield line, dict(zip(header.names, cells, strict=False))


def header_in(line: int, text: str, wanted: Sequence[str]) -> Header | None:
    """The line as a header, if it names every wanted column."""
    fitting = (header for header in _readings(line, text) if set(wanted) <= set(header.names))
    return max(fitting, key=lambda header: len(header.names), default=None)


def _find_header(path: Path, wanted: Sequence[str]) -> Header | None:
    with open_text(path) as file:
        headers = (header_in(line, text, wanted) for line, text in enumerate(islice(file, _LINES_ABOVE), 1))
        return next(filter(None, headers), None)


def _only_column(path: Path, top: list[tuple[int, str]], wanted: Sequence[str]) -> Header:
    """A column of another name will do if it is plainly the only one, and its first line plainly a name."""
    (line, text), (next_line, next_text) = top[0], top[-1]
    header, below = _widest(line, text), _widest(next_line, next_text).names
    name, *others = header.names
    is_title = next_line > line + 1 or (len(below) > 1 and all(map(_NAME.fullmatch, below)))
    if list(wanted) == ["prompt"] and _NAME.fullmatch(name) and not any(others) and not is_title:
        log.warning("Line %d of %s, %r, is taken as the name of its only column.", line, path, name)
        return header._replace(names=["prompt"])
    raise UsageError(
        f"{path} has no header with {' and '.join(map(repr, wanted))}; it begins {text[:100]!r}. "
        "Name a column with --prompt-column or --template, add a header, or save one prompt a line as .txt."
    )


def _rows_below(path: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    line = header.line + 1
    with open_text(path) as file:
        reader = csv.reader(
            islice(file, header.line, None), delimiter=header.separator, skipinitialspace=True, strict=True
        )
        try:
            for cells in reader:
                if not _FILLER.fullmatch("".join(cells)):
                    yield line, cells
                line = header.line + reader.line_num + 1
        except csv.Error as error:
            raise UsageError(
                f"{path}, line {line}, is not valid CSV ({error}). "
                'Close each quoted text, and write a quote inside one twice: "a ""b"" c".'
            ) from None


def _readings(line: int, text: str) -> Iterator[Header]:
    for separator in _NO_SEPARATOR + _SEPARATORS:
        cells = next(csv.reader([text[:100_000]], delimiter=separator, skipinitialspace=True), [])
        yield Header(line, separator, [folded(cell) for cell in cells])


def _widest(line: int, text: str) -> Header:
    return max(_readings(line, text), key=lambda header: len(header.names))
