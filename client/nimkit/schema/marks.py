"""Writes into a type's JSON Schema what only its core schema knows, and derives the forms that need it."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import JsonSchemaValue

from nimkit.schema import core
from nimkit.schema.core import Core, CoreSchema
from nimkit.schema.describe import INTEGER_KEYS, PYTHON_FORMATS, Describer
from nimkit.schema.nodes import Schema, rewrite, walk
from nimkit.schema.sparse import HAS_DEFAULT
from nimkit.schema.validator import Validator

ALLOWS_NONE = "x-nimkit-allows-none"
OWN_VALIDATOR = "x-nimkit-own-validator"
"""A before, wrap or plain validator of this very field or item."""
NO_INPUT_TYPE = "x-nimkit-no-input-type"
"""That validator has no `json_schema_input_type`."""
VALIDATOR_READS = "x-nimkit-validator-reads"
"""A validator gets this value as it was written. It may be one of the whole class."""
DISCRIMINATOR_READS = "x-nimkit-discriminator-reads"
DECIMAL = "x-nimkit-decimal"
MEMBER = "x-nimkit-member"
"""A member of a plain union that holds a class, by its index in `Marker.members`."""
MARKS = frozenset(
    {ALLOWS_NONE, OWN_VALIDATOR, NO_INPUT_TYPE, VALIDATOR_READS, DISCRIMINATOR_READS, DECIMAL, MEMBER, HAS_DEFAULT}
)

_NOT_RULES = MARKS | {"title", "description", "default", "examples", "deprecated", "$defs"}
_PLAIN_KINDS = frozenset(
    {"model", "model-fields", "model-field", "typed-dict", "typed-dict-field"}
    | {"dataclass", "dataclass-args", "dataclass-field", "definition-ref", "default", "nullable", "function-after"}
    | {"list", "tuple", "set", "frozenset", "dict", "any", "none", "bool", "int", "float", "str", "literal", "enum"}
    | {"date", "time", "datetime", "timedelta", "uuid"}
)
# Pydantic describes every model and every enum by a function from one of these.
_DEFAULT_DESCRIBERS = ("pydantic.main", "pydantic._internal._generate_schema")


def needs_marks(tree: CoreSchema) -> bool:
    """Whether marks could change how a reply is judged. They cost a second description, which most types can skip."""
    if not tree.kinds <= _PLAIN_KINDS:
        return True
    for node in tree.nodes:
        if node.get("custom_init") or node.get("root_model"):
            return True
        if "keys_schema" in node and core.kind(node["keys_schema"]) != "str":
            return True
        if "cls" in node and _config_edits_schema(node["cls"]):
            return True
        if "metadata" in node and _metadata_edits_schema(node["metadata"]):
            return True
    return False


def _config_edits_schema(cls: Any) -> bool:
    config = getattr(cls, "__pydantic_config__", None) or getattr(cls, "model_config", None)
    if not isinstance(config, dict):
        return False
    return bool(config.get("json_schema_extra") or config.get("json_schema_mode_override"))


def _metadata_edits_schema(metadata: dict[str, Any]) -> bool:
    if metadata.get("pydantic_js_extra") or metadata.get("pydantic_js_annotation_functions"):
        return True
    if not _NOT_RULES.issuperset(metadata.get("pydantic_js_updates", ())):
        return True
    functions = metadata.get("pydantic_js_functions", ())
    return any(getattr(function, "__module__", None) not in _DEFAULT_DESCRIBERS for function in functions)


class Marker(Describer):
    """Each mark goes on after the user's own edits to the schema, which could drop it."""

    def __init__(self, tree: CoreSchema, *, every_alias: bool) -> None:
        super().__init__(every_alias=every_alias)
        self._tree = tree
        # One value gets its marks once, on the outermost of its layers.
        self._inner_layers: set[int] = set()
        self.members: list[Core] = []
        for node in tree.nodes:
            if core.kind(node) == "union":
                self.members += filter(self._holds_a_class, core.children(node))
        self._member_index = {id(member): index for index, member in enumerate(self.members)}

    def describe(self, tree: Any) -> Schema:
        self._inner_layers.add(id(tree))
        # The root is marked last: beside a mark, Pydantic would leave it as a `$ref`.
        return {**super().describe(tree), **self._marks(self._tree.root)}

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        is_outermost = id(schema) not in self._inner_layers
        inner = core.wrapped(schema)
        if inner is None or id(inner) in self._inner_layers:
            described = super().generate_inner(schema)
        else:
            self._inner_layers.add(id(inner))
            try:
                described = super().generate_inner(schema)
            finally:
                self._inner_layers.remove(id(inner))
        if "ref" in schema:
            self._mark_fields_again(schema, described)
        if is_outermost and described:
            return {**described, **self._marks(schema)}
        return described

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        """The discriminator picks the member, so it is no fault if a value fits the shape of two."""
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def _marks(self, node: Core) -> Schema:
        layers = self._tree.layers(node)
        marks: Schema = {}
        if self._tree.allows_none(node):
            marks[ALLOWS_NONE] = True
        if any(map(core.reads_input, layers)):
            marks[VALIDATOR_READS] = True
        if validator := self._tree.own_validator(node):
            marks[OWN_VALIDATOR] = True
            if validator.get("json_schema_input_schema", {"type": "any"})["type"] == "any":
                marks[NO_INPUT_TYPE] = True
        if callable(layers[-1].get("discriminator")):
            marks[DISCRIMINATOR_READS] = True
        if core.kind(layers[-1]) == "decimal":
            marks[DECIMAL] = True
        if any(core.kind(layer) == "default" for layer in layers):
            marks[HAS_DEFAULT] = True
        if id(node) in self._member_index:
            marks[MEMBER] = self._member_index[id(node)]
        return marks

    def _mark_fields_again(self, node: Core, described: JsonSchemaValue) -> None:
        """A class's `json_schema_extra` may have replaced the schemas of its fields."""
        owner = self._tree.layers(node)[-1]
        properties = self._definition_of(described).get("properties", {})
        for name, field in core.fields_of(owner).items():
            for key in core.input_keys(name, field, owner.get("config", {})):
                if isinstance(properties.get(key), dict):
                    properties[key] = {**properties[key], **self._marks(field)}

    def _definition_of(self, described: JsonSchemaValue) -> JsonSchemaValue:
        try:
            return self.resolve_ref_schema(described)
        except RuntimeError:  # a recursive definition that is still being written
            return {}

    def _holds_a_class(self, node: Core) -> bool:
        return any(core.kind(inner) in core.CLASSES for inner in self._tree.reachable(node))


