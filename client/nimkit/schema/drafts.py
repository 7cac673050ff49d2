"""Reads a schema of any draft into the normal form that the rest of the package works on.

The normal form is draft 2020-12 with no identifiers. Every reference is `#/$defs/NAME`, `$defs` holds
just what is used, and no chain of references comes back to where it began without entering the value.
"""

from __future__ import annotations

import re
from collections import deque
from typing import Any

from nimkit.errors import SchemaError
from nimkit.schema import limits
from nimkit.schema.nodes import (
    DEFS,
    HOLDS_LIST,
    HOLDS_NAMED,
    HOLDS_ONE,
    TYPES,
    Names,
    Node,
    Schema,
    neighbours,
    pointer,
    types_of,
    walk,
)
from nimkit.schema.patterns import cost, portable
from nimkit.schema.references import References

_UNDECLARED = 9999  # read as the newest draft, with every older spelling allowed
_DRAFT = re.compile(r"json-schema\.org/draft(?:-0(\d)|/(2019|2020))")
_SINCE = {
    **dict.fromkeys(["const", "contains", "propertyNames"], 6),
    **dict.fromkeys(["if", "then", "else"], 7),
    **dict.fromkeys(["dependentRequired", "dependentSchemas", "minContains", "maxContains"], 2019),
    **dict.fromkeys(["unevaluatedItems", "unevaluatedProperties", "$recursiveRef"], 2019),
    **dict.fromkeys(["prefixItems", "$dynamicRef"], 2020),
}
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_ANNOTATIONS: dict[str, type] = {
    **dict.fromkeys(["title", "description", "format", "contentEncoding", "contentMediaType"], str),
    **dict.fromkeys(["deprecated", "readOnly", "writeOnly"], bool),
    "examples": list,
    "default": object,
}
_KEEPS_OBJECTS = frozenset({"const", "default", "dependentRequired"})
_NEVER_OBJECTS = frozenset(
    {"type", "enum", "required", "pattern", "multipleOf", "uniqueItems", "minimum", "maximum"}
    | {"exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"}
    | {"minProperties", "maxProperties", "minContains", "maxContains"}
)
_SPENT = frozenset({"id", "definitions", "additionalItems", "dependencies", "nullable"})


def normal_form(schema: Schema) -> Schema:
    if isinstance(schema.get("schema"), dict) and set(schema) <= {"name", "schema", "strict", "description"}:
        raise SchemaError('this is the wrapper of a response_format and allows anything: pass its "schema"')
    _check_depth(schema)
    return _Reader(schema).read()


def _check_depth(schema: Schema) -> None:
    level: list[Any] = [schema]
    for _ in range(limits.MAX_DEPTH):
        held = (item for node in level for item in (node.values() if isinstance(node, dict) else node))
        if not (level := [item for item in held if isinstance(item, (dict, list))]):
            return
    raise SchemaError(f"the schema is nested deeper than the limit of {limits.MAX_DEPTH} levels")


def _within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SchemaError(f"the schema is past the limit of {limit:,} {what}")


def _draft_of(schema: Schema) -> int:
    match = _DRAFT.search(str(schema.get("$schema")))
    draft = int(match[1] or match[2]) if match else _UNDECLARED
    if draft < 4:
        raise SchemaError(f"draft {draft} is not supported: write the schema in draft 4 or later")
    return draft


