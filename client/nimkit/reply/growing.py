"""One JSON value, read as it arrives."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nimkit.errors import OutputError
from nimkit.reply.decoding import MAX_DEPTH, UNSURE, decode, decode_quickly

# The characters and whole escapes of a string; a surrogate pair is one escape.
_CHARACTERS = r"""(?>(?:
      [^"\\\x00-\x1f\ud800-\udfff]++ | \\["\\/bfnrt]
    | \\u(?i:(?!d[89a-f])[0-9a-f]{4}|d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})
)*)"""
_STRING_PART = re.compile(_CHARACTERS, re.VERBOSE)
_KEY = re.compile(rf'("{_CHARACTERS}")[ \t\r\n]*+:[ \t\r\n]*+', re.VERBOSE)
_NEXT = re.compile(r"[^ \t\r\n]")
_COMMA = re.compile(r"[ \t\r\n]*+,[ \t\r\n]*+")
_NEXT_RECORD = re.compile(r',\s*+\{\s*+"\w++"')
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
    anything that is not valid JSON for good.
    """

    def __init__(self) -> None:
        self.rest = ""
        self._root: list[Any] = []
        self._open = [_Open(self._root, "[]")]
        self._string: str | None = None
        self._wants_item = True
        self._in_runs = True
        self._changed = False
        self._stuck = False

    @property
    def done(self) -> bool:
        return bool(self._root)

    @property
    def refused(self) -> str:
        """The text that it could not take, past any key that the text begins with."""
        if not self._stuck:
            return ""
        if self.rest[0] == '"':
            return self.rest[_end_of_characters(self.rest, 1) :]
        return self.rest

    def feed(self, more: str, *, hurried: bool = False) -> bool:
        """Read on, and say whether the snapshot has changed.

        Entering an unfinished item costs more than taking all the whole ones before it. When `hurried`, a
        short one is left for the next call.
        """
        text, position = self.rest + more, 0
        self._changed = False
        self._stuck = False
        while not self._root and not self._stuck and position < len(text):
            start, position = position, self._step(text, position)
            self._stuck = position == start
            if hurried and position - start > len(text) // 2 and text.startswith(",", position):
                break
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
        if found[0] != ",":
            return position
        self._wants_item = True
        return position + 1

    def _finish(self, value: Any) -> None:
        level = self._open[-1]
        level.add(value, to=level.finished)
        self._wants_item = False

    def _read_string(self, so_far: str, text: str, position: int) -> int:
        end = _end_of_characters(text, position)
        if part := text[position:end]:
            so_far += json.loads(f'"{part}"') if "\\" in part else part
            self._string, self._changed = so_far, True
        if not text.startswith('"', end):
            return end
        self._string = None
        self._finish(so_far)
        return end + 1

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
            guess = _likely_end_of_run(text, end)  # a wrong guess does not decode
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


def _end_of_characters(text: str, position: int) -> int:
    characters = _STRING_PART.match(text, position)
    return characters.end() if characters else position


def _likely_end_of_run(text: str, end: int) -> int:
    """Siblings tend to look alike, so find the last seam that is like the one at `end`."""
    if seam := _NEXT_RECORD.match(text, end):
        return text.rfind(seam[0])
    last = text[end - 1]
    if last in '"]}':
        return text.rfind(last + ",") + 1
    return text.rfind(",")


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
    # Only a number can still grow, so any other value is whole as it stands.
    may_grow = text[end - 1].isdigit() and text[end : end + 1] not in _AFTER_VALUE
    return None if may_grow else end
