"""Whether a repair changed only the spelling of a broken reply, and none of its facts.

The repaired value is laid against the broken text, token by token. Every doubt counts as a change.
"""

import json
import re
from decimal import Decimal, InvalidOperation

from nimkit.errors import OutputError
from nimkit.reply.decoding import decode
from nimkit.reply.fixes import DOUBLE_QUOTED, fix
from nimkit.reply.scan import without_thought

_JSON_TOKEN = re.compile(rf"{DOUBLE_QUOTED}|[\[\]{{}}:,]|[^\s\[\]{{}}:,]+")
_CLOSERS = ("]", "}")
_CLOSING_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "`": "`"}
_LITERALS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_NOT_DATA = frozenset({*_LITERALS, "undefined", "nan", "infinity", "-infinity"})

_SPACE = re.compile(r"\s*")
_COLON = re.compile(r"\s*(?::|=>?)?")
_COMMA = re.compile(r"\s*[,;]")
_NEW_ITEM = re.compile(r"""[ \t\r]*[\n"'“\[{]""")
_BARE_KEY = re.compile(r"""[^\n"“\[\]{}<>:,=]+""")
_BARE_VALUE = re.compile(r"""[^\n"“\[\]{}<>:,;]+""")
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_ESCAPE = re.compile(r"""\\u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|\\u[0-9a-fA-F]{4}|\\["'\\/bfnrt]""")
_AFTER_STRING = re.compile(r"""\s*[,;:\]}"']""")

# Prose around the value may be left out, as long as nothing in it looks like data.
_PROSE = r"""[^\d"“\[\]{}:=]*+"""
_INTRODUCTION = re.compile(rf"{_PROSE}(?::\s*+(?:```\w*+\s*+)?)?(?=[\[{{])")
_ENDING = re.compile(rf"[\s,]*+[\]}}][\s,\]}}]*+{_PROSE}")
_FENCE = re.compile(r"```(?:\w*\r?\n)?")


def only_respells(broken: str, repaired_json: str) -> bool:
    """Whether `repaired_json` has exactly the keys and values of `broken`, each in the same place."""
    try:
        decode(repaired_json)
    except OutputError:
        return False
    tokens = _JSON_TOKEN.findall(repaired_json)
    text = without_thought(broken).strip()
    if tokens[0] not in ("[", "{"):
        text = _FENCE.sub("", text).strip()
    elif introduction := _INTRODUCTION.match(text):
        text = text[introduction.end() :]
    # Only `fix` knows which comments may go, but a bare quote inside a string misleads it.
    return _spells(text, tokens) or _spells(fix(text)[0], tokens)


def _spells(text: str, tokens: list[str]) -> bool:
    cursor = _Cursor(text)
    count = _count_before_last_closers(tokens)
    for index, token in enumerate(tokens[:count]):
        is_key = tokens[index + 1 : index + 2] == [":"]
        if not cursor.take(token, is_key=is_key):
            return False
    if count == len(tokens):
        return not cursor.rest.strip()
    # The last brackets may be miscounted. With none at all, the reply may have been cut.
    return _ENDING.fullmatch(cursor.rest) is not None


def _count_before_last_closers(tokens: list[str]) -> int:
    count = len(tokens)
    while tokens[count - 1] in _CLOSERS and tokens[count - 2] not in ("[", "{"):
        count -= 1
    return count


class _Cursor:
    """A place in the broken text. Each `take` moves past one token of JSON, or says that it is not there."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    @property
    def rest(self) -> str:
        return self._text[self._position :]

    def take(self, token: str, *, is_key: bool) -> bool:
        if token == ":":
            return self._skip(_COLON)
        if token == ",":
            return self._skip(_COMMA) or _NEW_ITEM.match(self._text, self._position) is not None
        if token in _CLOSERS:
            self._skip(_COMMA)
        self._skip(_SPACE)
        if token in ("[", "{", *_CLOSERS):
            return self._take_exactly(token)
        closing_quote = _CLOSING_QUOTES.get(self._text[self._position : self._position + 1])
        if closing_quote:
            return self._take_quoted(token, closing_quote)
        return self._take_bare(token, _BARE_KEY if is_key else _BARE_VALUE)

    def _skip(self, pattern: re.Pattern[str]) -> bool:
        found = pattern.match(self._text, self._position)
        if found:
            self._position = found.end()
        return found is not None

    def _take_exactly(self, wanted: str) -> bool:
        if not self._text.startswith(wanted, self._position):
            return False
        self._position += len(wanted)
        return True

    def _take_bare(self, token: str, pattern: re.Pattern[str]) -> bool:
        found = pattern.match(self._text, self._position)
        if not found:
            return False
        word = found[0].rstrip()
        self._position += len(word)
        if token.startswith('"'):
            is_data = word.lower() not in _NOT_DATA and any(character.isalnum() for character in word)
            return is_data and word == json.loads(token)
        if token in _LITERALS:
            return _LITERALS.get(word.lower()) == token
        return _same_number(word, token)

    def _take_quoted(self, token: str, closing_quote: str) -> bool:
        if token == "null":  # "null" is a word, and null is the lack of one
            return False
        wanted = json.loads(token) if token.startswith('"') else token
        self._position += 1
        if not all(self._take_character(character, closing_quote) for character in wanted):
            return False
        return self._take_exactly(closing_quote)

    def _take_character(self, character: str, closing_quote: str) -> bool:
        escape = _ESCAPE.match(self._text, self._position)
        if escape and _unescaped(escape[0]) == character:
            self._position = escape.end()
            return True
        if not self._take_exactly(character):
            return False
        # A bare quote where a string could end: the repair may have merged two strings into one.
        return character != closing_quote or not self._could_end_string()

    def _could_end_string(self) -> bool:
        following = _AFTER_STRING.match(self._text, self._position)
        if not following:
            return False
        is_closing_quote = following[0] in ('"', "'")  # as in "He said "no""
        return not is_closing_quote


def _unescaped(escape: str) -> str:
    if escape == "\\'":
        return "'"
    character: str = json.loads(f'"{escape}"')
    return character


def _same_number(word: str, token: str) -> bool:
    if not _NUMBER.fullmatch(word):
        return False
    try:
        return Decimal(word) == Decimal(token)
    except InvalidOperation:  # an exponent too large even for a Decimal
        return False
