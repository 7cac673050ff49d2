"""jsonschema-rs over a schema in normal form: the verdict of the whole, and of each node."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from nimkit.errors import SchemaError
from nimkit.schema import limits
from nimkit.schema.nodes import HOLDERS, Node, Schema, pointer, target, walk

if TYPE_CHECKING:
    import jsonschema_rs


class Validator:
    """`python_formats` marks a schema made from a type: it overrides formats, and patterns are Unicode."""

    def __init__(self, root: Schema, python_formats: Mapping[str, Callable[[str], bool]] | None = None) -> None:
        import jsonschema_rs

        self.root = root
        self.python = bool(python_formats)
        syntax: Any = "engine" if self.python else "ecma262"
        self._options: dict[str, Any] = {
            "offline": True,
            "validate_formats": True,
            "formats": dict(python_formats) if python_formats else None,
            "pattern_options": jsonschema_rs.FancyRegexOptions(backtrack_limit=limits.MAX_BACKTRACKING, syntax=syntax),
        }
        self.is_valid = self._compile(root).is_valid
        self._matcher = cache(lambda pattern: self._compile({"pattern": pattern}))

    def for_schema(self, root: Schema) -> Validator:
        """A validator of another schema, which reads formats and patterns as this one does."""
        return Validator(root, self._options["formats"])

    def fits(self, node: Node, value: Any) -> bool:
        """Whether one node of the schema accepts a value."""
        if isinstance(node, bool):
            return node
        return self._every_node.is_valid({str(id(node)): value})

    def has_default(self, node: Node) -> bool:
        """Whether a field has a default that the model could write."""
        return isinstance(node, dict) and "default" in node and self.fits(node, node["default"])

    def own_errors(self, node: Schema, value: Any) -> Iterator[jsonschema_rs.ValidationError]:
        """The errors of a node's own keywords, without those of the nodes below it."""
        own = {key: held for key, held in node.items() if key not in HOLDERS and key != "$ref"}
        return self._compile(own).iter_errors(value)

    def parts(self, node: Schema, value: Any) -> Iterator[Node]:
        """The nodes that must accept `value` beside `node`, unions apart."""
        if "$ref" in node:
            yield target(self.root, node)
        yield from node.get("allOf", ())
        if "if" in node:
            outcome = "then" if self.fits(node["if"], value) else "else"
            yield node.get(outcome, True)
        if isinstance(value, dict):
            yield from (part for key, part in node.get("dependentSchemas", {}).items() if key in value)

    def members(self, node: Schema, step: str | int) -> list[Node]:
        """The nodes that govern one key or index of a value that `node` governs."""
        if isinstance(step, int):
            prefix = node.get("prefixItems", ())
            if step < len(prefix):
                return [prefix[step]]
            return [node.get("items", True)]
        found = []
        if step in node.get("properties", ()):
            found.append(node["properties"][step])
        for pattern, member in node.get("patternProperties", {}).items():
            if self._matcher(pattern).is_valid(step):
                found.append(member)
        return found or [node.get("additionalProperties", True)]

    @cached_property
    def _every_node(self) -> jsonschema_rs.Validator:
        """One validator for all nodes, each under its id: far cheaper than compiling each with `$defs`."""
        nodes = {}
        for node in walk(self.root):
            nodes[str(id(node))] = {keyword: held for keyword, held in node.items() if keyword != "$defs"}
        return self._compile({"properties": nodes, "$defs": self.root.get("$defs", {})})

    def _compile(self, schema: Schema) -> jsonschema_rs.Validator:
        import jsonschema_rs

        try:
            return jsonschema_rs.Draft202012Validator(schema, **self._options)
        except jsonschema_rs.ValidationError as error:
            path = pointer("#", *error.instance_path)
            reason = error.message[:200]
            if error.instance_path[-1:] == ["type"]:
                reason = f"{error.instance!r:.60} is not one of JSON's types"
            raise SchemaError(f"the schema is not valid: {reason}", path) from None
        except ValueError as error:
            raise SchemaError(f"the schema is not valid: {error}") from None
