"""The calls that a model meant, from the entries that a server made of them.

Servers repeat a call under a second index, spread one over several, and run two together under one.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import count

from nimkit.types.completion import Completion, ToolCall

_DECODER = json.JSONDecoder()


def distinct_calls(entries: Iterable[ToolCall]) -> tuple[ToolCall, ...]:
    """One id is one call, and two whole calls are two."""
    calls = []
    taken: set[str] = set()
    for group in _grouped(entries):
        for call in _calls_in(group):
            # A result is tied to its call by the id, so a second call cannot keep the first one's.
            calls.append(replace(call, id="") if call.id in taken else call)
            taken.add(call.id)
    return tuple(calls)


def is_cut_call(reply: Completion, max_tokens: int | None, context: int | None) -> bool:
    """vLLM closes the arguments of a call that reached a limit, and labels it whole. Only the usage shows it."""
    if not reply.calls_tools:
        return False
    used_all_tokens = max_tokens is not None and reply.usage.completion_tokens >= max_tokens
    filled_the_context = context is not None and reply.usage.total_tokens >= context
    return used_all_tokens or filled_the_context


def may_be_swallowed_answer(reply: Completion, tool_names: Collection[str], schema: str) -> bool:
    """Whether a streamed reply may be a JSON answer that the parser dropped, or took for a call to its `name`."""
    if reply.text.strip() or reply.refusal or reply.finish_reason not in ("stop", "tool_calls"):
        return False
    if not reply.tool_calls:
        return not reply.reasoning
    if len(reply.tool_calls) > 1:
        return False
    call = reply.tool_calls[0]
    answer_has_a_name = '"name":' in schema
    if call.name in tool_names:
        return answer_has_a_name and not call.arguments
    return answer_has_a_name or call.arguments in ("", "{}")


def _grouped(entries: Iterable[ToolCall]) -> Iterable[list[ToolCall]]:
    """Entries belong together if they share an id and a name. What one of them lacks, it takes from those before."""
    groups: dict[tuple[str | int, str], list[ToolCall]] = {}
    names: dict[str, str] = {}
    anonymous = count()
    key: tuple[str | int, str] | None = None
    for entry in entries:
        if entry.id:
            names[entry.id] = entry.name or names.get(entry.id, "")
            key = entry.id, names[entry.id]
        elif entry.name or key is None:
            key = next(anonymous), entry.name
        groups.setdefault(key, []).append(entry)
    return groups.values()


def _calls_in(group: list[ToolCall]) -> list[ToolCall]:
    first = group[0]
    joined = "".join(entry.arguments for entry in group)
    try:
        objects = list(_objects_in(joined))
    except (ValueError, RecursionError):
        return [replace(first, arguments=joined)]  # broken, which the model is told
    if len(objects) <= 1:
        return [replace(first, arguments=joined)]
    # Some parsers send `{}` before they have read the arguments.
    objects = [(meaning, text) for meaning, text in objects if meaning != "{}"] or objects
    if first.id:
        objects = list(dict(objects).items())
    return [replace(first, arguments=text) for _, text in objects]


def _objects_in(text: str) -> Iterator[tuple[str, str]]:
    """Each of the JSON objects that stand in a row: in a form that can be compared, and as it was written."""
    start = 0
    while start < len(text):
        if text[start].isspace():
            start += 1
            continue
        data, end = _DECODER.raw_decode(text, start)
        if not isinstance(data, dict):
            raise ValueError("not an object")
        yield json.dumps(data, sort_keys=True), text[start:end]
        start = end