def restore_nulls(marked: Schema) -> bool:
    """Allows null, in place, wherever the type allows `None`. Says whether anything had to change."""
    doubtful = [node for node in walk(marked) if ALLOWS_NONE in node and not _plainly_nullable(node)]
    if not doubtful:
        return False
    validator = Validator(marked, PYTHON_FORMATS)
    refusing = [node for node in doubtful if not validator.fits(node, None)]
    for node in refusing:
        rules = {key: node.pop(key) for key in list(node) if key not in _NOT_RULES}
        node["anyOf"] = [rules, {"type": "null"}]
    return bool(refusing)


def _plainly_nullable(node: Schema) -> bool:
    """The usual cases, which need no validator."""
    rules = node.keys() - _NOT_RULES
    return not rules or (rules == {"anyOf"} and {"type": "null"} in node["anyOf"])


def without_marks(marked: Schema) -> Schema:
    schema: Schema = rewrite(marked, lambda node: {key: node[key] for key in node if key not in MARKS})
    return schema


def relaxed(marked: Schema) -> Schema:
    """Leaves to Pydantic what is its to judge: a field with a validator of its own, and the keys of a map."""

    def change(node: Schema) -> Schema:
        # Keys such as "1" and "01" are found `ambiguous` once they have become equal.
        if node.get("propertyNames") == INTEGER_KEYS:
            del node["propertyNames"]
        if OWN_VALIDATOR not in node:
            return node
        return {key: node[key] for key in node if key in MARKS or key == "$defs"}

    schema: Schema = rewrite(marked, change)
    return schema
