"""The undamaged answer: what the prompt's schema asks for, as far as the constraint allows."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from random import Random
from typing import Any

from nimkit_mock.draft import Drafter, TooLarge, validator
from nimkit_mock.grammar import ANY_JSON, ANY_OBJECT, Constraint, compiled
from nimkit_mock.patterns import matching
from nimkit_mock.quoting import Quoter
from nimkit_mock.script import Reply
from nimkit_mock.short_type import INTRODUCTION, read_short_type
from nimkit_mock.words import sentence

_DRAFTS = 6
_MAX_FALSE_STARTS = 100
_OBJECT_START = re.compile(r'\{\s*"')
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_SCHEMA_KEYWORDS: dict[str, type] = {
    **dict.fromkeys(("properties", "patternProperties", "$defs", "definitions"), dict),
    **dict.fromkeys(("enum", "anyOf", "oneOf", "allOf", "type", "required"), list),
    **dict.fromkeys(("$ref", "$schema"), str),
    "const": object,
}
# Schemas come from callers and may be malformed in any way; a model would answer all the same.
_NO_DRAFT = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def schema_in(messages: list[tuple[str, str]]) -> str | None:
    """The JSON Schema that a model would answer: the last in the instructions, else the user's, else a tool's."""
    for roles in (("system", "developer"), ("user",), ("tool",)):
        for role, text in reversed(messages):
            if role in roles and (found := _short_type(text) or _last_schema(text)):
                return found
    return None


def _short_type(text: str) -> str | None:
    _, introduction, written = text.partition(INTRODUCTION)
    if not introduction:
        return None
    return _as_json_schema(written)


@lru_cache(maxsize=256)
def _as_json_schema(short_type: str) -> str | None:
    schema = read_short_type(short_type)
    if schema is None:
        return None
    return json.dumps(schema)


def _last_schema(text: str) -> str | None:
    found = None
    position = 0
    false_starts = 0
    while false_starts < _MAX_FALSE_STARTS and (start := _OBJECT_START.search(text, position)):
        try:
            value, position = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
            false_starts += 1
            continue
        if _is_schema(value):
            found = text[start.start() : position]
    return found


def _is_schema(value: dict[str, Any]) -> bool:
    if value.get("type") in _TYPES:
        return True
    return any(isinstance(value[keyword], kind) for keyword, kind in _SCHEMA_KEYWORDS.items() if keyword in value)


@lru_cache(maxsize=256)
def write(asked: str | None, constraint: Constraint | None, seed: int, prose_words: int) -> Reply:
    random = Random(seed)
    if constraint is None:
        return Reply(next(_drafts(asked, random), None) or sentence(random, prose_words))
    grammar, candidate = compiled(constraint), ""
    for candidate in _candidates(asked, constraint, random, prose_words):
        if grammar.allows(candidate):
            return Reply(candidate)
    # No draft passes, so the grammar writes the rest of the last one, and failing that the whole text.
    for start in (candidate, "", ""):
        text, ended = grammar.steer(start, random)
        if ended:
            return Reply(text)
    return Reply(text, "length")


def quote(asked: str | None, constraint: Constraint | None, seed: int, source: str) -> Reply | None:
    """An answer made of pieces of the source. None if there is no schema, or its constraint refuses the answer."""
    schemas = [asked]
    if constraint and constraint.kind == "json":
        schemas.append(constraint.source)
    for schema in filter(None, schemas):
        with suppress(TooLarge, *_NO_DRAFT):
            text = json.dumps(Quoter(json.loads(schema), Random(seed), source).answer(), ensure_ascii=False)
            if constraint is None or compiled(constraint).allows(text):
                return Reply(text)
    return None


def _candidates(asked: str | None, constraint: Constraint, random: Random, prose_words: int) -> Iterator[str]:
    if constraint.kind == "choice":
        yield str(random.choice(json.loads(constraint.source)))
    elif constraint.kind == "regex":
        yield matching(constraint.source, random)
    elif constraint.kind == "json":
        yield from _drafts(asked, random)
        if asked:  # a constraint may demand the fields that the prompt calls optional
            yield from _drafts(json.dumps(json.loads(asked, object_hook=_with_all_required)), random)
        if constraint in (ANY_JSON, ANY_OBJECT):
            yield json.dumps({"answer": sentence(random, prose_words)})
        yield from _drafts(constraint.source, random)


def _with_all_required(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("type") == "object" and isinstance(node.get("properties"), dict):
        return node | {"required": list(node["properties"])}
    return node


def _drafts(schema: str | None, random: Random) -> Iterator[str]:
    """Full values first and bare ones later; those that do not conform come last."""
    if schema is None:
        return
    root = json.loads(schema)
    conforms = validator(schema)
    rejects = []
    for attempt in range(_DRAFTS):
        try:
            value = Drafter(root, random, full=attempt < _DRAFTS // 2).value(root)
            text, is_good = json.dumps(value, ensure_ascii=False), conforms(value)
        except TooLarge:
            break
        except _NO_DRAFT:
            continue
        if is_good:
            yield text
        else:
            rejects.append(text)
    if not rejects:
        return
    with suppress(ValueError):
        text, ended = compiled(Constraint("json", schema)).steer(rejects[0], random)
        if ended and conforms(json.loads(text)):
            yield text
    yield from rejects
