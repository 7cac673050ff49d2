"""A short text that matches a regular expression, read off the standard library's parse tree."""

import re
import string
from random import Random
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_READABLE = string.ascii_letters + string.digits
_CLASSES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_MAX_LENGTH = 100_000


def matching(pattern: str, random: Random, repeats: int = 3) -> str:
    """Repeats each part about `repeats` times. Look-around is skipped, so the caller checks the result."""
    # Python has neither ECMAScript's classes of letters nor its form of a named group.
    portable = re.sub(r"\\p\{L[lu]?\}", r"\\w", pattern)
    portable = re.sub(r"\(\?<(?=\w)", "(?P<", portable)
    try:
        tree = _parser.parse(portable)
    except (re.error, OverflowError):
        return ""
    shortest, _ = tree.getwidth()
    if max(shortest, repeats) > _MAX_LENGTH:
        return ""
    return _sequence(tree, random, repeats)


def _sequence(nodes: Any, random: Random, repeats: int) -> str:
    return "".join(_node(kind.name, value, random, repeats) for kind, value in nodes)


def _node(kind: str, value: Any, random: Random, repeats: int) -> str:
    match kind:
        case "LITERAL":
            return chr(value)
        case "ANY" | "NOT_LITERAL":
            return random.choice([letter for letter in string.ascii_lowercase if ord(letter) != value])
        case "IN":
            return _member(value, random)
        case "BRANCH":
            return _sequence(random.choice(value[1]), random, repeats)
        case "SUBPATTERN":
            return _sequence(value[-1], random, repeats)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, part = value
            count = min(max(least, repeats), most)
            return "".join(_sequence(part, random, min(repeats, 2)) for _ in range(count))
    return ""


def _member(items: Any, random: Random) -> str:
    if items[0][0].name == "NEGATE":
        allowed = [c for c in string.printable if not any(_holds(item, c) for item in items[1:])]
    else:
        allowed = [c for c in string.printable if any(_holds(item, c) for item in items)]
    others = []  # for a class that holds nothing printable
    for kind, value in items:
        if kind.name == "RANGE":
            others.append(chr(value[0]))
        elif value is not None:
            others.append(chr(value))
    return random.choice([c for c in allowed if c in _READABLE] or allowed or others)


def _holds(item: Any, character: str) -> bool:
    kind, value = item
    if kind.name == "CATEGORY":
        class_name = value.name.rpartition("_")[2]  # as in CATEGORY_NOT_DIGIT
        is_member = re.match(_CLASSES[class_name], character) is not None
        return not is_member if "NOT" in value.name else is_member
    low, high = value if kind.name == "RANGE" else (value, value)
    return bool(low <= ord(character) <= high)
