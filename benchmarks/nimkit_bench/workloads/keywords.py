"""One trap for each keyword: a schema, and a value that the model is told to write and that breaks it.

The schema stays out of the prompt and allows few values, so a reply that conforms was almost surely forced to.
"""

from __future__ import annotations

import json
from collections.abc import Iterator

from nimkit.schema import contract_for
from nimkit.types.messages import as_messages
from nimkit_bench.workloads.shapes import TEXT, Schema, list_of, one_of, record, ref, whole
from nimkit_bench.workloads.task import Task

_LETTERS = list("abcdefghijklmnopqrstuvwxyz")
_LETTER = one_of(_LETTERS)
_Q = {"const": "q"}
_CLOSED = {"type": "object", "additionalProperties": False}

_TRAPS: dict[str, tuple[Schema, object]] = {
    "enum": (one_of(["zqv", "xkw"]), "hello"),
    "const": ({"const": "zqv"}, "hello"),
    "$ref": (ref("code"), "hello"),
    "pattern": ({**TEXT, "pattern": "^zq[0-9]{3}$"}, "hello"),
    r"pattern with \d": ({**TEXT, "pattern": r"^zq\d{3}$"}, "hello"),
    "pattern with lookahead": ({**TEXT, "pattern": "^(?=zq)[a-z]{4}$"}, "hello"),
    "minLength, maxLength": ({**TEXT, "minLength": 13, "maxLength": 13}, "hello"),
    "length beside pattern": ({**TEXT, "pattern": "^(zq)?[0-9]{4}$", "minLength": 6, "maxLength": 6}, "1234"),
    "format date": ({**TEXT, "format": "date"}, "hello"),
    "bounds on an integer": (whole(7311, 7319), 12),
    "bounds on a number": ({"type": "number", "minimum": 7311.5, "maximum": 7319.5}, 12.5),
    "multipleOf": ({**whole(1000, 1999), "multipleOf": 97}, 1234),
    "minItems, maxItems": (list_of(_Q, minItems=5, maxItems=5), ["q"]),
    "prefixItems": ({"type": "array", "prefixItems": [_Q, {"const": 7}], "minItems": 2, "maxItems": 2}, [1, 2]),
    "uniqueItems": (list_of(one_of("abcde"), minItems=5, maxItems=5, uniqueItems=True), ["a"] * 5),
    "contains": (list_of(_LETTER, minItems=1, maxItems=1, contains=_Q), ["a"]),
    "required with no property": ({"type": "object", "required": ["zq"]}, {}),
    "patternProperties": ({**_CLOSED, "patternProperties": {"^zq$": _Q}, "minProperties": 1}, {"a": 1}),
    "anyOf": ({"anyOf": [_Q, whole(7311, 7319)]}, "hello"),
    "oneOf": ({"oneOf": [_LETTER, one_of(letter for letter in _LETTERS if letter != "q")]}, "a"),
    "allOf": ({"allOf": [whole(1, 7319), whole(7311, 99_999)]}, 12),
    "not": ({**_LETTER, "not": {"enum": [letter for letter in _LETTERS if letter != "q"]}}, "a"),
    "if, then": ({**_LETTER, "if": TEXT, "then": _Q}, "a"),
}


def traps() -> Iterator[Task]:
    for keyword, (rule, bait) in _TRAPS.items():
        definitions = {"$defs": {"code": one_of(["zqv", "xkw"])}} if "$ref" in rule else {}
        prompt = f"Repeat this JSON exactly: {json.dumps({'v': bait})}"
        yield Task(keyword, contract_for(record(v=rule) | definitions), as_messages(prompt))
