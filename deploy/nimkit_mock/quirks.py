"""What some servers do to a request or a reply while they answer HTTP 200."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nimkit_mock.script import Reply, ToolCall, as_text

QUIRKS = (
    "streamed_json_as_call",  # vLLM's llama3_json parser
    "cut_call_looks_whole",  # vLLM closes the arguments, and reports "tool_calls" in place of "length"
    "call_streamed_twice",  # LocalAI: one id under two indexes
    "null_event",  # a stream opens with `data: null`
    "system_lost_after_tool",  # Mistral Nemo's template shows the system text only before a final user message
)


def _json_call(call: ToolCall, key: str) -> str:
    return f'{{"name": {json.dumps(call.name)}, "{key}": {call.text}}}'


def _arguments(call: ToolCall) -> dict[str, Any]:
    return dict(json.loads(call.text))


def _pythonic(call: ToolCall) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in _arguments(call).items())
    return f"[{call.name}({arguments})]"


def _qwen3_xml(call: ToolCall) -> str:
    lines = ["<tool_call>", f"<function={call.name}>"]
    for name, value in _arguments(call).items():
        lines += [f"<parameter={name}>", as_text(value), "</parameter>"]
    return "\n".join([*lines, "</function>", "</tool_call>"])


def _gemma4(call: ToolCall) -> str:
    arguments = ",".join(f"{name}:{json.dumps(value)}" for name, value in sorted(_arguments(call).items()))
    quoted = arguments.replace('"', '<|"|>')
    return f"<|tool_call>call:{call.name}{{{quoted}}}<tool_call|>"


# How each family of models writes a call. A server with the wrong tool parser leaves that in the content.
NOTATIONS: Mapping[str, Callable[[ToolCall], str]] = {
    "llama-json": lambda call: _json_call(call, "parameters"),
    "llama-function": lambda call: f"<function={call.name}>{call.text}</function>",
    "pythonic": _pythonic,
    "hermes": lambda call: f"<tool_call>\n{_json_call(call, 'arguments')}\n</tool_call>",
    "qwen3-xml": _qwen3_xml,
    "nemotron": lambda call: f"<TOOLCALL>[{_json_call(call, 'arguments')}]</TOOLCALL>",
    "mistral": lambda call: f"[TOOL_CALLS]{call.name}[ARGS]{call.text}",
    "gpt-oss": lambda call: f"to=functions.{call.name}<|channel|>commentary json<|message|>{call.text}<|call|>",
    "deepseek": lambda call: (
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{call.name}<｜tool▁sep｜>{call.text}"
        "<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
    ),
    "gemma-4": _gemma4,
}


def with_calls_as_text(reply: Reply, notation: str) -> Reply:
    if not reply.tool_calls:
        return reply
    calls = "\n".join(NOTATIONS[notation](call) for call in reply.tool_calls)
    return replace(reply, text=(reply.text or "") + calls, tool_calls=())


def with_json_as_call(reply: Reply) -> Reply:
    """Text that starts with a brace is taken for a call to its "name". Without one, nothing is sent at all."""
    if not reply.text or not reply.text.startswith("{"):
        return reply
    value = _closed(reply.text)
    name = value.get("name")
    if not name or not isinstance(name, str):
        return replace(reply, text=None)
    arguments = value.get("parameters") or value.get("arguments") or ""
    return replace(reply, text=None, tool_calls=[ToolCall(name, arguments)])


def with_cut_call_closed(reply: Reply) -> Reply:
    if reply.finish_reason != "length" or not reply.tool_calls:
        return reply
    *whole, cut = reply.tool_calls
    closed = replace(cut, arguments=_closed(cut.text))
    return replace(reply, tool_calls=[*whole, closed], finish_reason="tool_calls")


def without_lost_system(messages: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    last_role, _ = messages[-1]
    if last_role != "tool":
        return list(messages)
    return [(role, text) for role, text in messages if role != "system"]


def _closed(text: str) -> dict[str, Any]:
    """The object that `text` begins, with whatever is open at its end closed."""
    from pydantic_core import from_json  # every user's pytest imports this module

    try:
        value = from_json(text, allow_partial="trailing-strings")
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
