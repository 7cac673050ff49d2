"""The sparse form of a schema: an answer may leave out whatever it has no value for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from nimkit.schema.nodes import Node, Schema, always_applied, in_place, neighbours, rewrite, walk

INFERRED = "x-inferred"
HAS_DEFAULT = "x-nimkit-has-default"
"""Marks a field that its type fills in, also by a factory, of which JSON Schema says nothing."""

_TAGS = "x-nimkit-tags"
# What would force a model to write something, or holds only for the whole of an answer.
_FORCING = frozenset(
    {"required", "default", "minProperties", "dependentRequired", "dependentSchemas", "if", "then", "else", "not"}
    | {"contains", "minContains", "maxContains", "uniqueItems", "unevaluatedProperties", "unevaluatedItems"}
)


def sparse(root: Schema) -> Schema:
    """Only the tags that tell the members of a union apart stay required."""
    copy: Schema = rewrite(root, lambda node: node)
    for node in list(walk(copy)):
        for members in (node.get("anyOf"), node.get("oneOf")):
            if members:
                _mark_tags(copy, members)
    loosened: Schema = rewrite(copy, _loosened)
    return loosened


def with_nulls(root: Schema) -> Schema:
    """A model that has begun a field must be able to say that it has no value, and so must one asked for a scalar."""

    def allow(node: Schema) -> Schema:
        for name, field in node.get("properties", {}).items():
            if name not in node.get("required", ()):
                node["properties"][name] = _or_null(field)
        return node

    allowed: Schema = rewrite(root, allow)
    parts = in_place(allowed, lambda node: neighbours(allowed, node))
    if any(part.get("type") in ("object", "array") or "properties" in part for part in parts):
        return allowed
    top: Schema = {key: allowed.pop(key) for key in ("$defs", "title") if key in allowed}
    return {**top, "anyOf": [allowed, {"type": "null"}]}


def for_the_prompt(root: Schema) -> Schema:
    """With no null, since the model is asked to leave a field out instead."""

    def hide(node: Schema) -> Schema:
        if node.pop(INFERRED, False):
            node["description"] = f"{node.get('description', '')} (work this out yourself)".strip()
        for name, field in node.get("properties", {}).items():
            if isinstance(field, dict):
                node["properties"][name] = _not_null(field)
        return node

    hidden: Schema = rewrite(root, hide)
    return hidden


def _mark_tags(root: Schema, members: list[Node]) -> None:
    """A tag is a choice that two or more members have under one name."""
    choices = [dict(_choice_fields(root, member)) for member in members if isinstance(member, dict)]
    counts = Counter(name for fields in choices for name in fields)
    for fields in choices:
        for name, (owner, values) in fields.items():
            others = [other[name][1] for other in choices if name in other]
            is_shared = counts[name] > 1 and any(values != other for other in others)
            if is_shared or len(values) == 1:
                owner.setdefault(_TAGS, []).append(name)


def _choice_fields(root: Schema, member: Schema) -> Iterator[tuple[str, tuple[Schema, list[object]]]]:
    """Each field of a member that is a choice, with the node that declares it and its values."""
    for part in in_place(member, lambda node: always_applied(root, node)):
        for name, field in part.get("properties", {}).items():
            for node in in_place(field, lambda node: always_applied(root, node)) if isinstance(field, dict) else ():
                if "const" in node:
                    yield name, (part, [node["const"]])
                elif "enum" in node:
                    yield name, (part, node["enum"])


def _loosened(node: Schema) -> Schema:
    loose = {key: value for key, value in node.items() if key not in _FORCING}
    # Keys that only a condition or `required` speaks of must still be ones that a grammar allows.
    conditional = [node.get("then"), node.get("else"), *node.get("dependentSchemas", {}).values()]
    for part in conditional:
        if isinstance(part, dict) and "properties" in part:
            others = {name: field for name, field in part["properties"].items() if field is not False}
            loose["properties"] = {**others, **loose.get("properties", {})}
    if "properties" in loose:
        loose["properties"] |= {name: True for name in node.get("required", ()) if name not in loose["properties"]}
    if tags := loose.pop(_TAGS, None):
        loose["required"] = list(dict.fromkeys(tags))
    if "prefixItems" not in loose:
        loose.pop("minItems", None)
    if "oneOf" in loose:  # with their fields optional, its members overlap
        loose.setdefault("allOf", []).append({"anyOf": loose.pop("oneOf")})
    return loose


def _or_null(field: Node) -> Node:
    if isinstance(field, bool):
        return field
    words = {key: field[key] for key in ("description",) if key in field}
    return {"anyOf": [field, {"type": "null"}], **words}


def _not_null(field: Schema) -> Schema:
    if isinstance(field.get("type"), list) and len(field["type"]) > 1:
        return {**field, "type": [kind for kind in field["type"] if kind != "null"]}
    members = [member for member in field.get("anyOf", ()) if member != {"type": "null"}]
    if not members:
        return field
    rest = {key: value for key, value in field.items() if key != "anyOf"}
    if len(members) == 1 and isinstance(members[0], dict) and rest.keys().isdisjoint(members[0]):
        return {**members[0], **rest}
    return {"anyOf": members, **rest}
