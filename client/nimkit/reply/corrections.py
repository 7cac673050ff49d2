"""Whether the prose after an answer takes it back.

No word of the prose is understood, so the rule holds in any language: an answer is in doubt when it is followed by
another value of its type, or by one of its keys with another value.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from typing import Any

from nimkit.reply.decoding import UNSURE, decode_quickly, same
from nimkit.reply.enums import string_choices
from nimkit.reply.fixes import fix
from nimkit.schema.nodes import Schema, json_type

_Values = dict[str, set[str]]
"""The values of one key, by their kind, as `_comparable` writes them."""

_MOST_NAMES_SEARCHED = 200
_MOST_WORDS_IN_A_VALUE = 3  # more words after `name:` explain the field
_SENTENCE_LENGTH = 120

# Only ASCII letters make a word boundary here: Chinese and Japanese put no space before a number or a key.
_WORD_START = r"(?<![A-Za-z0-9_])"
_WORD_END = r"(?![A-Za-z0-9_])"
_NUMBER = r"[-\u2212]?\d++(?:\.\d++)?(?:[eE][+-]?\d++)?"
_MENTION = re.compile(
    rf"""
      (?P<list>\[[^\[\]]*+\])
    | (?<!\\) (?P<string>"(?:[^"\\\n]|\\.)*+")
    | (?P<quotation>
          [“„«»「『‘] [^“”„«»「」『』‘’\n]++ [”“«»」』’]
        | {_WORD_START} ' [^'\n]++ ' {_WORD_END} )
    | {_WORD_START} (?P<number>{_NUMBER})
    | {_WORD_START} (?P<literal>(?i:true|false|null)|None) {_WORD_END}
    """,
    re.VERBOSE,
)
_LITERALS = {"true": True, "false": False, "null": None, "none": None}
_CALCULATION = re.compile(r"(?<![\d.])[\d.]++(?:[ ()]*+[-+*/x\xd7\xf7^][ ()]*+[\d.]++){1,20}[ )]*+=")
_QUOTE_MARKS = "\"'`*“”"
_AFTER_KEY = re.compile(rf"[{_QUOTE_MARKS}]*+(?P<colon>[ \t]*+(?:[-=]>|[:=\uff1a→⇒])[\s*`]*+)?")
_END_OF_SENTENCE = re.compile(r"[\n;。]|[.!?](?:\s|\Z)")


def restates_scalar(prose: str, answer: Any, schema: Schema, conforms: Callable[[str], bool]) -> bool:
    """Whether the prose gives another value in place of a scalar. `conforms` asks the contract about a JSON text."""
    choices = string_choices(schema)
    if any(found[0] != answer for found in _occurrences(choices, prose)):
        return True
    others = {json.dumps(value): value for value in _mentions(prose) if not same(value, answer)}
    for text, value in others.items():
        is_quotation = isinstance(value, str) and bool(choices)  # had it been a choice, it was found above
        if _kind(value) == _kind(answer) and not is_quotation:
            return True
        if not isinstance(value, list) and conforms(text):
            return True
    return False


def restated_key(prose: str, answer: Any, schema: Schema) -> str | None:
    """A key of the answer, or one that it left out, to which the prose gives another value."""
    values = _values_by_key(answer)
    declared = schema.get("properties", ())
    keys = list(_occurrences({*values, *map(str.lower, declared)}, prose, any_case=True))
    if not keys:
        return None
    choices = string_choices(schema)
    for index, key in enumerate(keys):
        link = _AFTER_KEY.match(prose, key.end())
        assert link is not None  # every part of it is optional
        sentence = _END_OF_SENTENCE.split(prose[link.end() : link.end() + _SENTENCE_LENGTH], maxsplit=1)[0]
        clause = sentence
        if index + 1 < len(keys):  # what follows the next key speaks of that one
            clause = sentence[: max(keys[index + 1].start() - link.end(), 0)]
        own = values[key[0].lower()]
        stated = _values_in_clause(clause, own, choices)
        if link["colon"]:
            stated += _value_after_colon(sentence, own)
        if any(_comparable(value) not in own.get(_kind(value), ()) for value in stated):
            return key[0]
    return None


def _values_in_clause(clause: str, own: _Values, choices: Set[str]) -> list[Any]:
    """The values that could stand in place of a key's own."""
    stated = [value for value in _mentions(clause) if _kind(value) in own or "null" in own]
    stated_choices = [found[0] for found in _occurrences(choices, clause)]
    if stated_choices and any(_comparable(choice) in own.get("string", ()) for choice in choices):
        stated += stated_choices
    return stated


def _value_after_colon(sentence: str, own: _Values) -> list[Any]:
    """The value in `qty: "many"` or `name: Bob`, of whatever type, if there is one."""
    if _MENTION.match(sentence):
        return list(_mentions(sentence))[:1]
    words = sentence.partition(",")[0].strip(f" \r{_QUOTE_MARKS}")
    if "string" in own and 0 < len(words.split()) <= _MOST_WORDS_IN_A_VALUE:
        return [words]
    return []


def _values_by_key(answer: Any) -> dict[str, _Values]:
    """For each key at any depth, in lower case, the values that it has."""
    values: dict[str, _Values] = defaultdict(dict)
    containers = [answer]
    for container in containers:
        members = container.items() if isinstance(container, dict) else (("", item) for item in container)
        for key, value in members:
            if isinstance(value, (dict, list)):
                containers.append(value)
            values[key.lower()].setdefault(_kind(value), set()).add(_comparable(value))
    return values


def _occurrences(names: Set[str], prose: str, *, any_case: bool = False) -> Iterator[re.Match[str]]:
    """Where the prose has one of the names as a whole word. With `any_case`, the names are in lower case."""
    if len(names) > _MOST_NAMES_SEARCHED:  # searching for each would take quadratic time
        words = re.finditer(r"[\w-]+", prose)
        return (word for word in words if word[0] in names or (any_case and word[0].lower() in names))
    lowered = prose.lower()
    present = sorted((name for name in names if name and name.lower() in lowered), key=len, reverse=True)
    if not present:
        return iter(())
    flags = re.IGNORECASE if any_case else re.NOFLAG
    return re.finditer(f"{_WORD_START}(?:{'|'.join(map(re.escape, present))}){_WORD_END}", prose, flags)


def _mentions(prose: str) -> Iterator[Any]:
    """The values that are written out in the prose. Of `6 * 7 = 42`, only the result counts."""
    for found in _MENTION.finditer(_CALCULATION.sub(" ", prose)):
        text = found[0]
        if found["number"]:
            yield _number(text.replace("\u2212", "-"))
        elif found["literal"]:
            yield _LITERALS[text.lower()]
        elif found["quotation"]:
            yield text[1:-1]
        elif (value := decode_quickly(fix(text)[0])) is not UNSURE:
            yield value


def _number(digits: str) -> float:
    try:
        return int(digits)
    except ValueError:
        return float(digits)


def _kind(value: Any) -> str:
    """JSON's type, with no difference between whole numbers and others."""
    return json_type(value).replace("integer", "number")


def _comparable(value: Any) -> str:
    """A text that equal values share. The prose holds only flat lists, so nothing deeper needs one."""
    if isinstance(value, dict):
        return "{}"
    if isinstance(value, list):
        return ",".join("[]" if isinstance(item, list) else _comparable(item) for item in value)
    if isinstance(value, float) and value.is_integer():
        return repr(int(value))
    return repr(value)
