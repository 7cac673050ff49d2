"""Which line of a table is its header. Where a row of data could be taken for it, the run stops."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

from nimkit.errors import UsageError
from nimkit_jobs.text_file import TextFile

NO_SEPARATOR = "\x1f"  # in a table of one column, a comma is text

_SEPARATORS = ",;\t|"
_TOP_LINES = 30
_LONGEST_HEADER = 100_000
_FILLER = re.compile(r'[\s,;|"]*|```\w*|sep=.?')  # an empty row, a Markdown fence, or Excel's hint
_SHORT_NAME = re.compile(r"[^\W\d][\w-]*( [\w-]+)?")
_TEXT_COLUMN = re.compile(
    r"[^\W\d]\w*_\w+|(text|input|content|body|message|question|query|queries|review|comment|feedback|description"
    r"|sentence|document|note|ticket|request|instruction|prompt|title|name|mail|email|tweet|order)s?"
)
"""What nobody would take for a row of data: a name in snake case, or a usual word for a column of text."""


class Columns(NamedTuple):
    """What the command looks for, by folded names."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    """Text between a template's braces, which is a column only if the file has it."""
    named_by_user: bool = False
    default: str = "prompt"
    """The column that is read unless the user names one."""

    def known_in(self, names: Sequence[str]) -> set[str]:
        return {*self.required, *self.optional, "id"}.intersection(names)

    def fit(self, names: Sequence[str]) -> bool:
        if self.required:
            return set(self.required) <= set(names)
        return not set(self.optional).isdisjoint(names)

    @property
    def only_prompt(self) -> bool:
        return list(self.required) == [self.default]

    @property
    def flag(self) -> str:
        return "--prompt-column" if self.default == "prompt" else "--text-column"


class Header(NamedTuple):
    line: int
    text: str
    separator: str
    names: list[str]
    stands_for_prompt: bool = False
    """Whether it is the only column, under another name."""

    @property
    def width(self) -> int:
        return len([name for name in self.names if name])

    @property
    def is_spaced(self) -> bool:
        """Whether a space follows the separator, as in a sentence."""
        return f"{self.separator} " in self.text


def folded(name: str) -> str:
    """A column's name, as it is compared."""
    return " ".join(normalize("NFC", name).casefold().split())


def top_lines(file: TextFile) -> list[tuple[int, str]]:
    """The lines among which the header is looked for, with their numbers."""
    lines = (entry for entry in enumerate(file.lines(), 1) if not _FILLER.fullmatch(entry[1].strip()))
    return [(number, text.rstrip("\n")) for number, text in islice(lines, _TOP_LINES)]


def table_header(name: str, top: list[tuple[int, str]], columns: Columns) -> Header:
    """The header of a file that is known to be a table."""
    for index, (line, text) in enumerate(top):
        header = _as_header(line, text, columns)
        if header is None:
            continue
        if index > 0 and not _is_title(top[:index], header, columns):
            raise UsageError(
                f"{name}, line {line}, may be the header or a row of data: {text[:100]!r}. If it is the header, "
                "remove the lines above it. If not, begin the file with a header that has "
                f"{_listed(columns)}, or name your column with {columns.flag}."
            )
        return header
    return _only_column(name, top, columns)


def first_header(top: list[tuple[int, str]]) -> Header:
    """The header of a table that must begin with it."""
    return _widest(*top[0])


def has_header(top: list[tuple[int, str]], columns: Columns) -> bool:
    return any(_as_header(line, text, columns) for line, text in top)


def header_of_text(name: str, top: list[tuple[int, str]], columns: Columns) -> Header | None:
    """The header of a file that may as well have one prompt a line."""
    line, text = top[0]
    header = _as_header(line, text, columns)
    if header is None:
        return None
    if columns.named_by_user or len(columns.known_in(header.names)) > 1:
        return header
    if header.separator == "\t" or text == columns.default:
        return header
    raise UsageError(
        f"{name}, line {line}, may be a header or a prompt: {text[:100]!r}. "
        "If it is a header, save the file as .csv. If it is a prompt, move it below another line."
    )


def _as_header(line: int, text: str, columns: Columns) -> Header | None:
    fitting = [header for header in _readings(line, text) if columns.fit(header.names)]
    return max(fitting, key=lambda header: (len(columns.known_in(header.names)), len(header.names)), default=None)


def _is_title(above: list[tuple[int, str]], header: Header, columns: Columns) -> bool:
    """Whether the lines above the header cannot be a table's own header and rows."""
    if len(columns.known_in(header.names)) > 1:
        return True
    rows = [_reading(line, text, header.separator) for line, text in above]
    if any(row.width >= header.width for row in rows):
        return False
    if not columns.only_prompt:
        return True
    # The file may have one column, with a row such as "Friendly, prompt, cheap".
    if header.is_spaced:
        return False
    is_set_apart = rows[-1].line < header.line - 1
    is_padded = all(len(row.names) == len(header.names) for row in rows)  # as a spreadsheet saves a title
    return is_set_apart or is_padded or not _SHORT_NAME.fullmatch(rows[0].text.strip())


def _only_column(name: str, top: list[tuple[int, str]], columns: Columns) -> Header:
    """A column of another name will do if it is plainly the only one, and its first line plainly a name."""
    line, text = top[0]
    header = _widest(line, text)
    is_one_name = header.width == 1 and _TEXT_COLUMN.fullmatch(header.names[0])
    if columns.only_prompt and is_one_name and not _may_be_title(top):
        return header._replace(stands_for_prompt=True)
    raise UsageError(
        f"{name} has no header with {_listed(columns)}; it begins {text[:100]!r} (line {line}). "
        f"Name a column with {columns.flag} or --template, add a header, or save one prompt a line as .txt."
    )


def _may_be_title(top: list[tuple[int, str]]) -> bool:
    """Whether an empty line or a row of names follows the first line."""
    if len(top) < 2:
        return False
    first_line, _ = top[0]
    second = _widest(*top[1])
    is_row_of_names = len(second.names) > 1 and all(map(_SHORT_NAME.fullmatch, second.names))
    return second.line > first_line + 1 or is_row_of_names


def _listed(columns: Columns) -> str:
    if columns.required:
        return " and ".join(map(repr, columns.required))
    return "a column that the template names"


def _reading(line: int, text: str, separator: str) -> Header:
    cells = next(csv.reader([text[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True), [])
    return Header(line, text, separator, [folded(cell) for cell in cells])


def _readings(line: int, text: str) -> list[Header]:
    return [_reading(line, text, separator) for separator in NO_SEPARATOR + _SEPARATORS]


def _widest(line: int, text: str) -> Header:
    return max(_readings(line, text), key=lambda header: len(header.names))
