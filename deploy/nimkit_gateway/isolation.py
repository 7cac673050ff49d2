"""Which work is safe on the event loop, and the ladder with the rest done in a worker.

Only small input of a plain kind is known to be quick. A short pattern, or a union of enums, can take a minute.
"""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeAlias

from nimkit.engine import ContractSummary, Judgement, Submission, judge
from nimkit.schema import Contract, contract_for
from nimkit.types.steps import Await, Deadline, Flow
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


async def contract_of(order: ConstrainedRequest, offload: Offload) -> Contract[Any] | ContractSummary:
    if len(order.schema_json) <= _LIGHT_SCHEMA and is_plain(schema := json.loads(order.schema_json)):
        return contract_for(schema)
    summary: ContractSummary = await offload(_summary, order.schema_json, order.constraint.regex)
    return summary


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


def judge_for(
    contract: Contract[Any] | ContractSummary, order: ConstrainedRequest, offload: Offload, deadline: float
) -> Callable[[Submission], Flow[Judgement[Any]]]:
    ends = Deadline(deadline)

    def judge_somewhere(submission: Submission) -> Flow[Judgement[Any]]:
        completion = submission.completion
        size = len(completion.text) + (len(completion.reasoning) if order.tools else 0)
        if isinstance(contract, Contract) and size <= _LIGHT_REPLY:
            return judge(submission, contract)
        without_request = replace(submission, completion=replace(completion, request=b""))
        judgement: Judgement[Any] = yield Await(offload(_judge, without_request, order.schema_json), ends)
        return judgement

    return judge_somewhere


def _summary(schema_json: bytes, regex: str | None) -> ContractSummary:
    if regex:  # `a)|(b` is no expression, yet wrapped in anchors it would become one that they do not hold
        contract_for({"pattern": regex})
    return ContractSummary.of(contract_for(json.loads(schema_json)))


def _judge(submission: Submission, schema_json: bytes) -> Judgement[Any]:
    return judge(submission, contract_for(json.loads(schema_json)))
