"""Every way in which a caller may spell a constraint, as one contract.

A spelling that went unnoticed would reach the server with no guarantee, or beside the gateway's own.
So what looks like one and cannot be translated is refused.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nimkit import OutputError
from nimkit.reply import decode
from nimkit_gateway.errors import GatewayError, invalid, unsupported

Body = dict[str, Any]

_KINDS = {
    "json": ("json", "guided_json", "json_schema"),
    "json_object": ("json_object", "guided_json_object"),
    "choice": ("choice", "guided_choice"),
    "regex": ("regex", "guided_regex"),
    "grammar": ("grammar", "guided_grammar", "ebnf", "structural_tag"),
    "foreign": ("format", "output_format", "guided_decoding"),  # of Ollama, Anthropic and the engines' Python
}
_KIND = {name: kind for kind, names in _KINDS.items() for name in names}
_HOLDERS = ("nvext", "extra_body", "text", "output_config")
_CONTAINERS = ("response_format", "structured_outputs")
_NEAR_MISS = re.compile(r"guided(?!decoding|whitespace)|structuredoutput|responseformat|responseschema")
_NOT_LETTERS = re.compile(r"[\W_]+")
_OUTER_ANCHORS = re.compile(r"^(\^|\\A)(?![*+?{])|(?<!\\)(\$|\\Z)\Z")


def fold(name: str) -> str:
    """Some servers match a field's name in any letter case, or in camel case."""
    return _NOT_LETTERS.sub("", name.casefold())


_PROPER = {fold(name): name for name in (*_KIND, *_HOLDERS, *_CONTAINERS)}


@dataclass(frozen=True, slots=True)
class Constraint:
    """`bare` content is the string itself, not its JSON. `regex` is the caller's own, unanchored."""

    schema: Any
    bare: bool = False
    regex: str | None = None
    description: str | None = None


@dataclass(frozen=True, slots=True)
class Spelling:
    param: str
    kind: str
    value: Any
    description: Any = None


def take_spellings(body: Body, path: str = "") -> Iterator[Spelling]:
    """The constraints in a body, each removed from it."""
    for name, value in list(body.items()):
        proper, param = _PROPER.get(folded := fold(name)), path + name
        if value is not None and proper is None and _NEAR_MISS.match(folded):
            raise unsupported(param, "no server knows a constraint of that name; check its spelling")
        if value is not None and proper in ("nvext", "extra_body") and not isinstance(value, dict):
            raise invalid(param, f"`{param}` must be an object.")
        if proper is None or (proper in _HOLDERS and not isinstance(value, dict)):
            continue
        if value is not None and name != proper:
            raise unsupported(param, f"write it as `{proper}`")
        if name in _HOLDERS:
            yield from take_spellings(value, f"{param}.")
            continue
        del body[name]
        if value is None or (name in ("format", "response_format") and value == {"type": "text"}):
            continue
        if name == "response_format":
            yield from _response_format(param, value)
        elif name == "structured_outputs":
            yield from _structured_outputs(param, value)
        elif not (value is False and _KIND[name] == "json_object"):
            yield Spelling(param, _KIND[name], value)


def _response_format(param: str, value: Any) -> Iterator[Spelling]:
    if not isinstance(value, dict):
        raise invalid(param, f'`{param}` must be an object, such as {{"type": "json_object"}}.')
    rest = {name: held for name, held in value.items() if held is not None and name not in ("name", "strict")}
    match rest.pop("type", None):
        case "text":
            pass
        case "json_schema" if isinstance(wrapper := rest.get("json_schema"), dict) and "schema" in wrapper:
            del rest["json_schema"]
            for name in sorted(wrapper.keys() - {"name", "schema", "strict", "description"}):
                raise unsupported(f"{param}.json_schema.{name}", "keywords of the schema go inside `schema`")
            yield Spelling(f"{param}.json_schema", "json", wrapper["schema"], wrapper.get("description"))
        case "json_schema" | "json_object" | "json" if "schema" in rest:  # llama.cpp and TensorRT-LLM
            yield Spelling(param, "json", rest.pop("schema"), rest.pop("description", None))
        case "json_schema":
            raise invalid(param, f"`{param}` lacks its schema, which goes into `json_schema.schema`.")
        case "json_object":
            yield Spelling(param, "json_object", True)
        case "regex":
            yield Spelling(param, "regex", rest.pop("regex", None))
        case _:
            raise unsupported(f"{param}.type", "use json_schema, json_object, regex or text")
    for name in rest:
        raise unsupported(f"{param}.{name}", "it has no meaning beside this `type`")


def _structured_outputs(param: str, value: Any) -> Iterator[Spelling]:
    if not isinstance(value, dict):
        raise invalid(param, f'`{param}` must be an object, such as {{"json": SCHEMA}}.')
    yield from take_spellings(value, f"{param}.")
    for name, held in value.items():
        if held is not None and held is not False:
            raise unsupported(f"{param}.{name}", "it cannot be said in every server's spelling")


def one_constraint(spellings: list[Spelling]) -> Constraint:
    """A constraint may be spelt twice, for two kinds of server, as long as it says the same."""
    first, *others = sorted(spellings, key=lambda spelling: spelling.kind == "json_object")
    constraint = _translated(first)
    for other in others:
        implied = other.kind == "json_object" and constraint.schema.get("type") == "object"
        if not implied and _meaning(_translated(other)) != _meaning(constraint):
            raise unsupported(other.param, f"it differs from `{first.param}`, and an answer has one constraint")
    return constraint


def _meaning(constraint: Constraint) -> tuple[bool, str]:
    return constraint.bare, json.dumps(constraint.schema, sort_keys=True)  # `==` would take true for 1


def _translated(spelling: Spelling) -> Constraint:
    param, value = spelling.param, spelling.value
    if param.startswith("extra_body."):
        raise unsupported(param, "`extra_body` is an argument of client libraries; put its fields at the top level")
    match spelling.kind, value:
        case "json", _:
            about = spelling.description
            return Constraint(_schema(param, value), description=about if isinstance(about, str) else None)
        case "json_object", True:
            return Constraint({"type": "object"})
        case "choice", [_, *_] if all(isinstance(choice, str) for choice in value):
            return Constraint({"type": "string", "enum": list(dict.fromkeys(value))}, bare=True)
        case "choice", _:
            raise invalid(param, f"`{param}` must be a list of one or more strings.")
        case "regex", str():
            whole = f"^(?:{_OUTER_ANCHORS.sub('', value)})$"
            return Constraint({"type": "string", "pattern": whole}, bare=True, regex=value)
        case "regex", _:
            raise invalid(param, f"`{param}` must hold a regular expression, as a string.")
    raise unsupported(param, "the gateway cannot check an answer against it; use a JSON Schema, a choice or a regex")


def _schema(param: str, value: Any) -> Body:
    try:
        schema = decode(value) if isinstance(value, str) else value
    except OutputError as error:
        raise GatewayError(400, "invalid_schema", f"`{param}` is not JSON: {error.problems[0]}", param) from None
    if schema is not True and not isinstance(schema, dict):
        raise GatewayError(400, "invalid_schema", f"`{param}` must be a JSON Schema, as an object.", param)
    return {} if schema is True else schema
