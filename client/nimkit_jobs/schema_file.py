"""The schema in a file. JSON Schema ignores unknown keys, so a wrapper or a sample answer would accept anything."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from nimkit.errors import UsageError
from nimkit.schema.drafts import normal_form
from nimkit.schema.nodes import compact

_WRAPPERS = ("response_format", "json_schema", "schema", "function", "parameters", "input_schema", "format")
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HOLD_SCHEMAS = _words(
    "items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties "
    "propertyNames allOf anyOf oneOf then else"
)
_HOLD_NAMED_SCHEMAS = _words("properties patternProperties dependentSchemas")
_DEFINITIONS = _words("$defs definitions")
_REFERENCES = _words("$ref $dynamicRef $recursiveRef")
_LIMITS = _words(
    "required format pattern multipleOf minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength "
    "minItems maxItems uniqueItems minProperties maxProperties dependencies dependentRequired not"
)
_NOTES = _words(
    "title description default examples example deprecated readOnly writeOnly nullable discriminator id if "
    "minContains maxContains contentEncoding contentMediaType contentSchema externalDocs xml"
)
_VALUES = _words("type enum const")
_HOLD_TEXT = ("id", "title", "description", "format", "pattern")
_KEYWORDS = _HOLD_SCHEMAS | _HOLD_NAMED_SCHEMAS | _DEFINITIONS | _LIMITS | _NOTES | _VALUES
_DESCRIBE_FIELDS = _HOLD_NAMED_SCHEMAS | _REFERENCES | _words("allOf anyOf oneOf")


def schema_in(document: Any, name: str) -> dict[str, Any]:
    """The schema, taken out of any `response_format` or tool definition. One that binds nothing is refused."""
    if not isinstance(document, dict):
        raise UsageError(f'{name} must hold a JSON Schema, which is an object such as {{"type": "object", ...}}.')
    if isinstance(document.get("openapi", document.get("swagger")), str | float):
        holder = "/definitions" if "swagger" in document else "/components/schemas"
        raise UsageError(f"{name} describes a whole API. Name one of its schemas, as in {name}#{holder}/Order.")
    for key in _WRAPPERS:
        if isinstance(document.get(key), dict) and "properties" not in document and not _holds_fields(document):
            schema = schema_in(document[key], name)
            if isinstance(document.get("name"), str):
                return {"title": document["name"], **schema}
            return schema
    root_path, root = _root(document)
    if misplaced := next(_misplaced_fields(root, root_path), None):
        path, field = misplaced
        raise UsageError(
            f'{name} has {field!r} outside "properties" (at {path}), so it would accept any answer there. '
            'Put each field under "properties".'
        )
    if not _binds(root):
        raise UsageError(
            f"{name} says nothing about the answer's type or fields, so it would accept any answer. "
            'Give a JSON Schema such as {"type": "object", "properties": {...}}, not a sample of the answer.'
        )
    return document


def schema_at(document: Any, pointer: str, name: str) -> Any:
    """The schema at a JSON Pointer, with only the definitions that it uses, so that no other edit changes a hash."""
    if not pointer.startswith("/"):
        raise UsageError(f"the place in {name} must begin with #/, as in {name}#/components/schemas/Order.")
    node = document
    for step in unquote(pointer).split("/")[1:]:
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        members = node if isinstance(node, dict) else {}
        key = step.replace("~1", "/").replace("~0", "~")
        if key not in members:
            raise UsageError(f"{name} has no {key!r} on the way to #{pointer}, only: {', '.join(members):.300}.")
        node = members[key]
    if not isinstance(document, dict) or not isinstance(node, dict):
        return node
    if '"$ref":"#"' in compact(document):
        raise UsageError(f'{name} has a "$ref" to its own root. Move that schema under $defs, and refer to it there.')
    # The document's own keywords describe another value, and its other texts and lists none.
    holders = {key: held for key, held in document.items() if _may_hold_definitions(key, held)}
    if pointer.split("/")[1] not in holders:
        return normal_form({**holders, **node})
    return normal_form({**holders, "$ref": f"#{pointer}"})


def _may_hold_definitions(key: str, held: Any) -> bool:
    """Or says how to read them."""
    if key in _DEFINITIONS or key in ("$schema", "$id"):
        return True
    return isinstance(held, dict) and key not in _KEYWORDS


def _root(document: dict[str, Any]) -> tuple[str, Any]:
    """The definition that the document only refers to, if it does; else the document. Each with its place."""
    if (document.keys() & _KEYWORDS) <= _DEFINITIONS | _NOTES:
        for holder in _DEFINITIONS.intersection(document):
            name = str(document.get("$ref")).removeprefix(f"#/{holder}/")
            if isinstance(document[holder], dict) and name in document[holder]:
                return document["$ref"], document[holder][name]
    return "#", document


def _holds_fields(document: dict[str, Any]) -> bool:
    """A misplaced field may have the name of a wrapper, as in `format: {type: string}`."""
    if document.get("type") == "object":
        return True
    if isinstance(document.get("name"), str):  # a tool, which may also describe its output
        return False
    return any(_looks_like_schema(value) for key, value in document.items() if key not in _WRAPPERS)


def _binds(node: Any) -> bool:
    """Whether a keyword restricts the answer, and is not a sample's key that happens to be spelt like one."""
    if not isinstance(node, dict):
        return node is False
    if not _REFERENCES.isdisjoint(node):
        return True
    if any(_binds(child) for _, child in _children(node)):
        return True
    if _unknown_keys(node) and not node.get("properties") and node.get("type") in (None, "object"):
        return False
    if not _VALUES.isdisjoint(node):
        return True
    return any(node[key] not in (None, [], {}) and node[key] is not False for key in _LIMITS.intersection(node))


def _misplaced_fields(node: Any, path: str) -> Iterator[tuple[str, str]]:
    """The place and name of each field that stands beside the keywords."""
    if not isinstance(node, dict):
        return
    is_bare_object = node.get("type") in (None, "object") and not any(node.get(key) for key in _DESCRIBE_FIELDS)
    required = node["required"] if isinstance(node.get("required"), list) else []
    properties = node["properties"] if isinstance(node.get("properties"), dict) else {}
    for key in [*_unknown_keys(node), *(key for key in _HOLD_TEXT if key in node)]:
        is_missed = key in required and key not in properties
        if _looks_like_schema(node[key]) and (is_bare_object or is_missed):
            yield path, key
    for place, child in _children(node):
        yield from _misplaced_fields(child, f"{path}/{place}")


def _children(node: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, held in node.items():
        if key in _HOLD_NAMED_SCHEMAS and isinstance(held, dict):
            yield from ((f"{key}/{name}", child) for name, child in held.items() if _is_schema(child))
        elif key in _HOLD_SCHEMAS and isinstance(held, list):
            yield from ((f"{key}/{index}", child) for index, child in enumerate(held) if _is_schema(child))
        elif key in _HOLD_SCHEMAS and _is_schema(held):
            yield key, held


def _is_schema(value: Any) -> bool:
    """A sample's list of `items` may have a `type` too."""
    if not isinstance(value, dict):
        return isinstance(value, bool)
    return not isinstance(value.get("type"), str) or not _unknown_keys(value) or value["type"] in _TYPES


def _unknown_keys(node: dict[str, Any]) -> list[str]:
    return [key for key in node if key not in _KEYWORDS and not key.startswith(("$", "x-"))]


def _looks_like_schema(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") in _TYPES
