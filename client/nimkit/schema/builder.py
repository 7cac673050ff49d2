"""Pydantic's validator for a type, changed where it would build a wrong value in silence or take too long.

- An `Iterable` becomes a list. Pydantic's own is lazy: not yet validated, and empty once it has been read.
- The keys of a map must stay distinct. Pydantic keeps the last of those that become equal.
- Inside a union, a class refuses unknown keys. Otherwise, when a validator refuses the member that was meant,
  another member takes the value and ignores the keys that it lacks.
- A recursive union goes straight to the member that its tag names. Pydantic validates every member to the
  bottom, which takes exponential time.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pydantic_core import PydanticCustomError, SchemaValidator, core_schema

from nimkit.errors import SchemaError
from nimkit.schema import core
from nimkit.schema.core import Class, Core, CoreSchema, Field

EQUAL_KEYS = "nimkit_equal_keys"
OTHER_MEMBER = "nimkit_other_member"
"""The error of a member that was passed over."""
BY_TAG = "nimkit_by_tag"
"""A step in an error's location. The step after it is a tag's value, not a key."""

_IN_UNION = ":in-union"  # ends the name of a definition's second copy
_SCALARS = frozenset(
    {"none", "bool", "int", "float", "decimal", "str", "bytes", "literal", "enum", "uuid"}
    | {"date", "time", "datetime", "timedelta"}
)
_MAY_CHANGE = core.MAPS | {"generator", "union"}  # all the kinds that `must_change` can pick
_STRING_CHANGES = ("to_lower", "to_upper", "strip_whitespace")


def build_validator(tree: CoreSchema, config: Any) -> SchemaValidator | None:
    """`None` if the type's own validator will do."""
    if tree.kinds.isdisjoint(_MAY_CHANGE):
        return None
    rewriter = _Rewriter(tree)
    if not any(map(rewriter.must_change, tree.nodes)):
        return None
    # By default, pydantic-core would take each model's ready validator and ignore our copy of its schema.
    return SchemaValidator(rewriter.rewrite(), config, _use_prebuilt=False)


def as_list(generator: Core) -> Core:
    return {**generator, "type": "list"}


class _Rewriter:
    def __init__(self, tree: CoreSchema) -> None:
        self._tree = tree
        configs = [node["config"] for node in tree.nodes if node.get("config")]
        self._changes_strings = any(config.get(f"str_{change}") for config in configs for change in _STRING_CHANGES)
        self._has_unions = any(map(self._is_contested, tree.nodes))
        self._classes_to_close: set[int] = set()

    def must_change(self, node: Core) -> bool:
        return core.kind(node) == "generator" or self._may_merge_keys(node) or self._is_contested(node)

    def rewrite(self) -> Any:
        definitions = []
        for ref, definition in self._tree.definitions.items():
            definitions.append({**self._node(definition, in_union=False), "ref": ref})
            if self._has_unions:
                definitions.append({**self._node(definition, in_union=True), "ref": ref + _IN_UNION})
        root = self._node(self._tree.root, in_union=False)
        return {"type": "definitions", "schema": root, "definitions": definitions}

    def _node(self, node: Core, *, in_union: bool) -> Core:
        if core.kind(node) == "definition-ref":
            return self._reference(node, in_union=in_union)
        if self._is_contested(node):
            return self._union(node)
        if node.get("custom_init"):
            self._refuse_iterables(node)
        if self._tree.own_validator(node) is node:
            in_union = False  # what it hands on is its own affair
        cls = self._tree.class_of(node) if in_union and "ref" in node else None
        if cls and not cls.sets_extra and not cls.reads_input:
            self._classes_to_close.add(id(cls.node))

        copy = core.map_children(node, lambda child: self._node(child, in_union=in_union))
        if in_union and id(node) in self._classes_to_close:
            copy = _closed(copy)
        if cls and not cls.sets_extra and cls.reads_input:
            # Its validator may add keys, so they are checked before it runs.
            return _only_if_keys_fit(copy, cls)
        if core.kind(node) == "generator":
            return as_list(copy)
        if self._may_merge_keys(node):
            return _with_distinct_keys(copy)
        return copy

    def _reference(self, node: Core, *, in_union: bool) -> Core:
        definition = self._tree.resolve(node)
        is_class = core.kind(self._tree.layers(definition)[-1]) in core.CLASSES
        if not is_class and not self._tree.is_recursive(definition):
            # Written in place, a type alias follows the config of the model that uses it.
            return self._node(definition, in_union=in_union)
        if in_union:
            return {**node, "schema_ref": node["schema_ref"] + _IN_UNION}
        return node

    def _is_contested(self, node: Core) -> bool:
        """Whether it is a union in which two members might take the same object or array."""
        if core.kind(node) != "union":
            return False
        members = core.children(node)
        return len([member for member in members if core.kind(self._tree.resolve(member)) not in _SCALARS]) > 1

    def _union(self, union: Core) -> Core:
        members = core.children(union)
        if len(list(filter(self._tree.is_recursive, members))) < 2:
            return core.map_children(union, lambda member: self._node(member, in_union=True))
        classes = filter(None, map(self._tree.class_of, members))
        for field in (field for cls in classes for field in cls.fields):
            if field.tag_values and self._selects_one(field, members):
                return self._by_tag(union, field)
        return core.map_children(union, self._guarded)

    def _selects_one(self, tag: Field, members: list[Core]) -> bool:
        """Whether an object that holds this field can fit only the member that its value names."""
        taken: set[Any] = set()
        for member in members:
            cls = self._tree.class_of(member)
            if cls is None:
                if core.kind(self._tree.resolve(member)) not in _SCALARS | {"list"}:
                    return False
            elif field := _field_under(cls, tag.keys):
                if field.keys != tag.keys or not field.tag_values or not taken.isdisjoint(field.tag_values):
                    return False
                taken.update(field.tag_values)
            elif cls.sets_extra:
                return False
        return True

    def _by_tag(self, union: Core, tag: Field) -> Core:
        """Looks the tag up. Only a value without it is offered to the other members."""
        tagged: dict[Any, Core] = {}
        others = []
        for member in core.children(union):
            cls = self._tree.class_of(member)
            field = _field_under(cls, tag.keys) if cls else None
            if cls is None or field is None:
                others.append(self._guarded(member))
                continue
            rewritten = self._node(member, in_union=True)
            tagged.update(dict.fromkeys(field.tag_values, rewritten))
            if not field.is_required or cls.reads_input:
                others.append(_only_if_keys_fit(rewritten, cls, without=tag.keys))
        paths = [[key] for key in (*tag.keys, tag.name)]  # the name, for an instance that a validator has built
        choices: list[Any] = [(_only_if(paths, tagged, f'"{tag.keys[0]}" is missing or names no member'), BY_TAG)]
        if others:
            choices.append({"type": "union", "choices": others, "mode": union.get("mode", "smart")})
        return {**union, "choices": choices, "mode": "left_to_right", "auto_collapse": False}

    def _guarded(self, member: Core) -> Core:
        """A member that is validated to the bottom only if its keys and tags fit."""
        is_container = core.kind(member) in ("list", "tuple", "dict", "nullable")
        if is_container and not self.must_change(member):
            return core.map_children(member, self._guarded)
        rewritten = self._node(member, in_union=True)
        cls = self._tree.class_of(member)
        if cls and self._tree.is_recursive(member):
            return _only_if_keys_fit(rewritten, cls)
        return rewritten

    def _may_merge_keys(self, node: Core) -> bool:
        if core.kind(node) not in core.MAPS or "keys_schema" not in node:
            return False
        keys = node["keys_schema"]
        if core.kind(keys) == "str":
            return self._changes_strings or any(map(keys.get, _STRING_CHANGES))
        return core.kind(keys) != "any"

    def _refuse_iterables(self, model: Core) -> None:
        """A model's own `__init__` calls Pydantic's validator, not ours."""
        if any(core.kind(node) == "generator" for node in self._tree.reachable(model)):
            raise SchemaError(
                f"{model['cls'].__name__} has an __init__ of its own, so an Iterable inside it cannot be "
                "validated before it is returned: use a list"
            )


