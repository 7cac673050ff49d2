"""What a server answered to one request, before anyone has judged it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from nimkit.reply import normal_finish


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens as the server counted them; zero where it did not say."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.cached_tokens + other.cached_tokens,
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(slots=True)
class Completion:
    text: str
    finish_reason: str
    usage: Usage
    reasoning: str = ""
    refusal: str = ""
    tool_calls: tuple[ToolCall, ...] = ()

    @property
    def calls_tools(self) -> bool:
        """False if the reply was cut, for so may its arguments be."""
        return bool(self.tool_calls) and self.finish_reason in ("stop", "tool_calls")


MALFORMED = (ValueError, TypeError, LookupError, AttributeError)
"""What the readers here raise on a body of another shape than the protocol's."""


def read_completion(body: Mapping[str, Any]) -> Completion:
    choice = body["choices"][0]
    message = choice["message"]
    return Completion(
        text_of(message.get("content")),
        normal_finish(choice.get("finish_reason")),
        read_usage(body.get("usage")),
        reasoning_of(message),
        text_of(message.get("refusal")),
        tuple(ToolCall(*tool_call_parts(call)) for call in message.get("tool_calls") or ()),
    )


def read_usage(usage: Mapping[str, Any] | None) -> Usage:
    usage = usage or {}
    details = usage.get("prompt_tokens_details") or {}
    return Usage(
        int(usage.get("prompt_tokens") or 0),
        int(usage.get("completion_tokens") or 0),
        int(details.get("cached_tokens") or 0),
    )


def text_of(content: Any) -> str:
    """The text of a message's content, which may be null or a list of parts."""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part.get("type") == "text")


def reasoning_of(message: Mapping[str, Any]) -> str:
    return text_of(message.get("reasoning_content") or message.get("reasoning"))


def tool_call_parts(call: Mapping[str, Any]) -> tuple[str, str, str]:
    """The id, name and arguments of a call, or of a streamed fragment of one."""
    function = call.get("function") or {}
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else orjson.dumps(arguments).decode()
    return str(call.get("id") or ""), str(function.get("name") or ""), arguments
