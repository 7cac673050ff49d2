"""What a server answered to one request, before anyone has judged it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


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
        if not (self.prompt_tokens or self.completion_tokens or self.cached_tokens):  # most sums have one term
            return other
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
    logprobs: Any = None
    """The log probabilities of its tokens, as the server gave them."""
    request: bytes = b"{}"
    """The body that this answers."""

    @property
    def calls_tools(self) -> bool:
        """False if the reply was cut, for so may its arguments be."""
        return bool(self.tool_calls) and self.finish_reason in ("stop", "tool_calls")
