"""Every field in which a caller may state a constraint, as one schema.

A field that went unnoticed would reach the server with no guarantee, or beside the gateway's own constraint.
So what looks like one and cannot be translated is refused.
"""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

from nimkit import OutputError
from nimkit.protocol.constraints import CONSTRAINT_CONTAINERS, CONSTRAINT_KINDS, CONSTRAINT_PARENTS
from nimkit.reply import decode
from nimkit_gateway.errors import GatewayError, invalid, unsupported

Body = dict[str, Any]

_KIND_OF_FIELD = {name: kind for kind, names in CONSTRAINT_KINDS.items() for name in names}
_EXTENSIONS = ("nvext", "extra_body")  # parents that are always objects
EVERYDAY_FIELDS = frozenset({"model", "messages", "stream", "temperature", "max_tokens"})
"""Known to be no constraint and spelt properly, so that most requests need no closer look."""

_NEAR_MISS = re.compile(r"guided(?!decoding|whitespace)|structuredoutput|responseformat|responseschema")
_NOT_LETTERS = re.compile(r"[\W_]+")
_OUTER_ANCHORS = re.compile(r"^(\^|\\A)(?![*+?{])|(?<!\\)(\$|\\Z)\Z")


def fold(name: str) -> str:
    """Some servers match a field's name in any letter case, or in camel case."""
    plain = name.replace("_", "").casefold()
    if plain.isalnum():  # as nearly all are, and the expression is slow
        return plain
    return _NOT_LETTERS.sub("", plain)


_PROPER_NAMES = {fold(name): name for name in (*_KIND_OF_FIELD, *CONSTRAINT_PARENTS, *CONSTRAINT_CONTAINERS)}


@dataclass(slots=True)
class Constraint:
    """`bare` content is the string itself, not its JSON. `regex` is the caller's own, unanchored."""

    schema: Any
    bare: bool = False
    regex: str | None = None
    description: str | None = None
    is_json_mode: bool = False


@dataclass(slots=True)
class ConstraintField:
    """A constraint as the caller wrote it. `param` is its path in the body."""

    param: str
    kind: str
    value: Any
    description: Any = None


def take_constraint_fields(body: Body, path: str = "") -> Iterator[ConstraintField]:
    """The constraints in a body, each removed from it."""
    for name, value in list(body.items()):
        if name in EVERYDAY_FIELDS:
            continue
        param = path + name
        proper_name = _PROPER_NAMES.get(fold(name))
        if value is not None:
            _check_name(name, proper_name, param, value)
        if proper_name is None:
            continue
        if proper_name in CONSTRAINT_PARENTS:
            if isinstance(value, dict):
                yield from take_constraint_fields(value, f"{param}.")
            continue
        del body[name]
        if _asks_for_nothing(name, value):
            continue
        if name == "response_format":
            yield from _response_format(param, value)
        elif name == "structured_outputs":
            yield from _structured_outputs(param, value)
        else:
            yield ConstraintField(param, _KIND_OF_FIELD[name], value)


def _check_name(name: str, proper_name: str | None, param: str, value: Any) -> None:
    if proper_name is None:
        if _NEAR_MISS.match(fold(name)):
            raise unsupported(param, "no server knows a constraint of that name; check its spelling")
        return
    if proper_name in CONSTRAINT_PARENTS and not isinstance(value, dict):
        if proper_name in _EXTENSIONS:
            raise invalid(param, f"`{param}` must be an object.")
        return  # such as a `text` that is a prompt
    if name != proper_name:
        raise unsupported(param, f"write it as `{proper_name}`")


def _asks_for_nothing(name: str, value: Any) -> bool:
    if value is None:
        return True
    if name in ("format", "response_format"):
        return bool(value == {"type": "text"})
    return value is False and _KIND_OF_FIELD.get(name) == "json_object"


def _response_format(param: str, value: Any) -> Iterator[ConstraintField]:
    if not isinstance(value, dict):
        raise invalid(param, f'`{param}` must be an object, such as {{"type": "json_object"}}.')
    rest = {name: held for name, held in value.items() if held is not None and name not in ("name", "strict")}
    wrapper = rest.get("json_schema")
    match rest.pop("type", None):
        case "text":
            pass
        case "json_schema" if isinstance(wrapper, dict) and "schema" in wrapper:
            yield _wrapped_schema(f"{param}.json_schema", rest.pop("json_schema"))
        case "json_schema" | "json_object" | "json" if "schema" in rest:  # llama.cpp and TensorRT-LLM
            yield ConstraintField(param, "json", rest.pop("schema"), rest.pop("description", None))
        case "json_schema":
            place = "json_schema.schema" if param.endswith("response_format") else "schema"
            raise invalid(param, f"`{param}` lacks its schema, which goes into `{place}`.")
        case "json_object":
            yield ConstraintField(param, "json_object", value=True)
        case "regex":
            yield ConstraintField(param, "regex", rest.pop("regex", None))
        case _:
            raise unsupported(f"{param}.type", "use json_schema, json_object, regex or text")
    if rest:
        raise unsupported(f"{param}.{next(iter(rest))}", "it has no meaning beside this `type`")


def with_own_formats(fields: list[ConstraintField], params: Container[str]) -> Iterator[ConstraintField]:
    """`params` are the fields in which an API has its own `response_format`."""
    for field in fields:
        if field.param in params:
            yield from _response_format(field.param, field.value)
        else:
            yield field


def _wrapped_schema(param: str, wrapper: Body) -> ConstraintField:
    if strays := wrapper.keys() - {"name", "schema", "strict", "description"}:
        raise unsupported(f"{param}.{min(strays)}", "keywords of the schema go inside `schema`")
    return ConstraintField(param, "json", wrapper["schema"], wrapper.get("description"))


def _structured_outputs(param: str, value: Any) -> Iterator[ConstraintField]:
    if not isinstance(value, dict):
        raise invalid(param, f'`{param}` must be an object, such as {{"json": SCHEMA}}.')
    yield from take_constraint_fields(value, f"{param}.")
    for name, option in value.items():
        if option is not None and option is not False:
            raise unsupported(f"{param}.{name}", "not every mode can carry it")


def one_constraint(fields: list[ConstraintField]) -> Constraint:
    """A constraint may be given twice, for two kinds of server, as long as both say the same."""
    if len(fields) == 1:
        return _translate(fields[0])
    first, *others = sorted(fields, key=lambda field: field.kind == "json_object")  # JSON mode says least
    constraint = _translate(first)
    for other in others:
        is_implied = other.kind == "json_object" and constraint.schema.get("type") == "object"
        if not is_implied and _meaning(_translate(other)) != _meaning(constraint):
            raise unsupported(other.param, f"it differs from `{first.param}`, and an answer has one constraint")
    return constraint


def _meaning(constraint: Constraint) -> tuple[bool, str]:
    return constraint.bare, json.dumps(constraint.schema, sort_keys=True)  # `==` would take true for 1


def _translate(field: ConstraintField) -> Constraint:
    param, value = field.param, field.value
    if param.startswith("extra_body."):
        raise unsupported(param, "`extra_body` is an argument of client libraries; put its fields at the top level")
    match field.kind, value:
        case "json", _:
            description = field.description if isinstance(field.description, str) else None
            return Constraint(_schema(param, value), description=description)
        case "json_object", True:
            return Constraint({"type": "object"}, is_json_mode=True)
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
    if schema is True:
        return {}
    if not isinstance(schema, dict):
        raise GatewayError(400, "invalid_schema", f"`{param}` must be a JSON Schema, as an object.", param)
    return schema
