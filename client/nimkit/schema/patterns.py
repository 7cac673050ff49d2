"""Regular expressions: Python's syntax made portable, and the subset that engines compile."""

from __future__ import annotations

import re
import string
import sys

_TOKEN = re.compile(
    r"\\(?:[pP]\{[^}]{0,60}\}|[xu]\{\w{1,8}\}|x\w\w|u\w{4}|.)"  # escape
    r"|\[\^?(?:\[:\w+:\]|\\.|[^\]\\])*+\]?"  # class
    r"|\(\?(?:P?<\w+>|P=\w+\)|<?.)"  # group with a mark
    r"|(?:[*+?]|\{(?:\d{1,9}(?:,\d{0,9})?|,\d{1,9})\})[?+]?"  # quantifier
    r"|.",
    re.DOTALL,
)
_CLASS_ITEM = re.compile(r"\\(?:x\w\w|u\w{4}|.)|.", re.DOTALL)
_LOOSE_HYPHEN = re.compile(r"(\\[dwsDWS])-(?!\])|(?<!\[)-(?=\\[dwsDWS])|\\.")
_PORTABLE = {r"\Z": "$", r"\A": "^", "{": r"\{", "}": r"\}", "[^]": r"[\s\S]"}

# Engines put a pattern between the quotes as it stands, so it must match nothing that JSON escapes.
_PLAIN = frozenset(map(chr, range(0x20, 0x7F))) - set('"\\')
_SHORTHANDS = {r"\d": string.digits, r"\w": string.ascii_letters + string.digits + "_"}
_RANGES = (string.digits, string.ascii_uppercase, string.ascii_lowercase)
_MAX_REPEATS = 256  # engines unroll counted repeats, and llama.cpp refuses 2,000
_MAX_LENGTH = 1_000
_FIXED_COST = 500


def portable(pattern: str) -> str:
    """The same pattern without the syntax that Python takes and the validator refuses."""
    return "".join(map(_portable_token, _TOKEN.findall(pattern)))


def _portable_token(token: str) -> str:
    if token in _PORTABLE:
        return _PORTABLE[token]
    if token.startswith("{,"):
        return "{0" + token[1:]
    if token.startswith("["):
        return _LOOSE_HYPHEN.sub(_escape_hyphen, token)
    return token


def _escape_hyphen(match: re.Match[str]) -> str:
    """Beside a shorthand, Python takes a hyphen for itself, and the validator for a broken range."""
    if match[1] or match[0] == "-":
        return match[0][:-1] + r"\-"
    return match[0]  # any other escape, matched only to be stepped over


