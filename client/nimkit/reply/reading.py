"""`parse`: a reply's text to a value that satisfies the contract, or an error that names the cause."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar, overload

from nimkit.errors import OutputError
from nimkit.reply.candidate import echo_error
from nimkit.reply.choice import choose, lenient_hint
from nimkit.reply.decoding import UNSURE, check_size, decode_quickly
from nimkit.reply.enums import string_choices
from nimkit.reply.finish import check_finish
from nimkit.reply.scan import Scan
from nimkit.schema import Contract, contract_for

T = TypeVar("T")
How = Literal["direct", "fenced", "scanned"]

_FENCE = re.compile(r"```(?:\w*\r?\n)?")


@dataclass(frozen=True)
class Parsed(Generic[T]):
    """A value that satisfies the contract, and how it was read."""

    value: T
    how: How
    fixes: tuple[str, ...]
    json: str = field(default="", repr=False, compare=False)
    """The value's own valid JSON text."""


@overload
def parse(
    text: str | None,
    schema: type[T] | Contract[T],
    finish_reason: str | None = "stop",
    lenient: bool = False,
    *,
    context: Any = None,
) -> Parsed[T]: ...
@overload
def parse(
    text: str | None, schema: object, finish_reason: str | None = "stop", lenient: bool = False, *, context: Any = None
) -> Parsed[Any]: ...
def parse(
    text: str | None, schema: Any, finish_reason: str | None = "stop", lenient: bool = False, *, context: Any = None
) -> Parsed[Any]:
    """Read a model's reply against a Python type or a JSON Schema, or raise `OutputError`.

    The text is never edited unless `lenient` is set, and then only by fixes that have exactly one reading.
    A type's validators find `context` in Pydantic's `info.context`.
    """
    contract = contract_for(schema).with_context(context)
    check_finish(finish_reason)
    text = text or ""
    check_size(text)
    # Nearly every reply is one value, bare or in a fence, and needs no search.
    body, how = _unfenced(text)
    data = decode_quickly(body)
    if data is UNSURE:
        return _search(text, contract, lenient=lenient)
    if contract.is_echo(data):
        raise echo_error()
    return Parsed(contract.validate(data, body), how, (), body)


def _unfenced(text: str) -> tuple[str, How]:
    text = text.strip()
    if fence := _FENCE.match(text):
        return text[fence.end() :].removesuffix("```").strip(), "fenced"
    return text, "direct"


def _search(text: str, contract: Contract[T], *, lenient: bool) -> Parsed[T]:
    scan = Scan(text)
    answer = scan.answer.removeprefix("\ufeff").lstrip()
    if not scan.open_tag and (choice := _bare_choice(answer, contract, lenient=lenient)):
        return choice
    found = choose(scan, contract, lenient=lenient)
    if found.span.text == answer:
        return Parsed(found.value, "direct", found.fixes, found.json)
    return Parsed(found.value, "fenced" if found.span.is_fenced else "scanned", found.fixes, found.json)


def _bare_choice(answer: str, contract: Contract[T], *, lenient: bool) -> Parsed[T] | None:
    """Read `bug` as `"bug"`, where that is the whole answer and one of the schema's choices."""
    if contract.schema.get("type") in ("object", "array"):
        return None
    word, how = _unfenced(answer)
    if not word or word not in string_choices(contract.schema) or decode_quickly(word) is not UNSURE:
        return None
    quoted, fixes = json.dumps(word, ensure_ascii=False), ("unquoted_choice",)
    value = contract.validate(word, quoted)
    if not lenient:
        raise OutputError("syntax", f"{word} must be in double quotes ({lenient_hint(fixes)})")
    return Parsed(value, how, fixes, quoted)
