"""What a node asks of a value, as one flat list: `$ref` and `allOf` followed, annotations left out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from nimkit.schema.nodes import DEFS, Node, Schema, target

Union = list[Node]
Term = Schema | Union
"""One condition on a value: a node's own keywords, or a choice among nodes."""

CONDITIONAL = frozenset({"then", "else", "dependentSchemas", "dependentRequired"})
KEYWORDS_OF = {
    "object": CONDITIONAL | {"properties", "required", "additionalProperties", "patternProperties"},
    "array": frozenset({"items", "prefixItems", "minItems", "maxItems"}),
}
BINDING = frozenset(
    {"type", "enum", "const", "pattern", "format", "minLength", "maxLength", "multipleOf"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minProperties", "maxProperties"}
).union(*KEYWORDS_OF.values())
_COMBINING = frozenset({"$ref", "allOf", "anyOf", "oneOf"})


class Flattened(NamedTuple):
    terms: list[Term] | None
    """`None` if a node refuses every value."""
    name: str | None
    """Of the first definition that was followed."""
    steps: int
    """The work that it took."""


def flatten(root: Schema, nodes: Sequence[Node]) -> Flattened:
    terms: list[Term] = []
    name = None
    seen: set[int] = set()
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        if node is True or id(node) in seen:
            continue
        if node is False or node.get("not") in (True, {}):
            return Flattened(None, None, len(seen))
        seen.add(id(node))
        if not BINDING.isdisjoint(node):
            terms.append(node)
        if not _COMBINING.isdisjoint(node):
            terms += [node[key] for key in ("anyOf", "oneOf") if key in node]
            pending += reversed(node.get("allOf", ()))
            if "$ref" in node:
                name = name or node["$ref"].removeprefix(DEFS)
                pending.append(target(root, node))
    return Flattened(terms, name, len(seen) + len(nodes))


def implied_type(nodes: list[Schema]) -> str | None:
    """With no `type`, engines take `properties` to mean an object and `items` an array, as authors do."""
    for kind, marks in (("object", ("properties", "required")), ("array", ("items",))):
        marked = any(node.get(mark) for node in nodes for mark in marks)
        if marked and all(BINDING.intersection(node) <= KEYWORDS_OF[kind] for node in nodes):
            return kind
    return None