def cost(pattern: str) -> int:
    """Roughly the size of a compiled pattern, and so the time that compiling it takes."""
    groups: list[list[int]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token.startswith("("):
            groups.append([])
        elif token == ")" and len(groups) > 1:
            size = sum(groups.pop())
            groups[-1].append(size)
        elif re.match(r"\{.", token) and groups[-1]:
            repeats = _counts(token)[-1] or 1
            groups[-1][-1] = min(groups[-1][-1] * repeats, sys.maxsize)
        else:
            groups[-1].append(_token_cost(token))
    return _FIXED_COST + sum(map(sum, groups))


def _token_cost(token: str) -> int:
    if re.search(r"\\[pP]", token):  # a Unicode class has hundreds of ranges
        return 200
    return 1 if token.isalnum() else 5


def _counts(quantifier: str) -> list[int]:
    return [int(count) for count in re.findall(r"\d+", quantifier)]


def for_engines(pattern: str, *, unicode_words: bool) -> str | None:
    """An anchored pattern in plain words that matches what `pattern` does, if there is one."""
    if len(pattern) > _MAX_LENGTH:
        return None
    if unicode_words and r"\w" in pattern:  # an ASCII class would block letters that the type allows
        return None
    branches = _top_branches(_TOKEN.findall(pattern))
    if not all(map(_is_anchored, branches)):  # engines match the whole string, and JSON Schema any part
        return None
    simple = [_simplify(tokens[1:-1]) for tokens in branches]
    if None in simple:
        return None
    body = "|".join(filter(None, simple))
    if re.search(r"[(|][|)]", body):  # an empty alternative
        return None
    return f"^({body})$" if len(simple) > 1 else f"^{body}$"


def _is_anchored(tokens: list[str]) -> bool:
    return len(tokens) > 2 and tokens[0] == "^" and tokens[-1] == "$"


def _top_branches(tokens: list[str]) -> list[list[str]]:
    branches: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        if token.startswith("("):
            depth += 1
        elif token == ")":
            depth -= 1
        if token == "|" and not depth:
            branches.append([])
        else:
            branches[-1].append(token)
    return branches


def _simplify(tokens: list[str]) -> str | None:
    words: list[str] = []
    groups = [[1]]  # for each open group, the unrolled size of each thing in it
    for token in tokens:
        if token in ("(", "(?:") or re.fullmatch(r"\(\?P?<\w+>", token):
            words.append("(")
            groups.append([1])
        elif token == ")" and len(groups) > 1:
            words.append(")")
            size = max(groups.pop())
            groups[-1].append(size)
        elif token == "|":
            words.append("|")
        elif token[0] in "*+?{":
            if not words or words[-1][0] in "(|*+?{":
                return None
            word, size = _repeat(token, groups[-1][-1])
            groups[-1][-1] = size
            words.append(word)
        else:
            characters = _characters(token)
            if not characters or not characters <= _PLAIN:
                return None
            words.append(_class(characters))
            groups[-1].append(1)
    return "".join(words) if len(groups) == 1 else None


def _repeat(token: str, size: int) -> tuple[str, int]:
    """A greedy quantifier, and the size of what it repeats once unrolled."""
    if token[0] != "{":
        return token[0], size
    counts = _counts(token)
    if 0 < size * counts[-1] <= _MAX_REPEATS:
        return token.rstrip("?+"), size * counts[-1]
    unbounded = "+" if counts[0] else "*"
    return unbounded, size


def _characters(token: str) -> set[str] | None:
    """The characters that one token matches, if it lists them."""
    if token in ("^", "$", ".", ")") or token.startswith("("):
        return None
    if not token.startswith("["):
        return _item(token)
    has_set_operations = re.search(r"(?<!\\)\[|&&|--|~~", token[1:])
    if token.startswith("[^") or has_set_operations:
        return None
    items = _CLASS_ITEM.findall(token[1:-1])
    found: set[str] = set()
    while items:
        characters = _item(items.pop(0))
        if characters and len(items) > 1 and items[0] == "-":
            characters = _range(characters, _item(items[1]))
            del items[:2]
        if not characters:
            return None
        found |= characters
    return found


def _range(first: set[str], last: set[str] | None) -> set[str] | None:
    """It stops at DEL, which is enough to show that a range is not plain ASCII."""
    if not last:
        return None
    end = min(ord(max(last)), 0x7F)
    return set(map(chr, range(ord(min(first)), end + 1)))


def _item(item: str) -> set[str] | None:
    if item in _SHORTHANDS:
        return set(_SHORTHANDS[item])
    is_escaped_mark = len(item) == 2 and not item[1].isalnum() and item[1] not in "<>"
    if len(item) == 1 or is_escaped_mark:
        return {item[-1]}
    return None


def _class(characters: set[str]) -> str:
    if len(characters) == 1:
        (only,) = characters
        if only.isalnum() or only in " _-:/@,=#%":
            return only
    body = ""
    for members in _RANGES:
        present = "".join(char if char in characters else " " for char in members)
        for run in present.split():
            body += f"{run[0]}-{run[-1]}" if len(run) > 2 else run
    marks = sorted(char for char in characters if not char.isalnum() and char != "-")
    for mark in marks:
        body += rf"\x{ord(mark):02X}" if mark in "[]^" else mark
    if "-" in characters:
        body += "-"  # last, where it cannot be read as a range
    return f"[{body}]"
