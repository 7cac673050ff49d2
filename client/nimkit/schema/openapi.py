"""OpenAPI's `nullable` and `discriminator`, said in plain JSON Schema.

A discriminator names a property, the tag, whose value selects one schema. It stands beside a union, or on a
parent that other named schemas extend with `allOf`. Either way, each alternative is given its own values of the tag.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from nimkit.errors import SchemaError
from nimkit.schema.nodes import Schema, compact, in_place, types_of

_UNIONS = ("oneOf", "anyOf")
_LABELS = frozenset({"title", "description", "default", "examples", "example", "deprecated", "readOnly", "writeOnly"})
_MAY_REFUSE_NULL = frozenset({"$ref", "allOf", "anyOf", "oneOf", "const", "not", "if"})
_OWN_TAG_KEYWORDS = ("x-discriminator-value", "x-ms-discriminator-value")  # Swagger 2 has no `mapping`
_MAX_STEPS = 100_000  # a long line of inheritance takes quadratic time to follow


def is_nullable(source: Schema) -> bool:
    if source.get("nullable") is True:
        return True
    # OpenAPI 3.0 ignores what stands beside a `$ref`, so authors write allOf: [{$ref}, {nullable: true}].
    if "allOf" in source and any(_says_only_nullable(part) for part in _schemas_under(source, "allOf")):
        return True
    # Read by the letter, a null that fits two alternatives would fit no oneOf.
    return "oneOf" in source and any(part.get("nullable") is True for part in _schemas_under(source, "oneOf"))


def or_null(node: Schema) -> Schema:
    """A node in normal form that also allows null."""
    if node.keys() <= _LABELS:
        return node
    if not _MAY_REFUSE_NULL.isdisjoint(node) or node.keys().isdisjoint({"type", "enum"}):
        labels = {key: value for key, value in node.items() if key in _LABELS}
        rules = {key: value for key, value in node.items() if key not in _LABELS}
        return {**labels, "anyOf": [rules, {"type": "null"}]}
    if isinstance(node.get("type"), (str, list)) and "null" not in types_of(node):
        node["type"] = [*types_of(node), "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"] = [*node["enum"], None]
    return node


@dataclass(frozen=True)
class Target:
    """A `$ref` that is already resolved."""

    schema: Any
    name: str


@dataclass(frozen=True)
class _Discriminator:
    tag: str
    mapping: dict[str, str]

    @classmethod
    def of(cls, source: Schema) -> _Discriminator | None:
        written = source.get("discriminator")
        if isinstance(written, str):  # Swagger 2
            return cls(written, {})
        if not isinstance(written, dict) or not isinstance(written.get("propertyName"), str):
            return None
        mapping = written.get("mapping")
        if not isinstance(mapping, dict):
            mapping = {}
        return cls(written["propertyName"], {value: ref for value, ref in mapping.items() if isinstance(ref, str)})

    def values_for(self, name: str) -> list[str]:
        """A mapping may give a schema's name or a reference to it."""
        return [value for value, reference in self.mapping.items() if reference.rpartition("/")[2] == name]


