"""The sparse form of a schema: an answer may leave out whatever it has no value for."""

from __future__ import annotations

from collections.abc import Iterator

from nimkit.schema.nodes import Node, Schema, always_applied, children, in_place, neighbours, rewrite, walk

INFERRED = "x-inferred"
HAS_DEFAULT = "x-nimkit-has-default"
"""Marks a field that its type fills in, also by a factory, of which JSON Schema says nothing."""

_TAGS = "x-nimkit-tags"
_UNIONS = frozenset({"anyOf", "oneOf"})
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


def conditional_fields(node: Schema) -> dict[str, list[Node]]:
    """By name, what the conditions of a node declare."""
    fields: dict[str, list[Node]] = {}
    for part in (node.get("then"), node.get("else"), *node.get("dependentSchemas", {}).values()):
        if isinstance(part, dict):
            for name, field in part.get("properties", {}).items():
                if field is not False:
                    fields.setdefault(name, []).append(field)
    return fields


def _mark_tags(root: Schema, members: list[Node]) -> None:
    """A tag is a choice that has one value, or none in common with that of another member."""
    members = [member for member in members if isinstance(member, dict) and member.get("type") != "null"]
    if len(members) < 2:
        return
    choices = [choice for member in members for choice in _choice_fields(root, member)]
    by_name: dict[str, list[list[object]]] = {}
    for _, name, values in choices:
        by_name.setdefault(name, []).append(values)
    for owner, name, values in choices:
        if len(values) == 1 or any(_are_disjoint(values, others) for others in by_name[name]):
            owner.setdefault(_TAGS, []).append(name)


def _are_disjoint(values: list[object], others: list[object]) -> bool:
    return not any(value in others for value in values)


def _choice_fields(root: Schema, member: Node) -> Iterator[tuple[Schema, str, list[object]]]:
    """Each field of a member that is a choice: the node that declares it, its name and its values."""

    def with_inner_members(node: Schema) -> Iterator[Schema]:
        yield from always_applied(root, node)
        yield from children(node, _UNIONS)

    for part in in_place({"allOf": [member]}, with_inner_members):
        for name, field in part.get("properties", {}).items():
            if _is_second_alias(part, name):
                continue
            for node in in_place({"allOf": [field]}, lambda node: always_applied(root, node)):
                if "const" in node:
                    yield part, name, [node["const"]]
                elif "enum" in node:
                    yield part, name, node["enum"]


def _is_second_alias(owner: Schema, name: str) -> bool:
    """Such a key forbids the field's other keys, so to require them all would refuse every answer."""
    rule = owner.get("dependentSchemas", {}).get(name)
    return isinstance(rule, dict) and False in rule.get("properties", {}).values()


def _loosened(node: Schema) -> Schema:
    loose = {key: value for key, value in node.items() if key not in _FORCING}
    # Keys that only a condition or `required` speaks of must still be ones that a grammar allows.
    if conditional := conditional_fields(node):
        others = {name: _any_of(fields) for name, fields in conditional.items()}
        loose["properties"] = others | loose.get("properties", {})
    if "properties" in loose:
        loose["properties"] |= {name: True for name in node.get("required", ()) if name not in loose["properties"]}
    if tags := loose.pop(_TAGS, None):
        loose["required"] = list(dict.fromkeys(tags))
    if "prefixItems" not in loose:
        loose.pop("minItems", None)
    if "oneOf" in loose:  # with their fields optional, its members overlap
        loose.setdefault("allOf", []).append({"anyOf": loose.pop("oneOf")})
    return loose


def _any_of(members: list[Node]) -> Node:
    return members[0] if len(members) == 1 else {"anyOf": members}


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