class _Reader:
    def __init__(self, source: Schema) -> None:
        self._source = source
        self._draft = _draft_of(source)
        self._references: References | None = None
        self._names = Names()
        self._defined: dict[int, str] = {}
        self._pending: deque[tuple[str, Any]] = deque()
        self._patterns: dict[str, str] = {}
        self._count = self._pattern_size = 0

    def read(self) -> Schema:
        root = self._node(self._source, "#")
        assert isinstance(root, dict)
        while self._pending:
            name, source = self._pending.popleft()
            root.setdefault("$defs", {})[name] = self._node(source, DEFS + name)
        if "$defs" in root:
            _check_cycles(root)
        return root

    def _node(self, source: Any, path: str) -> Node:
        if isinstance(source, bool):
            return source
        if not isinstance(source, dict):
            example = f', such as {{"type": "{source}"}}' if source in TYPES else ""
            raise SchemaError(f"a schema must be an object{example}, not {source!r:.40}", path)
        self._count += 1
        _within(self._count, limits.MAX_SUBSCHEMAS, "subschemas")
        node: Schema = {}
        for keyword, value in self._respelt(source).items():
            if keyword in _ANNOTATIONS:
                if isinstance(value, _ANNOTATIONS[keyword]):
                    node[keyword] = value
            elif keyword[:1] != "$" and keyword not in _SPENT:
                self._read_keyword(node, keyword, value, path)
        for keyword in _REFERENCES:
            if keyword in source and _SINCE.get(keyword, 0) <= self._draft:
                self._refer(node, source, keyword, path)
        return node

    def _read_keyword(self, node: Schema, keyword: str, value: Any, path: str) -> None:
        here = f"{path}/{keyword}"
        if keyword in HOLDS_ONE:
            node[keyword] = self._node(value, here)
        elif keyword in HOLDS_LIST:
            if not isinstance(value, list) or not value:
                raise SchemaError(f"{keyword} must be a list of one or more schemas", path)
            node[keyword] = [self._node(child, f"{here}/{index}") for index, child in enumerate(value)]
        elif keyword in HOLDS_NAMED:
            if not isinstance(value, dict):
                raise SchemaError(f"{keyword} must be an object that maps names to schemas", path)
            held = node[keyword] = dict[str, Node]()
            for name, source in value.items():
                child = self._node(source, pointer(here, name))
                name = self._pattern(name) if keyword == "patternProperties" else name
                held[name] = {"allOf": [held[name], child]} if name in held else child
        elif keyword == "pattern" and isinstance(value, str):
            node[keyword] = self._pattern(value)
        elif not isinstance(value, dict) or keyword in _KEEPS_OBJECTS:
            node[keyword] = value
        elif keyword in _NEVER_OBJECTS:
            raise SchemaError(f"{keyword} cannot be an object; a field of that name goes in properties", path)

    def _pattern(self, pattern: str) -> str:
        if pattern not in self._patterns:
            self._pattern_size += cost(pattern)
            _within(self._pattern_size, limits.MAX_PATTERN_SIZE, "for the size of its patterns, unrolled")
            self._patterns[pattern] = portable(pattern)
        return self._patterns[pattern]

    def _refer(self, node: Schema, source: Schema, keyword: str, path: str) -> None:
        if self._references is None:
            ids = ("id",) if self._draft == 4 else ("$id", "id") if self._draft == _UNDECLARED else ("$id",)
            self._references = References(self._source, id_keywords=ids, ref_hides_siblings=self._draft <= 7)
        found, name = self._references.resolve(source, keyword, path)
        if id(found) not in self._defined:
            self._defined[id(found)] = self._names.new(name)
            self._pending.append((self._defined[id(found)], found))
            _within(len(self._defined), limits.MAX_DEFINITIONS, "definitions")
        reference = DEFS + self._defined[id(found)]
        if node.setdefault("$ref", reference) != reference:
            node.setdefault("allOf", []).append({"$ref": reference})

    def _respelt(self, source: Schema) -> Schema:
        """One node in the words of draft 2020-12, without those that its own draft ignores."""
        if self._draft <= 7 and "$ref" in source:
            return {key: source[key] for key in ("title", "description", "default") if key in source}
        node = {key: value for key, value in source.items() if _SINCE.get(key, 0) <= self._draft}
        _respell_bounds(node)
        _respell_tuple(node)
        _respell_requirements(node)
        if self._draft == _UNDECLARED and node.get("nullable") is True:
            return _or_null(node)
        return node


def _respell_bounds(node: Schema) -> None:
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)


def _respell_tuple(node: Schema) -> None:
    if isinstance(node.get("items"), list):
        if prefix := node.pop("items"):
            node["prefixItems"] = prefix
        if "additionalItems" in node:
            node["items"] = node["additionalItems"]


def _respell_requirements(node: Schema) -> None:
    if isinstance(dependencies := node.get("dependencies"), dict):
        for key, needs in dependencies.items():
            keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            if isinstance(others := node.get(keyword, {}), dict):
                node[keyword] = {key: needs, **others}
    # Draft 3 put `"required": true` on the property, and people still write it.
    if isinstance(node.get("required"), bool):
        del node["required"]
    required, properties = node.get("required", []), node.get("properties")
    if isinstance(required, list) and all(isinstance(name, str) for name in required):
        fields = properties.items() if isinstance(properties, dict) else ()
        marked = [name for name, field in fields if isinstance(field, dict) and field.get("required") is True]
        if required or marked:
            node["required"] = list(dict.fromkeys(required + marked))


def _or_null(node: Schema) -> Schema:
    """OpenAPI's `nullable`."""
    if isinstance(node.get("type"), (str, list)) and "null" not in types_of(node):
        node["type"] = [*types_of(node), "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"] = [*node["enum"], None]
    return node


def _check_cycles(root: Schema) -> None:
    heights: dict[int, int] = {}

    def height(node: Schema, steps: int, path: str) -> int:
        if id(node) not in heights and steps <= limits.MAX_DEPTH:
            below = [height(other, steps + 1, path) for other in neighbours(root, node)]
            heights[id(node)] = 1 + max(below, default=0)
        if steps + heights.get(id(node), 0) > limits.MAX_DEPTH:
            raise SchemaError(
                f"$ref leads in a circle, or over {limits.MAX_DEPTH} steps, without reaching a property or an item",
                path,
            )
        return heights[id(node)]

    for node in walk(root):
        if "$ref" in node:
            height(node, 0, node["$ref"])
