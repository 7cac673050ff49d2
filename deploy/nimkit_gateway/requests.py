"""What a request's body asks for, in whichever API it is written."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Container
from dataclasses import dataclass
from typing import Any

from nimkit import OutputError, PromptError
from nimkit.protocol import routes
from nimkit.protocol.constraints import CONSTRAINT_OPTIONS
from nimkit.protocol.fields import (
    COUNT_FIELDS,
    OLD_TOOL_FIELDS,
    PREFILL_FIELDS,
    TOKEN_DETAIL_FIELDS,
    TOKEN_LIMIT_FIELDS,
    TOOL_FIELDS,
)
from nimkit.reply import decode
from nimkit.types.messages import as_messages
from nimkit_gateway import limits
from nimkit_gateway.apis import messages_reader, responses_reader
from nimkit_gateway.apis.reading import Translation, take, take_token_limit, without_nulls
from nimkit_gateway.constraints import (
    EVERYDAY_FIELDS,
    Body,
    Constraint,
    ConstraintField,
    fold,
    one_constraint,
    take_constraint_fields,
    with_own_formats,
)
from nimkit_gateway.errors import GatewayError, invalid, too_large, unsupported
from nimkit_gateway.plain import PlainRequest, encode
from nimkit_gateway.tools import Toolset, take_tools

_UNCOVERED = {
    **dict.fromkeys(COUNT_FIELDS, "one answer is validated; send a request for each"),
    **dict.fromkeys(TOKEN_DETAIL_FIELDS, "of the details of tokens, only `logprobs` and `top_logprobs` are passed on"),
    **dict.fromkeys(PREFILL_FIELDS, "the content must be the whole answer and nothing else"),
    **dict.fromkeys(OLD_TOOL_FIELDS, "use `tools`"),
    **dict.fromkeys(CONSTRAINT_OPTIONS, "not every mode can carry it"),
    "audio": "only text can be validated",
    "extra_body": "it is an argument of client libraries; put its fields at the top level",
}
"""Options that the guarantee cannot cover, and why."""

_READ_FIELDS = (*_UNCOVERED, *TOOL_FIELDS, *TOKEN_LIMIT_FIELDS, "model", "messages", "stream", "stream_options")
_PROPER_NAMES = {fold(name): name for name in _READ_FIELDS}


@dataclass(frozen=True, slots=True)
class _Reader:
    to_chat: Callable[[Body], Translation]
    schema_fields: Container[str] = ()
    may_relay: Callable[[GatewayError], bool] = lambda refusal: False
    """Whether a request with tools and no constraint goes to the server unchecked, in place of this refusal."""
    never_relayed: Collection[str] = ()
    """Fields that are refused even in a request with neither."""


_READERS = {
    routes.CHAT: _Reader(Translation, may_relay=lambda refusal: True),
    routes.RESPONSES: _Reader(responses_reader.to_chat, responses_reader.SCHEMA_FIELDS, responses_reader.may_relay),
    # Servers drop what they do not know of Messages in silence, so that is never left to them.
    routes.MESSAGES: _Reader(
        messages_reader.to_chat, messages_reader.SCHEMA_FIELDS, never_relayed=messages_reader.REFUSED
    ),
}


@dataclass(slots=True)
class EngineRequest:
    """A request that the gateway answers itself, as one for chat."""

    plain: PlainRequest
    """The same, should it be relayed after all."""
    constraint: Constraint | None
    schema_json: bytes
    tools: Toolset | None
    model: str | None
    messages: list[Any]
    max_tokens: int | None
    stream: bool
    wants_usage: bool
    fields: Body
    """All the rest, which goes to the server as it is."""
    for_writer: Body


@dataclass(frozen=True, slots=True)
class UncheckedRequest:
    """A request with tools that is relayed, for the gateway cannot cover the field `param`."""

    plain: PlainRequest
    param: str


Request = PlainRequest | UncheckedRequest | EngineRequest


def read_request(route: str, raw: bytes) -> Request:
    body = _decode(raw)
    fields = list(take_constraint_fields(body))
    plain = PlainRequest.of(body)
    reader = _READERS.get(route)
    if reader is None:
        if fields:
            raise unsupported(fields[0].param, f"a constraint is guaranteed only on {', '.join(_READERS)}")
        return plain
    if fields or any(map(body.get, reader.never_relayed)):
        return _engine_request(reader, plain, fields, body, len(raw))
    if not body.get("tools") and not body.get("functions"):
        return plain
    try:
        return _engine_request(reader, plain, [], body, len(raw))
    except GatewayError as refusal:
        if not reader.may_relay(refusal):
            raise
        return UncheckedRequest(plain, refusal.param or "size")


def read_plain(route: str, raw: bytes) -> PlainRequest:
    """For a route on which nothing is generated, so that a constraint means nothing."""
    return PlainRequest.of(_decode(raw))


def translate_request(route: str, raw: bytes) -> EngineRequest:
    """For a request that could have been relayed, if the server had its route."""
    body = _decode(raw)
    list(take_constraint_fields(body))  # if it has any, they ask for nothing, or the request is only counted
    reader = _Reader(messages_reader.to_count) if route == routes.COUNT_TOKENS else _READERS[route]
    return _engine_request(reader, PlainRequest.of(body), [], body, len(raw))


def _decode(raw: bytes) -> Body:
    """Only JSON that every parser reads alike, or the server might find a constraint where the gateway saw none."""
    if len(raw) > limits.DELIMITERS and sum(map(raw.count, b",[{")) > limits.DELIMITERS:
        raise too_large("The body", limits.DELIMITERS, "commas and opening brackets")
    try:
        body = decode(raw.removeprefix(BOM_UTF8).decode())
    except UnicodeError:
        raise invalid(None, "The body must be JSON in UTF-8.") from None
    except OutputError as error:
        raise invalid(None, f"The body is not usable JSON: {error.problems[0]}") from None
    if not isinstance(body, dict):
        raise invalid(None, "The body must be a JSON object.")
    return body


def _engine_request(
    reader: _Reader, plain: PlainRequest, fields: list[ConstraintField], body: Body, size: int
) -> EngineRequest:
    """Each field that is read here is taken out of the body. `size` is its length in bytes, as it came."""
    fields = list(with_own_formats(fields, reader.schema_fields))
    constraint = one_constraint(fields) if fields else None
    if size > limits.VALUES:  # a value takes a byte at least
        _count_values(body)
    translation = reader.to_chat(without_nulls(body))
    body = translation.chat
    _refuse_uncovered(body)
    if nvext := take(body, "nvext", dict):
        _refuse_uncovered(nvext, "nvext.")
        body["nvext"] = nvext
    if not body.get("logprobs") and not body.get("top_logprobs"):  # some servers refuse the very names
        body.pop("logprobs", None)
        body.pop("top_logprobs", None)
    stream_options = take(body, "stream_options", dict) or {}
    request = EngineRequest(
        plain=plain,
        constraint=constraint,
        schema_json=_schema_json(constraint) if constraint else b"",
        tools=take_tools(body),
        model=take(body, "model", str) or None,
        messages=_take_messages(body),
        max_tokens=_take_max_tokens(body),
        stream=bool(take(body, "stream", bool)),
        wants_usage=bool(stream_options.get("include_usage")),
        fields=body,
        for_writer=translation.for_writer,
    )
    if body:
        _json_within(body, "What the request holds beside messages, tools and schema", limits.OPTION_BYTES)
    return request


def _count_values(body: Body) -> None:
    """Many tiny values take far more time and memory than their bytes suggest."""
    values: list[Any] = [body]
    for value in values:  # the list grows as it is walked
        if isinstance(value, dict):
            values += value.values()
        elif isinstance(value, list):
            values += value
        if len(values) > limits.VALUES:
            raise too_large("A request with a constraint or tools", limits.VALUES, "JSON values")


def _refuse_uncovered(body: Body, path: str = "") -> None:
    for name, value in list(body.items()):
        if name in EVERYDAY_FIELDS:
            continue
        proper_name = _PROPER_NAMES.get(fold(name), name)
        if name != proper_name:
            raise unsupported(path + name, f"write it as `{proper_name}`")
        if name not in _UNCOVERED:
            continue
        is_default = not value or (name in COUNT_FIELDS and value == 1)
        if not is_default:
            raise unsupported(path + name, _UNCOVERED[name])
        del body[name]


def _take_messages(body: Body) -> list[Any]:
    try:
        return as_messages(take(body, "messages", list) or [])
    except PromptError:
        raise invalid("messages", '`messages` must be a list such as [{"role": "user", "content": "..."}].') from None


def _take_max_tokens(body: Body) -> int | None:
    given = [take_token_limit(body, name) for name in TOKEN_LIMIT_FIELDS if name in body]
    return min(filter(None, given), default=None)


def _schema_json(constraint: Constraint) -> bytes:
    schema = constraint.schema
    if constraint.description and "description" not in schema:
        schema = {"description": constraint.description, **schema}
    return _json_within(schema, "The schema", limits.SCHEMA_BYTES)


def _json_within(value: Any, what: str, limit: int) -> bytes:
    text = encode(value)
    if len(text) > limit:
        raise too_large(what, limit)
    return text
