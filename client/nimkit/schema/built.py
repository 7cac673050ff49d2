"""The JSON of a value that a type has built: Pydantic's dump, spelt like the reply where the two agree."""

from __future__ import annotations

import dataclasses
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, SchemaSerializer, core_schema

from nimkit.errors import SchemaError
from nimkit.schema import core, numbers
from nimkit.schema.builder import as_list
from nimkit.schema.core import Core, CoreSchema
from nimkit.schema.nodes import compact
from nimkit.schema.plain import plain_data


class BuiltWriter:
    """Defaults are filled in, and serializers, `exclude` and secrets hide what they hide in Pydantic.

    Each field goes under the key that it is read from, and computed fields are left out, so that the
    result has the shape that the schema describes.
    """

    def __init__(self, tree: CoreSchema, config: Any) -> None:
        self._tree = tree
        self._other_keys: dict[str, list[str]] = defaultdict(list)
        definitions = [self._rewrite(definition) for definition in tree.definitions.values()]
        schema: Any = {"type": "definitions", "schema": self._rewrite(tree.root), "definitions": definitions}
        self._serializer = SchemaSerializer(schema, config, _use_prebuilt=False)

    def write(self, value: Any, reply: str, *, reveal_secrets: bool) -> str:
        parts = list(_parts(value))
        if reveal_secrets and any(hasattr(part, "get_secret_value") for part in parts):
            dumped = compact(plain_data(value))
        else:
            dumped = self._dump(value)
        decimals = {str(part) for part in parts if isinstance(part, Decimal) and part.is_finite()}
        data = self._like_reply(numbers.read_exactly(dumped), numbers.read_exactly(reply), decimals)
        return numbers.write_exactly(data)

    def _dump(self, value: Any) -> str:
        # The second try leaves out defaults, of which one may be an object that JSON cannot hold.
        for exclude_unset in (False, True):
            try:
                dumped = self._serializer.to_json(
                    value, by_alias=True, round_trip=True, exclude_unset=exclude_unset, warnings=False
                )
            except PydanticSerializationError as error:
                reason = error
            else:
                return dumped.decode()
        raise SchemaError(f"the value that the type built cannot be written as JSON ({reason}): give it a serializer")

    def _rewrite(self, node: Core) -> Core:
        copy = core.map_children(node, self._rewrite)
        if core.kind(node) in core.CLASSES:
            for name, field in core.fields_of(copy).items():
                first, *others = core.input_keys(name, field, node.get("config", {}))
                field["serialization_alias"] = first
                self._other_keys[first] += others
        if core.kind(node) in ("set", "frozenset") and "serialization" not in node:
            copy["serialization"] = core_schema.wrap_serializer_function_ser_schema(_sorted)
        if self._may_replace_an_instance(node):
            cls = self._tree.layers(node)[-1]["cls"]
            copy["serialization"] = core_schema.wrap_serializer_function_ser_schema(_by_its_own_class(cls))
        if core.kind(node) == "generator":
            return as_list(copy)
        return copy

    def _may_replace_an_instance(self, node: Core) -> bool:
        """As `Annotated[Draft, AfterValidator(to_order)]` does. Pydantic would dump only the fields of a `Draft`."""
        if core.kind(node) not in ("function-after", "function-wrap") or "serialization" in node:
            return False
        inner = self._tree.resolve(node["schema"])
        return "ref" in inner and core.kind(self._tree.layers(inner)[-1]) in ("model", "dataclass")

    def _like_reply(self, built: Any, written: Any, decimals: set[str]) -> Any:
        """`written` is what the reply has at the same place, or `None`. It lends its spelling, never a value."""
        if isinstance(built, dict):
            fields = written if isinstance(written, dict) else {}
            keys = {key: self._key_used(key, built, fields) for key in built}
            return {keys[key]: self._like_reply(item, fields.get(keys[key]), decimals) for key, item in built.items()}
        if isinstance(built, list):
            items = iter(written if isinstance(written, list) else ())
            return [self._like_reply(item, next(items, None), decimals) for item in built]
        if type(written) not in (int, Decimal):
            return built
        if isinstance(built, str) and built in decimals:  # Pydantic dumps a Decimal as a string
            built = Decimal(built)
        if isinstance(built, Decimal) and built == written:
            return written
        return built

    def _key_used(self, key: str, built: dict[str, Any], written: dict[str, Any]) -> str:
        if key not in written:
            for other in self._other_keys.get(key, ()):
                if other in written and other not in built:
                    return other
        return key


def _by_its_own_class(declared: type) -> Callable[[Any, Any], Any]:
    def serialize(value: Any, dump: Callable[[Any], Any]) -> Any:
        # Pydantic dumps what a serializer returns by the class that it has.
        return dump(value) if isinstance(value, declared) else value

    return serialize


def _sorted(items: Any, dump: Callable[[Any], Any]) -> Any:
    """The order of a set differs from one process to the next."""
    dumped = dump(items)
    if not isinstance(dumped, list):
        return dumped
    try:
        return sorted(dumped)
    except TypeError:
        return sorted(dumped, key=compact)


def _parts(value: Any) -> Iterator[Any]:
    """The value and all that it holds."""
    pending, seen = [value], set()
    while pending:
        part = pending.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, Mapping):
            pending.extend(part.values())
        elif isinstance(part, (list, tuple, set, frozenset, deque)):
            pending.extend(part)
        elif isinstance(part, BaseModel):
            pending.extend(vars(part).values())
            pending.extend((part.model_extra or {}).values())
        elif dataclasses.is_dataclass(part):
            pending.extend(getattr(part, field.name, None) for field in dataclasses.fields(part))
