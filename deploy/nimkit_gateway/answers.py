"""An answer that may be shown, before any API has worded it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Literal

from nimkit import Attempt, Usage
from nimkit.protocol.responses import read_logprobs
from nimkit.types.completion import Completion, ToolCall
from nimkit_gateway.meter import NO_TOKENS

Json = dict[str, Any]
Kind = Literal["thought", "text", "refusal"]


@dataclass(slots=True)
class Answer:
    text: str = ""
    thought: str = ""
    refusal: str = ""
    tool_calls: Sequence[ToolCall] = ()
    finish_reason: str = "stop"
    """Or `tool_calls`. Text that has no constraint may also end with `length` or `content_filter`."""
    logprobs: Any = None
    model: str = ""
    usage: Usage = NO_TOKENS
    summary: Json = field(default_factory=dict)

    def texts(self) -> Iterator[tuple[Kind, str]]:
        """In the order in which they are shown."""
        if self.thought:
            yield "thought", self.thought
        if self.text:
            yield "text", self.text
        if self.refusal:
            yield "refusal", self.refusal


def summary(attempts: Sequence[Attempt]) -> Json:
    """How a call went, for the headers, the last event and the log."""
    if not attempts:
        return {}
    repairs = [attempt for attempt in attempts if attempt.repair]
    return {"mode": attempts[-1].mode, "attempts": len(attempts), "repairs": len(repairs)}


def logprobs_of(text: str, reply: Completion) -> Any:
    """Those of the tokens that spell `text`, which was read from the reply. All of them, if it was respelt."""
    if not reply.logprobs or text == reply.text:
        return reply.logprobs
    tokens = [token for token, _ in read_logprobs(reply)]
    wanted = text.encode()
    start = b"".join(tokens).rfind(wanted)  # thought may come before it
    if start < 0 or not tokens:
        return reply.logprobs
    entries = zip(reply.logprobs["content"], tokens, accumulate(map(len, tokens)), strict=True)
    return {"content": [entry for entry, token, end in entries if start < end < start + len(wanted) + len(token)]}
