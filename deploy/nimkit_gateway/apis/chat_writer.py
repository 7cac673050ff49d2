"""An answer in the shapes of OpenAI's Chat Completions: one completion, or the chunks of a stream."""

from __future__ import annotations

from collections.abc import Iterator
from random import randbytes
from time import time

import orjson

from nimkit import Usage
from nimkit.protocol.history import tool_call_entry
from nimkit_gateway.answers import Answer, Json, Kind
from nimkit_gateway.errors import GatewayError

_FIELDS = {
    "text": ("content",),
    "thought": ("reasoning_content", "reasoning"),  # clients know one or the other
    "refusal": ("refusal",),
}


class ChatWriter:
    last_bytes = b"data: [DONE]\n\n"

    def __init__(self, *, wants_usage: bool) -> None:
        self._wants_usage = wants_usage
        # An id is no secret, so it is not worth a system call.
        self._head = {"id": f"chatcmpl-{randbytes(12).hex()}", "created": int(time())}

    def whole(self, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": None if answer.tool_calls else ""}
        for kind, text in answer.texts():
            message |= dict.fromkeys(_FIELDS[kind], text)
        if answer.tool_calls:
            message["tool_calls"] = list(map(tool_call_entry, answer.tool_calls))
        choice = {"index": 0, "message": message, "logprobs": answer.logprobs, "finish_reason": answer.finish_reason}
        body = {"model": answer.model, "object": "chat.completion", "choices": [choice], "usage": _usage(answer.usage)}
        return self._head | body

    def start(self, model: str) -> Iterator[Json]:
        self._head |= {"model": model, "object": "chat.completion.chunk"}
        yield self._chunk({"role": "assistant", "content": ""})

    def piece(self, kind: Kind, text: str) -> Iterator[Json]:
        yield self._chunk(dict.fromkeys(_FIELDS[kind], text))

    def end(self, answer: Answer) -> Iterator[Json]:
        for index, call in enumerate(answer.tool_calls):
            yield self._chunk({"tool_calls": [{"index": index, **tool_call_entry(call)}]})
        last: Json = self._chunk({}, answer.finish_reason) | {"nimkit": answer.summary}
        if answer.logprobs:
            last["choices"][0]["logprobs"] = answer.logprobs
        yield last
        if self._wants_usage:
            yield last | {"choices": [], "usage": _usage(answer.usage)}

    def fail(self, error: GatewayError) -> Iterator[Json]:
        yield error.body()

    def encode(self, event: Json) -> bytes:
        return b"data: %b\n\n" % orjson.dumps(event)

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        return self._head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def _usage(usage: Usage) -> Json:
    counts: Json = {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.total_tokens,
    }
    if usage.cached_tokens:
        counts["prompt_tokens_details"] = {"cached_tokens": usage.cached_tokens}
    return counts
