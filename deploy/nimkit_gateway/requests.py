"""What a request's body asks for, if it asks for a guarantee."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from nimkit import OutputError
from nimkit.reply import decode
from nimkit.types.messages import as_messages
from nimkit_gateway import limits
from nimkit_gateway.constraints import Body, Constraint, fold, one_constraint, take_spellings
from nimkit_gateway.errors import invalid, too_large, unsupported

CHAT = "/v1/chat/completions"

_UNCOVERED = {
    **dict.fromkeys(["n", "best_of"], "one answer is validated; send a request for each"),
    **dict.fromkeys(
        ["logprobs", "top_logprobs", "prompt_logprobs", "n_probs", "return_token_ids"],
        "the content may be cut out of a reply or repaired, so its tokens would not match",
    ),
    **dict.fromkeys(["echo", "continue_final_message"], "the content must be the whole answer and nothing else"),
    **dict.fromkeys(["functions", "function_call"], "use `tools`"),
    **dict.fromkeys(
        ["guided_decoding_backend", "guided_whitespace_pattern"], "it cannot be said in every server's spelling"
    ),
    "audio": "only text can be validated",
    "extra_body": "it is an argument of client libraries; put its fields at the top level",
}
_TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls")
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_PROPER = {
    fold(name): name
    for name in (*_UNCOVERED, *_TOOL_FIELDS, *_TOKEN_LIMITS, "model", "messages", "stream", "stream_options")
}


@dataclass(frozen=True, slots=True)
class ConstrainedRequest:
    """A chat request with a constraint. `fields` go to the server as they are."""

    constraint: Constraint
    schema_json: bytes
    model: str | None
    messages: list[Any]
    tools: Body
    max_tokens: int | None
    stream: bool
    wants_usage: bool
    fields: Body


def read_request(route: str, raw: bytes) -> ConstrainedRequest | None:
    """None for a request with no constraint. It must have one reading, or the server might find one in it."""
    if len(raw) > limits.MARKS and sum(map(raw.count, b",[{")) > limits.MARKS:
        raise too_large("The body", limits.MARKS, "commas and opening brackets")
    try:
        body = decode(raw.decode("utf-8-sig"))
    except UnicodeError:
        raise invalid(None, "The body must be JSON in UTF-8.") from None
    except OutputError as error:
        raise invalid(None, f"The body is not usable JSON: {error.problems[0]}") from None
    if not isinstance(body, dict):
        raise invalid(None, "The body must be a JSON object.")
    if not (spellings := list(take_spellings(body))):
        return None
    if route != CHAT:
        raise unsupported(spellings[0].param, f"a constraint is guaranteed on {CHAT} only")
    return _order(one_constraint(spellings), {name: value for name, value in body.items() if value is not None})


def _order(constraint: Constraint, body: Body) -> ConstrainedRequest:
    _check_values(body)
    _refuse_uncovered(body)
    if nvext := _take(body, "nvext", dict, "an object"):
        _refuse_uncovered(nvext, "nvext.")
        body["nvext"] = nvext
    model = _take(body, "model", str, "a string")
    if model and len(model) > limits.MODEL_NAME:
        raise too_large("The model's name", limits.MODEL_NAME, "characters")
    schema = constraint.schema
    if constraint.description and "description" not in schema:
        schema = {"description": constraint.description, **schema}
    order = ConstrainedRequest(
        constraint,
        _json_within(schema, "The schema", limits.SCHEMA_BYTES),
        model or None,
        as_messages(_take(body, "messages", list, "a list") or []),
        _tools(body),
        _max_tokens(body),
        bool(_take(body, "stream", bool, "true or false")),
        bool((_take(body, "stream_options", dict, "an object") or {}).get("include_usage")),
        body,
    )
    rest = {name: value for name, value in body.items() if name != "tools"}
    _json_within(rest, "What the request holds beside messages, tools and schema", limits.OPTION_BYTES)
    return order


def _refuse_uncovered(body: Body, path: str = "") -> None:
    for name, value in list(body.items()):
        if (proper := _PROPER.get(fold(name), name)) != name:
            raise unsupported(path + name, f"write it as `{proper}`")
        if name in _UNCOVERED:
            if value and not (value == 1 and name in ("n", "best_of")):
                raise unsupported(path + name, f"with a constraint, {_UNCOVERED[name]}")
            del body[name]  # it says what the default says


def _take(body: Body, name: str, kind: type, described: str) -> Any:
    value = body.pop(name, None)
    if value is not None and type(value) is not kind:
        raise invalid(name, f"`{name}` must be {described}.")
    return value


def _tools(body: Body) -> Body:
    """Tools that cannot be called stay among the fields, so that the turn keeps its constraint."""
    if body.get("tool_choice") == "none" and body.get("tools"):
        return {}
    tools = {name: body.pop(name) for name in _TOOL_FIELDS if name in body}
    if not tools.get("tools") and tools.get("tool_choice", "auto") not in ("auto", "none"):
        raise invalid("tool_choice", "`tool_choice` demands a tool, and `tools` lists none.")
    return tools if tools.get("tools") else {}


def _max_tokens(body: Body) -> int | None:
    caps = {name: _take(body, name, int, "a whole number") for name in _TOKEN_LIMITS if name in body}
    for name, cap in caps.items():
        if cap < 1:
            raise invalid(name, f"`{name}` must be at least 1.")
    return min(caps.values(), default=None)


def _json_within(value: Any, what: str, limit: int) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
    if len(text) > limit:
        raise too_large(what, limit)
    return text


def _check_values(body: Body) -> None:
    """Many tiny values take far more time and memory than their bytes suggest."""
    values: list[Any] = [body]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
            if len(values) > limits.VALUES:
                raise too_large("A request with a constraint", limits.VALUES, "JSON values")
