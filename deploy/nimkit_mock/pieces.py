"""The strings, numbers, dates and times that a text holds. Each is handed out once."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any

_LABELLED = re.compile(r"^[ \t]*(\w[\w \t-]{0,60}):[ \t]+(\S.*)$", re.MULTILINE)
_MOST_PIECES = 1000  # of a text with no labels, only the start is read
_TIME = r"\d\d?:\d\d(?::\d\d)?"
_DATE = r"\d{4}-\d\d-\d\d|\d\d? [A-Z][a-z]+ \d{4}|[A-Z][a-z]+ \d\d?, \d{4}"
_NUMBER = r"-?(?:0|[1-9]\d{0,2}(?:,\d{3}){1,5}|[1-9]\d{0,17})(?:\.\d{1,9})?"
_PIECE = re.compile(
    rf"(?:(?P<date_time>\d{{4}}-\d\d-\d\d[T ]{_TIME}(?:Z|[+-]\d\d:\d\d)?)|(?P<date>{_DATE})|(?P<time>{_TIME})"
    rf"|(?P<number>{_NUMBER}))(?![\w+#]|[^\w\s]+\w)"
    r"|(?P<string>\w(?:\S*[\w+#])?)",
)
_DATE_FORMS = ("%Y-%m-%d", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y")


class Pieces:
    """A line such as `Total: 12.50` is kept for the field that it names. Other fields take from the other lines."""

    def __init__(self, text: str, fields: Collection[str]) -> None:
        self._labelled: defaultdict[str, deque[str]] = defaultdict(deque)
        self.labels_used = 0
        names = set(map(_plain, fields))

        def set_aside(line: re.Match[str]) -> str:
            label = _plain(line[1])
            if label not in names:
                return line[0]
            self._labelled[label].append(line[2].strip())
            return ""

        self._free = list(islice(_pieces_in(_LABELLED.sub(set_aside, text)), _MOST_PIECES))

    def has_label(self, field: str) -> bool:
        return _plain(field) in self._labelled

    def take_label(self, field: str) -> str | None:
        """What follows the field's next label."""
        lines = self._labelled[_plain(field)]
        if not lines:
            return None
        self.labels_used += 1
        return lines.popleft()

    def take(self, field: str, kind: str, fits: Callable[[Any], bool]) -> Any:
        """`kind` is string, number, date, time or date_time. None if the text has no such piece left."""
        pieces = self._free
        if self.has_label(field):
            line = self.take_label(field)
            if line is None:
                return None
            pieces = [("string", line), *_pieces_in(line)]
        for index, (its_kind, value) in enumerate(pieces):
            if its_kind == kind and fits(value):
                del pieces[index]
                return value
        return None


def _plain(name: str) -> str:
    """`Due date`, `due_date` and `dueDate` are one name."""
    return re.sub(r"[\W_]", "", name).casefold()


def _pieces_in(text: str) -> Iterator[tuple[str, Any]]:
    for piece in _PIECE.finditer(text):
        kind = str(piece.lastgroup)
        with suppress(ValueError):  # such as 31 February
            yield kind, _as_json(kind, piece[0])


def _as_json(kind: str, written: str) -> Any:
    match kind:
        case "number":
            digits = written.replace(",", "")
            return float(digits) if "." in digits else int(digits)
        case "date_time":
            return datetime.fromisoformat(written).isoformat()
        case "time":
            form = "%H:%M:%S" if written.count(":") == 2 else "%H:%M"
            return datetime.strptime(written, form).time().isoformat()
        case "date":
            return _date(written)
    return written


def _date(written: str) -> str:
    for form in _DATE_FORMS:
        with suppress(ValueError):
            return datetime.strptime(written, form).date().isoformat()
    raise ValueError(f"{written} is no date")