def _closed(cls: Core) -> Core:
    if core.kind(cls) == "typed-dict":
        return {**cls, "extra_behavior": "forbid"}
    return {**cls, "config": {**cls.get("config", {}), "extra_fields_behavior": "forbid"}}


def _only_if(discriminator: Any, choices: dict[Any, Core], message: str) -> Core:
    """A tagged union is the one node that looks at its input and hands it on unchanged."""
    return {
        "type": "tagged-union",
        "discriminator": discriminator,
        "choices": choices,
        "custom_error_type": OTHER_MEMBER,
        "custom_error_message": message,
    }


def _field_under(cls: Class, keys: list[str]) -> Field | None:
    return next((field for field in cls.fields if not set(keys).isdisjoint([*field.keys, field.name])), None)


def _only_if_keys_fit(member: Core, cls: Class, *, without: Sequence[str] = ()) -> Core:
    """Dearer than a look at a tag, for pydantic-core copies the input to call a function."""
    known_keys = {key for field in cls.fields for key in (*field.keys, field.name)}
    required = [field for field in cls.fields if field.is_required and not cls.reads_input]
    tags = [field for field in cls.fields if field.tag_values]

    def keys_fit(data: Any) -> bool:
        if not isinstance(data, dict):
            return True
        if not data.keys().isdisjoint(without):
            return False
        if not cls.sets_extra and not known_keys.issuperset(data):
            return False
        if any(data.keys().isdisjoint([*field.keys, field.name]) for field in required):
            return False
        return all(data[key] in tag.tag_values for tag in tags for key in tag.keys if key in data)

    return _only_if(keys_fit, {True: member}, "its keys fit no member of the union")


class _Key:
    """A validated key that equals no other, so that the map keeps them all until they have been compared."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


def _with_distinct_keys(mapping: Core) -> Core:
    boxed: Any = {**mapping, "keys_schema": core_schema.no_info_after_validator_function(_Key, mapping["keys_schema"])}
    return dict(core_schema.no_info_after_validator_function(_unbox_keys, boxed))


def _unbox_keys(boxed: Any) -> Any:
    items = {}
    for key, item in boxed.items():
        if key.value in items:
            message = "two keys both mean {key}; give each key once"
            raise PydanticCustomError(EQUAL_KEYS, message, {"key": f"{key.value!r:.80}"})
        items[key.value] = item
    return type(boxed)(items)
