"""What commands write of a call: the value that the type built, and errors that do not give away what it masks."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import Any

from nimkit.errors import NimkitError, OutputError
from nimkit.schema import Contract
from nimkit.schema.nodes import compact, walk
from nimkit.types.result import Result

_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.)*+")|\s+')
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # allowed in a JSON string, yet many readers split lines there
_WORD = re.compile(r"\w+")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*+"?|(?<!\w)'(?:[^'\\]|\\.)*+'?""")
_KEY_IN_PATH = re.compile(r'\.(?P<name>[^.\[]+)|\[(?P<quoted>"(?:[^"\\]|\\.)*+")\]')
_STRUCK = "***"
_SHORTEST_SECRET = 3


def one_line(text: str) -> str:
    """A JSON text without its white space. It is not decoded, so every digit stays."""
    compact = _STRING_OR_SPACE.sub(r"\1", text)
    return _LINE_BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", compact)


def built_line(contract: Contract[Any], result: Result[Any]) -> str:
    """The JSON of the value, on one line. Under a JSON Schema that is the reply itself."""
    if not contract.is_type:
        return one_line(result.json)
    return one_line(contract.built_json(result.value, result.json))


def table_line(contract: Contract[Any], result: Result[Any]) -> str:
    """The same with each field under its first name, whichever of its aliases the model wrote."""
    if not contract.is_type:
        return one_line(result.json)
    return one_line(contract.built_json(result.value, "null"))


def rebuilt_line(contract: Contract[Any], reply: str, *, for_table: bool = False) -> str | None:
    """The same for a reply that was stored as the model wrote it. None if the contract now refuses it."""
    try:
        value = contract.validate(json.loads(reply), reply)
    except OutputError:
        return None
    if not contract.is_type:
        return one_line(reply)
    return one_line(contract.built_json(value, "null" if for_table else reply))


def findings_of(contract: Contract[Any], result: Result[Any], line: str) -> dict[str, Any]:
    """What an extraction found, as JSON data. Only `dropped_values` has any of the text or of the reply."""

    def strike_key(step: re.Match[str]) -> str:
        """A validator may mask the keys of a map. `line` is the JSON of the value."""
        key = step["quoted"] or compact(step["name"])
        if key in _declared_keys(contract) or f"{key}:" in line:
            return step[0]
        return f'["{_STRUCK}"]'

    def safe(path: str) -> str:
        return _KEY_IN_PATH.sub(strike_key, path) if contract.is_type else path

    findings: dict[str, Any] = {
        "evidence": {safe(path): [span.start, span.end] for path, span in result.evidence.items()},
        "dropped": [safe(each.path) for each in result.dropped],
    }
    if result.dropped:
        findings["dropped_values"] = [each.value for each in result.dropped]
    if ambiguous := [safe(path) for path, span in result.evidence.items() if span.ambiguous]:
        findings["ambiguous"] = ambiguous
    if result.confidence:
        findings["confidence"] = {safe(path): round(share, 6) for path, share in result.confidence.items()}
    return findings


@lru_cache(256)
def _declared_keys(contract: Contract[Any]) -> set[str]:
    """Each as JSON."""
    return {compact(key) for node in walk(contract.declared.root) for key in node.get("properties", ())}


def safe_message(contract: Contract[Any], error: NimkitError) -> str:
    """The error's message. Under a type, without the reply's values: no validator has had its turn to mask them."""
    message = str(error)
    if not (contract.is_type and isinstance(error, OutputError)):
        return message
    public = set(_WORD.findall(contract.text))
    replies = " ".join(_unescaped(attempt.text) for attempt in error.attempts)
    private = {word for word in _WORD.findall(replies) if len(word) >= _SHORTEST_SECRET} - public

    def strike_quote(quoted: re.Match[str]) -> str:
        if public.issuperset(_WORD.findall(quoted[0])):
            return quoted[0]
        return f"{quoted[0][0]}{_STRUCK}{quoted[0][0]}"

    def strike_word(word: re.Match[str]) -> str:
        is_long_number = word[0].isdigit() and len(word[0]) > _SHORTEST_SECRET  # it may have been reformatted
        if word[0] in private or (is_long_number and word[0] not in public):
            return _STRUCK
        return word[0]

    for problem in error.problems:
        text = str(problem).rstrip(".")
        struck = _QUOTED.sub(strike_quote, text)
        if error.kind in ("shape", "semantic"):  # a validator's message, or a path, may hold a value with no quotes
            struck = _WORD.sub(strike_word, struck)
        message = message.replace(text, struck)
    return message


def _unescaped(reply: str) -> str:
    return re.sub(r"\\u([0-9a-fA-F]{4})|\\.", lambda escape: chr(int(escape[1] or "20", 16)), reply)
