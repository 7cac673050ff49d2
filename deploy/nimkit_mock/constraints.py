"""Which of a request's modes this server honours, ignores or refuses."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nimkit_mock import strict
from nimkit_mock.errors import Rejection
from nimkit_mock.grammar import ANY_JSON, ANY_OBJECT, Constraint
from nimkit_mock.profiles import Profile

_KINDS = ("json", "regex", "choice", "grammar")
_GUIDED = {f"guided_{kind}": kind for kind in _KINDS}
_OPENAI_FIELDS = frozenset(
    """frequency_penalty logit_bias logprobs max_completion_tokens max_tokens messages metadata model n
    parallel_tool_calls presence_penalty prompt reasoning_effort response_format seed service_tier stop
    store stream stream_options temperature tool_choice tools top_logprobs top_p user""".split()  # noqa: SIM905
)
_ENGINE_FIELDS = _OPENAI_FIELDS | {
    *("chat_template_kwargs", "ignore_eos", "min_p", "min_tokens", "repetition_penalty", "top_k")
}


def constraint_of(body: dict[str, Any], server: Profile) -> Constraint | None:
    if server.unknown_field:
        _refuse_unknown_fields(body, server, server.unknown_field)
    if server.unknown_nvext:
        guided = _GUIDED.keys() & (body.get("nvext") or {})
        if guided:
            raise Rejection(server.unknown_nvext.format(field=min(guided)))
    if not server.honours:
        return None
    found = [*_extensions(body, server), *_response_format(body.get("response_format"), server)]
    if len({kind for kind, _ in found}) > 1:
        raise Rejection("You can only use one kind of structured outputs constraint but multiple are specified.")
    if not found:
        return None
    if "guided" in server.honours:
        kind, source = found[0]  # on these servers an extension wins over `response_format`
    else:
        kind, source = found[-1]
    if kind == "json_object":
        return ANY_OBJECT
    if not isinstance(source, str):
        source = json.dumps(source)
    return Constraint(kind, source)


def _refuse_unknown_fields(body: dict[str, Any], server: Profile, words: str) -> None:
    known = _OPENAI_FIELDS if server.strict else _ENGINE_FIELDS
    unknown = body.keys() - known
    if "guided" in server.honours:
        unknown -= _GUIDED.keys()
    if "nvext" in server.honours or server.unknown_nvext:
        unknown.discard("nvext")
    if unknown:
        name = min(unknown)
        raise Rejection(words.format(field=name, value=body[name]))


def _extensions(body: dict[str, Any], server: Profile) -> Iterator[tuple[str, Any]]:
    places = {
        "guided": (body, _GUIDED),
        "nvext": (body.get("nvext"), _GUIDED),
        "structured_outputs": (body.get("structured_outputs"), {k: k for k in (*_KINDS, "json_object")}),
        "sglang": (body, {"regex": "regex", "ebnf": "grammar"}),
    }
    for mode, (place, kinds) in places.items():
        if mode in server.honours and place is not None:
            found = [(kind, place[name]) for name, kind in kinds.items() if place.get(name) is not None]
            if mode == "structured_outputs" and not found:
                raise _none_specified()
            yield from found


def _response_format(asked: Any, server: Profile) -> Iterator[tuple[str, Any]]:
    match asked:
        case None | {"type": "text"}:
            return
        case {"type": "json_object"}:
            if "json_object" in server.honours:
                yield "json_object", None
        case {"type": "json_schema"} if "json_schema" not in server.honours and "nvext" in server.honours:
            raise Rejection(_invalid("type", "Input should be 'text' or 'json_object'"))
        case {"type": "json_schema", "json_schema": {"name": str(name), "schema": schema} as wrapper}:
            if server.strict and not _is_strict(name, schema, wrapper.get("strict")):
                return
            if "json_schema" in server.honours:
                yield "json", ANY_JSON.source if server.any_json else schema
        case {"type": "json_schema", "json_schema": {"name": str()}}:
            raise _none_specified()
        case {"type": "json_schema", "json_schema": dict()}:
            raise Rejection(_invalid("json_schema.name", "Field required"))
        case {"type": "json_schema"}:
            raise Rejection("When response_format type is 'json_schema', the 'json_schema' field must be provided.")
        case _:
            raise Rejection(_invalid("type", "Input should be 'text', 'json_object' or 'json_schema'"))


def _is_strict(name: str, schema: Any, flag: Any) -> bool:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise Rejection("Invalid 'response_format.json_schema.name': use 1 to 64 letters, digits, _ or -.")
    if flag is not True:
        return False
    if objection := next(strict.objections(schema), None):
        raise Rejection(f"Invalid schema for response_format '{name}': {objection}")
    return True


def _invalid(field: str, problem: str) -> str:
    return f"1 validation error:\n  {{'loc': 'body.response_format.{field}', 'msg': {problem!r}}}"


def _none_specified() -> Rejection:
    return Rejection("You must use one kind of structured outputs constraint but none are specified.")
