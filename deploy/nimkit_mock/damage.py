"""The ways in which models spoil a good answer, each with the outcome that a careful reader reports."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from nimkit_mock.script import Reply

_MAX_EDITS = 50
_STRING = r'"(?:[^"\\]|\\.)*"'
_NUMBER = r"-?\d[\d.eE+-]*"


@dataclass(frozen=True)
class Answer:
    """A good answer, and what it takes to spoil it convincingly."""

    text: str
    schema: str
    conforms: Callable[[Any], bool]
    another: Callable[[], str | None]  # a different answer that conforms too
    room: int  # characters that the token budget allows

    @property
    def is_container(self) -> bool:
        return self.text[0] in "{[" and len(self.text) > 2


Spoiler = Callable[[Answer], Reply | str | None]  # None: this answer cannot be spoilt in this way


class Damage(NamedTuple):
    outcome: str
    spoil: Spoiler


def _wrap(template: str, *, containers_only: bool = False) -> Spoiler:
    """In the template, @ stands for the answer, ~ for another one and $ for the schema."""

    def spoil(answer: Answer) -> str | None:
        other = answer.another() if "~" in template else ""
        if other is None or (containers_only and not answer.is_container):
            return None
        parts = {"@": answer.text, "~": other, "$": answer.schema}
        return re.sub("[@~$]", lambda mark: parts[mark[0]], template)

    return spoil


def _among_prose(template: str) -> Spoiler:
    return _wrap(template, containers_only=True)  # a bare number or word in prose is no JSON


def _edits(answer: Answer, pattern: str, replacement: str) -> Iterator[str]:
    """The answer with one match replaced, for each match that does not start inside a string."""
    if answer.is_container:
        for match in re.finditer(f"(?P<it>{pattern})|{_STRING}", answer.text):
            if match["it"] is not None:
                yield answer.text[: match.start()] + match.expand(replacement) + answer.text[match.end() :]


def _edit(pattern: str, replacement: str) -> Spoiler:
    return lambda answer: next(_edits(answer, pattern, replacement), None)


def _break(pattern: str, replacement: str) -> Spoiler:
    """The first such edit that really breaks the schema."""

    def spoil(answer: Answer) -> str | None:
        for text in islice(_edits(answer, pattern, replacement), _MAX_EDITS):
            if not answer.conforms(json.loads(text)):
                return text
        return None

    return spoil


def _wrong_value(answer: Answer) -> Reply | str | None:
    wrong = ('{"unexpected": true}', '["unexpected"]', "null")
    fallback = next((text for text in wrong if not answer.conforms(json.loads(text))), None)
    return _break(rf"(?<=: )(?:{_STRING}|{_NUMBER})", "[[]]")(answer) or fallback


def _without_a_key(answer: Answer) -> str | None:
    value = json.loads(answer.text)
    if not isinstance(value, dict):
        return None
    for missing in value:
        rest = {key: item for key, item in value.items() if key != missing}
        if not answer.conforms(rest):
            return json.dumps(rest, ensure_ascii=False)
    return None


def _cut(pattern: str, finish_reason: str) -> Spoiler:
    """Cut after the last match, which leaves the outermost value open."""

    def spoil(answer: Answer) -> Reply | None:
        ends = [match.end() for match in re.finditer(pattern, answer.text[:-1])]
        if not ends or not answer.is_container:
            return None
        return Reply(answer.text[: ends[-1]], finish_reason)

    return spoil


def _cut_in_half(answer: Answer) -> Reply:
    return Reply(answer.text[: len(answer.text) // 2], "length")


def _run_on(answer: Answer) -> Reply:
    return Reply(answer.text[:1].ljust(min(answer.room, 65_536)), "length")


def _echo(answer: Answer) -> str | None:
    schema = json.loads(answer.schema)
    if answer.conforms(schema):
        return None
    return json.dumps(schema, indent=1)


def _indented(answer: Answer) -> str:
    text = json.dumps(json.loads(answer.text), indent=2, ensure_ascii=False)
    return f"Done.\n\n```json\n{text}\n```\n".replace("\n", "\r\n")


_VALUE = r"(?<=[ \[])"  # what comes before a value
_INTEGER = _VALUE + r"-?\d+(?=[,}\]])"
_TEXT = _VALUE + _STRING + r"(?=[,}\]])"
_PLAIN_TEXT = r'(?<=: )"(?P<text>[^"\\]*)"'
_SCALAR = rf"{_STRING}|{_NUMBER}|true|false|null"

_BY_OUTCOME: Mapping[str, Mapping[str, Spoiler]] = {
    "direct": {
        "bom": _wrap("\ufeff@"),
        "integer_as_float": _edit(_INTEGER, r"\g<it>.0"),
        "think_decoy": _wrap("<think>\nPerhaps ~. No, let me read it again.\n</think>\n@"),
        "think_close_only": _wrap("Perhaps ~. No, let me read it again.\n</think>\n@"),
    },
    "fenced": {
        "fence_json": _wrap("Here is the result.\n\n```json\n@\n```"),
        "fence_untagged": _wrap("```\n@\n```"),
        "fence_other_tag": _wrap("```javascript\n@\n```"),
        "fence_unclosed": _wrap("```json\n@"),
        "crlf": _indented,
    },
    "scanned": {
        "prose_around": _among_prose("Certainly! The result is @ and I hope that it helps."),
        "prose_braces_before": _among_prose("I replaced each {placeholder} as asked: @"),
        "prose_braces_after": _among_prose("@\n\nPut it where the template says {value}."),
        "schema_echo": _among_prose("You asked for $ so my answer is @"),
        "same_object_twice": _among_prose("@\n\nTo repeat: @"),
    },
    "syntax": {
        "trailing_comma": _edit(r"[}\]]\Z", r",\g<it>"),
        "comments": _edit(r"\A[{\[]", r"\g<it> /* as requested */ "),
        "single_quotes": _edit(r'"(?P<text>[^"\'\\]*)"', r"'\g<text>'"),
        "python_literals": _edit("true", "True"),
        "raw_newline": _edit(_PLAIN_TEXT, r'"\g<text>\n"'),
        "unquoted_keys": _edit(r'"(?P<key>[A-Za-z_]\w*)":', r"\g<key>:"),
        "nan": _edit(_NUMBER, "NaN"),
        "ellipsis": _edit(r"[}\]]\Z", r", ...\g<it>"),
        "unescaped_quotes": _edit(_PLAIN_TEXT, r'"the "\g<text>" one"'),
    },
    "truncated": {
        "cut_length": _cut_in_half,
        "cut_list_length": _cut(r"\[[^\[\]]*,", "length"),
        "cut_string_length": _cut(r': "\w', "length"),
        "cut_number_length": _cut(r": \d", "length"),
        "cut_stop": _cut(r"(?s).+", "stop"),
        "cut_outer_complete_inner": _cut(r"[}\]]", "stop"),
        "think_unclosed": _wrap("<think>\nIt could be @, although"),
        "runaway": _run_on,
    },
    "ambiguous": {
        "two_different_objects": _among_prose("Either @ or ~ would fit."),
        "duplicate_keys": _edit(rf"(?P<key>{_STRING}): (?:{_SCALAR})", r'\g<key>: "at first", \g<it>'),
    },
    "shape": {
        "wrong_type": _wrong_value,
        "bool_for_number": _break(_NUMBER, "true"),
        "fraction_for_integer": _break(_INTEGER, r"\g<it>.5"),
        "string_for_integer": _break(_INTEGER, r'"\g<it>"'),
        "null_not_allowed": _break(rf"(?<=: )(?:{_SCALAR})", "null"),
        "enum_mismatch": _break(_TEXT, '"none of these"'),
        "extra_key": _break(r'\{(?=")', '{"unasked": 1, '),
        "missing_required": _without_a_key,
        "schema_only": _echo,
    },
    "no_json": {
        "prose_only": _wrap("I looked into it, and everything seems to be in order."),
        "empty": _wrap(""),
        "null_content": lambda _: Reply(None),
    },
    "refused": {
        "content_filter": lambda _: Reply("", "content_filter"),
        "refusal": lambda _: Reply(refusal="I cannot help with that."),
    },
}

_KINDS = {kind: Damage(outcome, spoil) for outcome, kinds in _BY_OUTCOME.items() for kind, spoil in kinds.items()}
# An outcome's name stands for its first kind, which suits nearly every answer.
DAMAGE: Mapping[str, Damage] = _KINDS | {outcome: _KINDS[next(iter(kinds))] for outcome, kinds in _BY_OUTCOME.items()}
