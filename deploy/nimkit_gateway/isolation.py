"""Which work is safe on the event loop, and the ladder with the rest done in a worker.

Only small input of a plain kind is known to be quick. A short pattern, or a union of enums, can take a minute.
"""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from copy import copy
from typing import Any, NoReturn, TypeAlias

from nimkit import SchemaError
from nimkit.engine.call import Call
from nimkit.engine.settings import Settings
from nimkit.protocol.completion import Completion
from nimkit.schema import Contract, contract_for
from nimkit.server.server import Server
from nimkit.types.steps import Await, Flow
from nimkit_gateway.limits import KIB
from nimkit_gateway.requests import ConstrainedRequest, read_request

Offload: TypeAlias = Callable[..., Awaitable[Any]]
"""Calls a function with arguments, in a worker."""

_LIGHT_BODY, _LIGHT_SCHEMA, _LIGHT_REPLY = 32 * KIB, 8 * KIB, 4 * KIB
_LIGHT_NODES = 64
_NOTES = frozenset({"$schema", "$defs", "title", "description", "default", "examples"})
_PLAIN = frozenset(
    {"type", "enum", "const", "format", "properties", "required", "additionalProperties", "items"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"}
)


async def order_in(route: str, raw: bytes, offload: Offload) -> ConstrainedRequest | None:
    return read_request(route, raw) if len(raw) <= _LIGHT_BODY else await offload(read_request, route, raw)


async def contract_of(order: ConstrainedRequest, offload: Offload) -> Contract[Any]:
    if len(order.schema_json) <= _LIGHT_SCHEMA and is_plain(schema := json.loads(order.schema_json)):
        return contract_for(schema)
    outline: Outline = await offload(_outline, order.schema_json, order.constraint.regex)
    return outline


def is_plain(schema: dict[str, Any]) -> bool:
    """Whether a schema is a small tree, references unrolled, that holds each value to a few cheap tests."""
    definitions = schema.get("$defs", {})
    if not isinstance(definitions, dict):
        return False
    named = {f"#/$defs/{name}": node for name, node in definitions.items() if name.isidentifier()}
    nodes: list[Any] = [schema]
    for node in nodes:
        if (below := _below(node, named)) is None or len(nodes) + len(below) > _LIGHT_NODES:
            return False
        nodes += below
    return True


def _below(node: Any, named: dict[str, Any]) -> list[Any] | None:
    """The nodes that a plain node leads to; None for any other."""
    if not isinstance(node, dict):
        return [] if isinstance(node, bool) else None
    keywords = node.keys() - _NOTES
    match node:
        case {"$ref": str(name)} if len(keywords) == 1:
            return [named.get(name)]
        case {"anyOf": [branch, {"type": "null"} as null]} if len(keywords) == len(null) == 1:
            return [branch]
    properties = node.get("properties", {})
    if (
        keywords <= _PLAIN
        and isinstance(properties, dict)
        and _few_words(node, "enum")
        and _few_words(node, "required")
    ):
        return [*properties.values(), *(node[key] for key in ("items", "additionalProperties") if node.get(key))]
    return None


def _few_words(node: dict[str, Any], keyword: str) -> bool:
    words = node.get(keyword, [])
    return isinstance(words, list) and len(words) <= _LIGHT_NODES and all(isinstance(word, str) for word in words)


class Outline(Contract[Any]):
    """What requests need of a contract that was compiled in a worker, and that judges replies only there."""

    def __init__(self, contract: Contract[Any]) -> None:
        self.name, self.text, self.fingerprint = contract.name, contract.text, contract.fingerprint
        self.wire_json, self.is_object, self.stray_field = contract.wire_json, contract.is_object, contract.stray_field
        self._strict: Outline | SchemaError
        try:
            self._strict = self if contract.strict is contract else Outline(contract.strict)
        except SchemaError as error:
            self._strict = error

    @property
    def strict(self) -> Outline:
        if isinstance(self._strict, SchemaError):
            raise copy(self._strict)
        return self._strict

    def dump(self, value: Any) -> Any:
        return value

    def validate(self, data: Any, text: str) -> NoReturn:
        raise TypeError("an outline cannot validate")


class IsolatedCall(Call[Any]):
    def __init__(
        self, server: Server, contract: Contract[Any], settings: Settings, order: ConstrainedRequest, offload: Offload
    ):
        super().__init__(server, contract, settings)
        self._schema_json, self._offload = order.schema_json, offload

    def examine(
        self, test: Callable[..., Any], completion: Completion, form: Contract[Any] | None, *options: Any
    ) -> Flow[Any]:
        if len(completion.text) <= _LIGHT_REPLY and not isinstance(form, Outline):
            return test(completion, form, *options)
        schema_json = None if form is None else self._schema_json
        job = self._offload(_examine, test, completion, schema_json, form is not self.contract, options)
        return (yield Await(job, self.line.deadline))


def _outline(schema_json: bytes, regex: str | None) -> Outline:
    if regex:  # `a)|(b` is no expression, yet wrapped in anchors it would become one that they do not hold
        contract_for({"pattern": regex})
    return Outline(contract_for(json.loads(schema_json)))


def _examine(
    test: Callable[..., Any], completion: Completion, schema_json: bytes | None, strict: bool, options: tuple[Any, ...]
) -> Any:
    contract = contract_for(json.loads(schema_json)) if schema_json else None
    return test(completion, contract.strict if contract and strict else contract, *options)
