"""Which differences in spacing and punctuation leave a string the same."""

import re
import unicodedata
from itertools import accumulate

from nimkit.extraction.search.words import WORD

_EMAIL_OR_URL = re.compile(r"\w@\w|://|\bwww\.")
_HOST_OR_FILE = re.compile(r"[\w.-]{2,253}\.[a-z]{2,4}(?:/\S*)?")
_DIGIT_GROUPING = frozenset("()/-")
_INSIDE_WORD = frozenset(["", "-", "'", ".", "_", "・", "·"])
_WORDS_IN_PUNCTUATION = "#%&@‰"
_DECORATION = "™℠®©|`^~"
_SPACED_SIGN = re.compile(r"\s-[$€£¥]?\Z")


def is_address(folded: str) -> bool:
    """An e-mail address, a URL, or the name of a host or a file."""
    if "." not in folded and "@" not in folded:
        return False
    return bool(_EMAIL_OR_URL.search(folded) or _HOST_OR_FILE.fullmatch(folded))


def symbols(gap: str) -> str:
    """What a gap says in itself, as + & # $ and emoji do."""
    return "".join(character for character in gap if _is_symbol(character))


def same_inside(value: str, found: str) -> bool:
    """Whether two folded strings with the same letters and digits differ only in gaps that do not count."""
    if is_address(value) or _EMAIL_OR_URL.search(found):
        return _same_address(value, found)
    if value.split() == found.split():
        return True
    letters, value_gaps = _take_apart(value)
    _, found_gaps = _take_apart(found)
    regrouped = []
    for offset in value_gaps.keys() | found_gaps.keys():
        ours, theirs = value_gaps.get(offset, ""), found_gaps.get(offset, "")
        if ours == theirs:
            continue
        if not letters[offset - 1 : offset + 1].isdigit():
            if not _same_gap(ours, theirs, before_digit=letters[offset].isdigit()):
                return False
        elif not _same_separator(ours, theirs):
            regrouped.append((offset, ours, theirs))
    return not regrouped or _is_regrouped_number(letters, regrouped)


def _is_symbol(character: str) -> bool:
    if character in _DECORATION:
        return False
    return character in _WORDS_IN_PUNCTUATION or unicodedata.category(character)[0] in "SN"


def _take_apart(text: str) -> tuple[str, dict[int, str]]:
    """The letters and digits, and each gap by the number of them before it."""
    parts = WORD.split(text)
    words = parts[1::2]
    return "".join(words), dict(zip(accumulate(map(len, words)), parts[2:-1:2], strict=False))


def _without_spaces(gap: str) -> str:
    return "".join(gap.split())


def _same_address(value: str, found: str) -> bool:
    if "@" in value or "/" in value:
        # It may be wrapped, but a space inside it makes it another address.
        return value.split() == found.split() or value == "".join(line.strip() for line in found.splitlines())
    return _without_spaces(value) == _without_spaces(found)


def _same_gap(ours: str, theirs: str, *, before_digit: bool) -> bool:
    if symbols(ours) != symbols(theirs):
        # "Order #12" is "Order 12", but "C# 12" is not "C 12".
        marks_a_number = before_digit and " #" in ours + theirs
        return marks_a_number and symbols(ours + theirs) == "#"
    if before_digit and _changes_number(ours) != _changes_number(theirs):
        return False
    if not ours or not theirs:
        # One word is not two that a comma or the end of a sentence parts.
        return _without_spaces(ours + theirs) in _INSIDE_WORD or before_digit
    return True


def _changes_number(gap: str) -> bool:
    """Whether the gap ends in the sign or the decimal point of the number after it."""
    return gap.endswith(" .") or _SPACED_SIGN.search(gap[-3:]) is not None


def _same_separator(ours: str, theirs: str) -> bool:
    """Between digits: "4, 2025" is "4 2025" and "10 - 20" is "10-20", but "12, 5" is not "12,5"."""
    if not ours or not theirs or _changes_number(ours) != _changes_number(theirs):
        return False
    if ours in (".", ",") or theirs in (".", ","):
        return False
    if _without_spaces(ours) == _without_spaces(theirs):
        return True
    both_part_words = any(map(str.isspace, ours)) and any(map(str.isspace, theirs))
    return both_part_words and symbols(ours) == symbols(theirs)


def _is_regrouped_number(letters: str, changes: list[tuple[int, str, str]]) -> bool:
    """Telephone, account and postal numbers are grouped at will. In a short number a gap makes another value."""
    for offset, ours, theirs in changes:
        marks = set(_without_spaces(ours + theirs))
        if ours and theirs and len(changes) > 1:  # 555.123.4567 has no decimal point
            marks = {"-" if mark == "." else mark for mark in marks}
        if not marks <= _DIGIT_GROUPING:
            return False
        before, after = letters[max(0, offset - 7) : offset], letters[offset : offset + 7]
        digits = len(before) - len(before.rstrip("0123456789")) + len(after) - len(after.lstrip("0123456789"))
        if digits < (7 if marks else 5):
            return False
    # A hyphen may come or go. One that moves, as from 2025-1-11 to 2025-11-1, makes another value.
    lost = any(ours.strip() and not theirs for _, ours, theirs in changes)
    gained = any(theirs.strip() and not ours for _, ours, theirs in changes)
    return not (lost and gained)
