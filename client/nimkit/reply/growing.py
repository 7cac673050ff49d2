"""One JSON value, read as it arrives."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nimkit.errors import OutputError
from nimkit.reply.strict import MAX_DEPTH, UNSURE, decode, decode_quickly

# The characters and whole escapes of a string; a surrogate pair is one escape.
_CHARACTERS = r"""(?>(?:
      [^"\\\x00-\x1f\ud800-\udfff]++ | \\["\\/bfnrt]
    | \\u(?i:(?!d[89a-f])[0-9a-f]{4}|d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})
)*)"""
_STRING_PART = re.compile(_CHARACTERS, re.VERBOSE)
_KEY = re.compile(rf'("{_CHARACTERS}")[ \t\r\n]*+:[ \t\r\n]*+', re.VERBOSE)
_NEXT = re.compile(r"[^ \t\r\n]")
_COMMA = re.compile(r"[ \t\r\n]*+,[ \t\r\n]*+")
_AFTER_VALUE = frozenset(" \t\r\n,]}")
_scan_value = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


@dataclass(slots=True)
class _Open:
    """An object or array that is not closed yet."""

    finished: Any
    brackets: str
    key: str | None = None
    """The key of the member that is being read."""

    def add(self, value: Any, to: Any) -> None:
        if self.key is None:
            to.append(value)
        else:
            to[self.key] = value


class GrowingValue:
    """Takes the text of an object, array or string for as long as its meaning is certain.

    What it cannot take stays in `rest`: an unfinished number, key or escape until more arrives, and
    anything that is not strict JSON for good.
    """

    def __init__(self) -> None:
        self.rest = ""
        self._root: list[Any] = []
        self._open = [_Open(self._root, "[]")]
        self._string: str | None = None
        self._wants_item = True
        self._in_runs = True
        self._changed = False

    @property
    def done(self) -> bool:
        return bool(self._root)

    def feed(self, more: str) -> bool:
        """Read on, and say whether the snapshot has changed."""
        text, position = self.rest + more, 0
        self._changed = False
        while not self._root and position < len(text):
            reached = self._step(text, position)
            if reached == position:
                break
            position = reached
        self.rest = text[position:]
        return self._changed

    def snapshot(self) -> Any:
        """The value so far, or None. Only the containers that are still open are copied."""
        child: Any = self._string
        for level in reversed(self._open):
            copy = level.finished.copy()
            if child is not None:
                level.add(child, to=copy)
            child = copy
        return child[0] if child else None

    def _step(self, text: str, position: int) -> int:
        if self._string is not None:
            return self._read_string(self._string, text, position)
        found = _NEXT.search(text, position)
        if not found:
            return len(text)
        position, level = found.start(), self._open[-1]
        if found[0] == level.brackets[1] and len(self._open) > 1:
            self._finish(self._open.pop().finished)
            return position + 1
        if self._wants_item:
            return self._take_finished(level, text, position) or self._begin_item(level, text, position)
        self._wants_item = found[0] == ","
        return position + self._wants_item

    def _finish(self, value: Any) -> None:
        level = self._open[-1]
        level.add(value, to=level.finished)
        self._wants_item = False

    def _read_string(self, so_far: str, text: str, position: int) -> int:
        part = _STRING_PART.match(text, position)
        assert part is not None
        if part[0]:
            so_far += json.loads(f'"{part[0]}"') if "\\" in part[0] else part[0]
            self._string, self._changed = so_far, True
        if not text.startswith('"', part.end()):
            return part.end()
        self._string = None
        self._finish(so_far)
        return part.end() + 1

    def _begin_item(self, level: _Open, text: str, start: int) -> int:
        """Enter the string, object or array that is the next item."""
        position = start
        if level.brackets == "{}":
            key = _KEY.match(text, start)
            if not key or (name := json.loads(key[1])) in level.finished:
                return start
            level.key, position = name, key.end()
        first = text[position : position + 1]
        if first == '"':
            self._string = ""
        elif first in ("{", "[") and len(self._open) <= MAX_DEPTH:
            self._open.append(_Open({}, "{}") if first == "{" else _Open([], "[]"))
        else:
            return start
        self._changed = True
        return position + 1

    def _take_finished(self, level: _Open, text: str, start: int) -> int | None:
        """Decode in one call as many whole items from `start` on as can be, and return where they end."""
        end = _end_of_item(level, text, start)
        if end is None:
            return None
        if self._in_runs and len(self._open) > 1:
            # Siblings tend to end alike. If the guess is not the end of one, the text does not decode.
            last = text[end - 1]
            guess = text.rfind(last + ",") + 1 if last in '"]}' else text.rfind(",")
            if guess > end and self._accept(level, text[start:guess], decode_quickly):
                return guess
            run = _end_of_run(level, text, end)
            if self._accept(level, text[start:run], decode):
                return run
            self._in_runs = False  # one of them is bad, so step up to it item by item
        return end if self._accept(level, text[start:end], decode) else None

    def _accept(self, level: _Open, text: str, decoder: Callable[[str], Any]) -> bool:
        try:
            items = decoder(level.brackets[0] + text + level.brackets[1])
        except OutputError:
            return False
        if isinstance(items, list):
            level.finished.extend(items)
        elif items is not UNSURE and level.finished.keys().isdisjoint(items):
            level.finished.update(items)
        else:
            return False
        self._wants_item, self._changed = False, True
        return True


def _end_of_run(level: _Open, text: str, end: int) -> int:
    while (comma := _COMMA.match(text, end)) and (further := _end_of_item(level, text, comma.end())):
        end = further
    return end


def _end_of_item(level: _Open, text: str, position: int) -> int | None:
    """Where the element or member at `position` ends, if all of it is here."""
    if level.brackets == "{}":
        key = _KEY.match(text, position)
        if not key:
            return None
        position = key.end()
    try:
        end: int = _scan_value(text, position)[1]
    except (StopIteration, ValueError, RecursionError):
        return None
    return end if text[end - 1] in '"]}el' or text[end : end + 1] in _AFTER_VALUE else None
