"""Which work is safe on the event loop. The rest is done in a worker.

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
from nimkit_gateway.plain import PlainRequest
from nimkit_gateway.requests import ConstrainedRequest, read_request

Offload: TypeAlias = Callable[..., Awaitable[Any]]
"""Calls a function with arguments, in a worker."""

_SMALL_BODY = 32 * KIB
_SMALL_SCHEMA = 8 * KIB
_SMALL_REPLY = 4 * KIB
_FEW = 64  # nodes of a schema, words of a list in it, or tools

_ANNOTATIONS = frozenset({"$schema", "$defs", "title", "description", "default", "examples"})
_CHEAP_KEYWORDS = frozenset(
    {"type", "enum", "const", "format", "properties", "required", "additionalProperties", "items"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"}
)


async def read_safely(route: str, body: bytes, offload: Offload) -> ConstrainedRequest | PlainRequest:
    if len(body) <= _SMALL_BODY:
        return read_request(route, body)
    request: ConstrainedRequest | PlainRequest = await offload(read_request, route, body)
    return request


async def compile_contract(request: ConstrainedRequest, offload: Offload) -> Contract[Any] | ContractSummary:
    """The contract or, if it is compiled in a worker, its summary."""
    if len(request.schema_json) <= _SMALL_SCHEMA:
        schema = json.loads(request.schema_json)
        if is_plain(schema):
            return contract_for(schema)
    summary: ContractSummary = await offload(_summarise, request.schema_json, request.constraint.regex)
    return summary


def judge_safely(
    request: ConstrainedRequest,
    contract: Contract[Any] | ContractSummary,
    offload: Offload,
    deadline: Deadline,
    submission: Submission,
) -> Flow[Judgement[Any]]:
    if request.tool_names and submission.tool_names is None:
        # With `tool_choice: none` the model still sees the tools, and nothing parses a call that it writes.
        # Its thought may go over them, as it does after their results.
        submission = replace(submission, tool_names=request.tool_names, has_tool_results=True)
    if isinstance(contract, Contract) and _is_small(submission):
        return judge(submission, contract)
    submission = replace(submission, completion=replace(submission.completion, request=b""))  # it may be large
    judgement: Judgement[Any] = yield Await(offload(_judge, submission, request.schema_json), deadline)
    return judgement


def _is_small(submission: Submission) -> bool:
    size = len(submission.completion.text) + len(submission.respelling_of or "")
    if submission.tool_names is None:
        return size <= _SMALL_REPLY
    size += len(submission.completion.reasoning)  # it is searched for a tool call too
    return size <= _SMALL_REPLY and len(submission.tool_names) <= _FEW


def _summarise(schema_json: bytes, regex: str | None) -> ContractSummary:
    if regex:  # `a)|(b` is no expression, yet wrapped in anchors it would become one that they do not hold
        contract_for({"pattern": regex})
    return ContractSummary.of(contract_for(json.loads(schema_json)))


def _judge(submission: Submission, schema_json: bytes) -> Judgement[Any]:
    return judge(submission, contract_for(json.loads(schema_json)))


def is_plain(schema: dict[str, Any]) -> bool:
    """Whether a schema is a small tree, references unrolled, that holds each value to a few cheap tests."""
    definitions = schema.get("$defs", {})
    if not isinstance(definitions, dict):
        return False
    targets = {f"#/$defs/{name}": node for name, node in definitions.items() if name.isidentifier()}
    nodes: list[Any] = [schema]
    for node in nodes:  # the list grows as it is walked
        children = _children(node, targets)
        if children is None or len(nodes) + len(children) > _FEW:
            return False
        nodes += children
    return True


def _children(node: Any, targets: dict[str, Any]) -> list[Any] | None:
    """The nodes that a plain node leads to; None for any other."""
    if isinstance(node, bool):
        return []
    if not isinstance(node, dict):
        return None
    keywords = node.keys() - _ANNOTATIONS
    match node:
        case {"$ref": str(reference)} if len(keywords) == 1:
            return [targets.get(reference)]
        case {"anyOf": [branch, null]} if len(keywords) == 1 and null == {"type": "null"}:
            return [branch]
    properties = node.get("properties", {})
    if not keywords <= _CHEAP_KEYWORDS or not isinstance(properties, dict):
        return None
    if not _is_a_few_words(node.get("enum", [])) or not _is_a_few_words(node.get("required", [])):
        return None
    others = [node[keyword] for keyword in ("items", "additionalProperties") if node.get(keyword)]
    return [*properties.values(), *others]


def _is_a_few_words(words: Any) -> bool:
    return isinstance(words, list) and len(words) <= _FEW and all(isinstance(word, str) for word in words)