class Discriminators:
    """Rewrites the schemas of one document that a discriminator governs. `resolve` follows a node's `$ref`."""

    def __init__(self, root: Schema, resolve: Callable[[Schema], Target]) -> None:
        self._resolve = resolve
        self._steps = 0
        # These go by the id of a named schema, since dicts cannot be keys.
        self._children: dict[int, list[Target]] = defaultdict(list)
        self._inherited: dict[int, tuple[Target, _Discriminator]] = {}
        self._own_rules: dict[int, Target] = {}
        self._links_to_parents: set[int] = set()
        named = [Target(root, str(root.get("title", "Root"))), *_named_schemas(root)]
        parents = [parent for parent in named if "discriminator" in parent.schema]
        if parents:
            self._find_children(named[1:])
            self._find_families(parents)

    def rewrite(self, source: Schema) -> Schema:
        """`source` with its tag spelt out, or itself if no discriminator governs it."""
        if id(source) in self._links_to_parents:
            parent = self._resolve(source)
            if id(parent.schema) in self._inherited:
                return {**source, "$ref": self._without_descendants(parent)}
        if "discriminator" in source and not source.keys().isdisjoint(_UNIONS):
            return self._tagged_union(source)
        if id(source) in self._inherited:
            return self._family(source)
        return source

    def _find_children(self, named: list[Target]) -> None:
        for child in named:
            parts = _schemas_under(child.schema, "allOf")
            if len(parts) == 1 and is_nullable(child.schema) and "properties" not in child.schema:
                continue  # the parent or null, under a name of its own
            for part in parts:
                if parent := self._target_of(part):
                    self._children[id(parent.schema)].append(child)
                    self._links_to_parents.add(id(part))

    def _find_families(self, parents: list[Target]) -> None:
        for parent in parents:
            discriminator = _Discriminator.of(parent.schema)
            if discriminator is None or not self._children[id(parent.schema)]:
                continue
            for member in self._with_descendants(parent):
                if member is parent or id(member.schema) not in self._inherited:
                    self._inherited[id(member.schema)] = (member, discriminator)

    def _with_descendants(self, parent: Target) -> list[Target]:
        members, seen = [parent], {id(parent.schema)}
        for member in members:
            for child in self._children[id(member.schema)]:
                if id(child.schema) not in seen:
                    seen.add(id(child.schema))
                    members.append(child)
        self._count_steps(len(members))
        return members

    def _without_descendants(self, member: Target) -> Target:
        """What a member of a family asks for itself, which is what its children inherit."""
        if id(member.schema) not in self._own_rules:
            left_out = {"discriminator", "nullable"}
            if "discriminator" in member.schema:
                left_out.update(_UNIONS)  # a parent may list its children, which would be a circle
            rules = {key: value for key, value in member.schema.items() if key not in left_out}
            self._own_rules[id(member.schema)] = Target(rules, member.name)
        return self._own_rules[id(member.schema)]

    def _family(self, source: Schema) -> Schema:
        """A parent stands for itself and for each schema that extends it."""
        parent, discriminator = self._inherited[id(source)]
        members = self._with_descendants(parent)
        if len(members) > 1 and self._is_abstract(parent, discriminator):
            members.remove(parent)
        alternatives = []
        for member in members:
            branch = {"$ref": self._without_descendants(member)}
            alternatives.append(_with_tag(branch, discriminator.tag, self._tag_values(member, discriminator)))
        labels = {key: value for key, value in source.items() if key in _LABELS or key == "nullable"}
        return {**labels, "anyOf": alternatives}

    def _is_abstract(self, parent: Target, discriminator: _Discriminator) -> bool:
        """Whether no value of the tag selects the parent itself."""
        if discriminator.values_for(parent.name):
            return False
        allowed = self._allowed_values(parent.schema, discriminator.tag)
        return bool(discriminator.mapping) or (allowed is not None and parent.name not in allowed)

    def _tagged_union(self, source: Schema) -> Schema:
        discriminator = _Discriminator.of(source)
        if discriminator is None:
            return source
        node = dict(source)
        for keyword in _UNIONS:
            if isinstance(source.get(keyword), list):
                node[keyword] = [self._alternative(branch, discriminator) for branch in source[keyword]]
        return node

    def _alternative(self, branch: Any, discriminator: _Discriminator) -> Any:
        if not isinstance(branch, dict):
            return branch
        tag, parts = discriminator.tag, self._parts(branch)
        member = next(filter(None, map(self._target_of, [branch, *_schemas_under(branch, "allOf")])), None)
        is_mapped = member is not None and bool(discriminator.values_for(member.name))
        if any(part.get("type", "object") != "object" and "properties" not in part for part in parts):
            return branch  # only an object has a tag
        if not is_mapped and any(self._inherits_tag(part, tag) for part in parts):
            return branch
        allowed = self._allowed_values(branch, tag)
        if not is_mapped and any(_is_bare_union(part) for part in parts):
            member = None  # its alternatives have the names that count
        values = self._tag_values(member, discriminator) if member else allowed
        if values == allowed and any(tag in _list_under(part, "required") for part in parts):
            return branch
        if values is None or values == allowed:
            return {"allOf": [branch], "required": [tag]}
        if member and "$ref" in branch and id(member.schema) in self._inherited:
            branch = {**branch, "$ref": self._without_descendants(member)}  # this mapping outranks the parent's
        return _with_tag(branch, tag, values)

    def _inherits_tag(self, part: Schema, tag: str) -> bool:
        """Whether a parent's discriminator already gives the values of this tag."""
        if id(part) not in self._inherited:
            return False
        _, discriminator = self._inherited[id(part)]
        return discriminator.tag == tag

    def _tag_values(self, member: Target, discriminator: _Discriminator) -> list[Any]:
        names = discriminator.values_for(member.name)
        names = names or [str(member.schema[key]) for key in _OWN_TAG_KEYWORDS if key in member.schema]
        names = names or [member.name]
        allowed = self._allowed_values(member.schema, discriminator.tag)
        if allowed is None:
            types = [rule.get("type") for rule in self._tag_rules(member.schema, discriminator.tag)]
            return [_typed(name, types) for name in names]
        # The keys of a mapping are strings, whatever the tag is, and an enum often has the names in lower case.
        exact = [value for value in allowed if str(value) in names or compact(value) in names]
        folded = {name.casefold() for name in names}
        return exact or [value for value in allowed if str(value).casefold() in folded] or allowed

    def _allowed_values(self, schema: Schema, tag: str) -> list[Any] | None:
        """The values of the tag that a schema's own `const` and `enum` leave, or None if it has neither."""
        allowed: list[Any] | None = None
        for rule in self._tag_rules(schema, tag):
            values = [rule["const"]] if "const" in rule else _list_under(rule, "enum")
            if values and (allowed is None or len(values) < len(allowed)):
                allowed = values
        return allowed

    def _tag_rules(self, schema: Schema, tag: str) -> Iterator[Schema]:
        for part in self._parts(schema):
            properties = part.get("properties")
            if isinstance(properties, dict) and isinstance(properties.get(tag), dict):
                yield from self._parts(properties[tag])

    def _parts(self, schema: Schema) -> list[Schema]:
        """`schema` and all that `$ref` and `allOf` add to it."""

        def onward(node: Schema) -> Iterator[Schema]:
            if found := self._target_of(node):
                yield found.schema
            yield from _schemas_under(node, "allOf")

        parts = in_place(schema, onward)
        self._count_steps(len(parts))
        return parts

    def _count_steps(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise SchemaError("too many schemas extend one another under a discriminator: leave out the unused ones")

    def _target_of(self, node: Schema) -> Target | None:
        if "$ref" not in node:
            return None
        try:
            found = self._resolve(node)
        except SchemaError:  # reported where the reference is used, if it ever is
            return None
        return found if isinstance(found.schema, dict) else None


def _with_tag(branch: Schema, tag: str, values: list[Any]) -> Schema:
    """The tag comes first, so that a model chooses the alternative before it writes the fields."""
    return {"properties": {tag: {"enum": values}}, "required": [tag], "allOf": [branch]}


def _typed(name: str, types: list[Any]) -> Any:
    if ("integer" in types or "number" in types) and name.removeprefix("-").isdecimal() and len(name) < 20:
        return int(name)
    if "boolean" in types and name.lower() in ("true", "false"):
        return name.lower() == "true"
    return name


def _named_schemas(root: Schema) -> Iterator[Target]:
    holders = [root.get("$defs"), root.get("definitions")]
    if isinstance(root.get("components"), dict):
        holders.append(root["components"].get("schemas"))
    for holder in holders:
        if isinstance(holder, dict):
            yield from (Target(schema, name) for name, schema in holder.items() if isinstance(schema, dict))


def _is_bare_union(part: Schema) -> bool:
    return "properties" not in part and not part.keys().isdisjoint(_UNIONS)


def _says_only_nullable(part: Schema) -> bool:
    return part.get("nullable") is True and part.keys() - _LABELS <= {"nullable", "type"}


def _list_under(node: Schema, keyword: str) -> list[Any]:
    held = node.get(keyword)
    return held if isinstance(held, list) else []


def _schemas_under(node: Schema, keyword: str) -> list[Schema]:
    return [part for part in _list_under(node, keyword) if isinstance(part, dict)]
