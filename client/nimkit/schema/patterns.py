"""Regular expressions: Python's spellings made portable, and the subset that engines compile."""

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
    """The same pattern without the spellings that Python takes and the validator refuses."""
    return "".join(map(_portable_token, _TOKEN.findall(pattern)))


def _portable_token(token: str) -> str:
    if token in _PORTABLE:
        return _PORTABLE[token]
    if token.startswith("{,"):
        return "{0" + token[1:]
    if token.startswith("["):
        return _LOOSE_HYPHEN.sub(lambda m: m[0][:-1] + r"\-" if m[1] or m[0] == "-" else m[0], token)
    return token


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
            groups[-1][-1] = min(groups[-1][-1] * (_counts(token)[-1] or 1), sys.maxsize)
        else:
            wide = re.search(r"\\[pP]", token)  # a Unicode class has hundreds of ranges
            groups[-1].append(200 if wide else 1 if token.isalnum() else 5)
    return _FIXED_COST + sum(map(sum, groups))


def _counts(quantifier: str) -> list[int]:
    return [int(count) for count in re.findall(r"\d+", quantifier)]


def for_engines(pattern: str, *, unicode_words: bool) -> str | None:
    """An anchored pattern in plain words that matches what `pattern` does, if there is one."""
    if len(pattern) > _MAX_LENGTH or (unicode_words and r"\w" in pattern):
        return None
    branches = _top_branches(_TOKEN.findall(pattern))
    if not all(len(tokens) > 2 and tokens[0] == "^" and tokens[-1] == "$" for tokens in branches):
        return None
    spelt = [_spell(tokens[1:-1]) for tokens in branches]
    if None in spelt:
        return None
    body = "|".join(filter(None, spelt))
    if re.search(r"[(|][|)]", body):  # an empty alternative
        return None
    return f"^({body})$" if len(spelt) > 1 else f"^{body}$"


def _top_branches(tokens: list[str]) -> list[list[str]]:
    branches: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += token.startswith("(") - (token == ")")
        if token == "|" and not depth:
            branches.append([])
        else:
            branches[-1].append(token)
    return branches


def _spell(tokens: list[str]) -> str | None:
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
            word, groups[-1][-1] = _repeat(token, groups[-1][-1])
            words.append(word)
        elif (characters := _characters(token)) and characters <= _PLAIN:
            words.append(_class(characters))
            groups[-1].append(1)
        else:
            return None
    return "".join(words) if len(groups) == 1 else None


def _repeat(token: str, size: int) -> tuple[str, int]:
    """A greedy quantifier, and the size of what it repeats once unrolled."""
    if token[0] != "{":
        return token[0], size
    counts = _counts(token)
    if 0 < size * counts[-1] <= _MAX_REPEATS:
        return token.rstrip("?+"), size * counts[-1]
    return "+" if counts[0] else "*", size


def _characters(token: str) -> set[str] | None:
    """The characters that one token matches, if it lists them."""
    if not token.startswith("["):
        return None if token in ("^", "$", ".", ")") or token.startswith("(") else _item(token)
    if token.startswith("[^") or re.search(r"(?<!\\)\[|&&|--|~~", token[1:]):
        return None
    items, found = _CLASS_ITEM.findall(token[1:-1]), set[str]()
    while items:
        characters = _item(items.pop(0))
        if characters and len(items) > 1 and items[0] == "-":
            last, items = _item(items[1]), items[2:]
            characters = last and set(map(chr, range(ord(min(characters)), min(ord(max(last)), 0x7F) + 1)))
        if not characters:
            return None
        found |= characters
    return found


def _item(item: str) -> set[str] | None:
    if item in _SHORTHANDS:
        return set(_SHORTHANDS[item])
    if len(item) == 1 or (len(item) == 2 and not item[1].isalnum() and item[1] not in "<>"):
        return {item[-1]}
    return None


def _class(characters: set[str]) -> str:
    if len(characters) == 1 and ((only := min(characters)).isalnum() or only in " _-:/@,=#%"):
        return only
    spelt = ""
    for members in _RANGES:
        for run in re.findall(r"\w+", "".join(char if char in characters else " " for char in members)):
            spelt += f"{run[0]}-{run[-1]}" if len(run) > 2 else run
    marks = sorted(char for char in characters if not char.isalnum() and char != "-")
    spelt += "".join(rf"\x{ord(mark):02X}" if mark in "[]^" else mark for mark in marks)
    return f"[{spelt}{'-' * ('-' in characters)}]"
