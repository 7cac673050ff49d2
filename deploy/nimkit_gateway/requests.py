"""What a request's body asks for, if it has a constraint."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from nimkit import OutputError
from nimkit.protocol import routes
from nimkit.protocol.constraints import CONSTRAINT_OPTIONS
from nimkit.protocol.fields import (
    COUNT_FIELDS,
    OLD_TOOL_FIELDS,
    PREFILL_FIELDS,
    TOKEN_DETAIL_FIELDS,
    TOKEN_LIMIT_FIELDS,
    TOOL_FIELDS,
    tool_names,
)
from nimkit.reply import decode
from nimkit.types.messages import as_messages
from nimkit_gateway import limits
from nimkit_gateway.constraints import Body, Constraint, fold, one_constraint, take_constraint_fields
from nimkit_gateway.errors import invalid, too_large, unsupported
from nimkit_gateway.plain import PlainRequest

_UNCOVERED = {
    **dict.fromkeys(COUNT_FIELDS, "one answer is validated; send a request for each"),
    **dict.fromkeys(
        TOKEN_DETAIL_FIELDS, "the content may be cut out of a reply or repaired, so its tokens would not match"
    ),
    **dict.fromkeys(PREFILL_FIELDS, "the content must be the whole answer and nothing else"),
    **dict.fromkeys(OLD_TOOL_FIELDS, "use `tools`"),
    **dict.fromkeys(CONSTRAINT_OPTIONS, "not every mode can carry it"),
    "audio": "only text can be validated",
    "extra_body": "it is an argument of client libraries; put its fields at the top level",
}
"""Options that the guarantee cannot cover, and why."""

_READ_FIELDS = (*_UNCOVERED, *TOOL_FIELDS, *TOKEN_LIMIT_FIELDS, "model", "messages", "stream", "stream_options")
_PROPER_NAMES = {fold(name): name for name in _READ_FIELDS}
_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", int: "a whole number", bool: "true or false"}


@dataclass(frozen=True, slots=True)
class ConstrainedRequest:
    """A chat request with a constraint."""

    constraint: Constraint
    schema_json: bytes
    model: str | None
    messages: list[Any]
    tool_names: frozenset[str]
    tool_fields: Body
    """Empty unless the model may call a tool."""
    max_tokens: int | None
    stream: bool
    wants_usage: bool
    fields: Body
    """All the rest, which goes to the server as it is."""


def read_request(route: str, raw: bytes) -> ConstrainedRequest | PlainRequest:
    body = _decode(raw)
    fields = list(take_constraint_fields(body))
    if not fields:
        return PlainRequest.of(body)
    if route != routes.CHAT:
        raise unsupported(fields[0].param, f"a constraint is guaranteed on {routes.CHAT} only")
    rest = {name: value for name, value in body.items() if value is not None}
    return _constrained_request(one_constraint(fields), rest)


def _decode(raw: bytes) -> Body:
    """Only JSON that every parser reads alike, or the server might find a constraint where the gateway saw none."""
    if len(raw) > limits.DELIMITERS and sum(map(raw.count, b",[{")) > limits.DELIMITERS:
        raise too_large("The body", limits.DELIMITERS, "commas and opening brackets")
    try:
        body = decode(raw.decode("utf-8-sig"))
    except UnicodeError:
        raise invalid(None, "The body must be JSON in UTF-8.") from None
    except OutputError as error:
        raise invalid(None, f"The body is not usable JSON: {error.problems[0]}") from None
    if not isinstance(body, dict):
        raise invalid(None, "The body must be a JSON object.")
    return body


def _constrained_request(constraint: Constraint, body: Body) -> ConstrainedRequest:
    """Each field that is read here is taken out of the body."""
    _count_values(body)
    _refuse_uncovered(body)
    if nvext := _take(body, "nvext", dict):
        _refuse_uncovered(nvext, "nvext.")
        body["nvext"] = nvext
    stream_options = _take(body, "stream_options", dict) or {}
    request = ConstrainedRequest(
        constraint=constraint,
        schema_json=_schema_json(constraint),
        model=_take_model(body),
        messages=as_messages(_take(body, "messages", list) or []),
        tool_names=frozenset(tool_names(body)),
        tool_fields=_take_tool_fields(body),
        max_tokens=_take_max_tokens(body),
        stream=bool(_take(body, "stream", bool)),
        wants_usage=bool(stream_options.get("include_usage")),
        fields=body,
    )
    options = {name: value for name, value in body.items() if name != "tools"}
    _json_within(options, "What the request holds beside messages, tools and schema", limits.OPTION_BYTES)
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
            raise too_large("A request with a constraint", limits.VALUES, "JSON values")


def _refuse_uncovered(body: Body, path: str = "") -> None:
    for name, value in list(body.items()):
        proper_name = _PROPER_NAMES.get(fold(name), name)
        if name != proper_name:
            raise unsupported(path + name, f"write it as `{proper_name}`")
        if name not in _UNCOVERED:
            continue
        is_default = not value or (name in COUNT_FIELDS and value == 1)
        if not is_default:
            raise unsupported(path + name, f"with a constraint, {_UNCOVERED[name]}")
        del body[name]


def _take(body: Body, name: str, kind: type) -> Any:
    value = body.pop(name, None)
    if value is not None and type(value) is not kind:
        raise invalid(name, f"`{name}` must be {_TYPE_NAMES[kind]}.")
    return value


def _take_model(body: Body) -> str | None:
    model: str | None = _take(body, "model", str)
    if model and len(model) > limits.MODEL_NAME:
        raise too_large("The model's name", limits.MODEL_NAME, "characters")
    return model or None


def _take_tool_fields(body: Body) -> Body:
    choice = body.get("tool_choice", "auto")
    if body.get("tools") and choice == "none":
        return {}  # they stay among the other fields, so that the request keeps its constraint
    fields = {name: body.pop(name) for name in TOOL_FIELDS if name in body}
    if fields.get("tools"):
        return fields
    if choice not in ("auto", "none"):
        raise invalid("tool_choice", "`tool_choice` demands a tool, and `tools` lists none.")
    return {}


def _take_max_tokens(body: Body) -> int | None:
    given = {name: _take(body, name, int) for name in TOKEN_LIMIT_FIELDS if name in body}
    for name, limit in given.items():
        if limit < 1:
            raise invalid(name, f"`{name}` must be at least 1.")
    return min(given.values(), default=None)


def _schema_json(constraint: Constraint) -> bytes:
    schema = constraint.schema
    if constraint.description and "description" not in schema:
        schema = {"description": constraint.description, **schema}
    return _json_within(schema, "The schema", limits.SCHEMA_BYTES)


def _json_within(value: Any, what: str, limit: int) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
    if len(text) > limit:
        raise too_large(what, limit)
    return text
