"""Whether a cut reply was going anywhere and, if not, where it got stuck."""

import re
from typing import Literal

from nimkit.reply.fixes import DOUBLE_QUOTED
from nimkit.reply.scan import Scan

Place = Literal["string", "number", "list", "object", "white space", "thought", "prose"]

_BLANK_TAIL = 100
_WINDOWS = (256, 1024, 4096)
_SHORTEST_WINDOW = 64
_REPEATS = 4

_STRING_OR_BRACKET = re.compile(rf"{DOUBLE_QUOTED}|[\[\]{{}}]", re.DOTALL)


def is_runaway(text: str) -> bool:
    """Whether a cut reply ends in endless white space or repetition, so that a larger budget would not help.

    Only exact repetition counts: the items of an honest list differ somewhere.
    """
    return _endless_length(text) > 0


def runaway_place(text: str) -> Place | None:
    """The part of a cut reply that would never have ended, or None if it is no runaway."""
    length = _endless_length(text)
    if not length:
        return None
    scan = Scan(text)
    if scan.open_tag:
        return "thought"
    tail = text[-length:]
    opening = ""
    if scan.spans and scan.spans[-1].end == len(text):
        opening = _innermost_around_tail(scan.spans[-1].text, length)
    if opening == '"':
        return "string"
    if tail.isspace():
        return "white space"
    if tail.isdigit():
        return "number"
    if opening == "[":
        return "list"
    if opening == "{":
        return "object"
    return "prose"


def _endless_length(text: str) -> int:
    """The length of a tail that is nothing but white space or repetition, or 0."""
    if len(text) >= _BLANK_TAIL and text[-_BLANK_TAIL:].isspace():
        return _BLANK_TAIL
    most = len(text) * 3 // 4  # under a small token limit, a reply is shorter than any window
    if most < _SHORTEST_WINDOW:
        return 0
    for window in _WINDOWS:
        length = min(window, most)
        if _repeats(text[-length:]):
            return length
    return 0


def _repeats(tail: str) -> bool:
    longest_period = len(tail) // _REPEATS
    period = tail.find(tail[:-longest_period], 1)
    return period > 0 and tail[period:] == tail[:-period]


def _innermost_around_tail(value: str, length: int) -> str:
    """The first character of the innermost string, list or object that holds the last `length` characters."""
    # The repetition may begin with the opening bracket or quote itself, so only its second half must lie inside.
    middle = len(value) - length // 2
    open_at: list[int] = []
    for token in _STRING_OR_BRACKET.finditer(value):
        if token[0] in ("]", "}"):
            del open_at[-1:]
        elif token[0] in ("[", "{") or token.end() == len(value):
            open_at.append(token.start())
    return next((value[start] for start in reversed(open_at) if start < middle), "")
