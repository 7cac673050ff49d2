"""An answer in the shapes of Anthropic's Messages API: one message, or the events that build it."""

from __future__ import annotations

from collections.abc import Iterator
from secrets import token_hex

import orjson

from nimkit import OutputError, Usage
from nimkit.reply import decode
from nimkit.types.completion import ToolCall
from nimkit_gateway.answers import Answer, Json, Kind
from nimkit_gateway.apis.writing import in_pieces, named_event
from nimkit_gateway.errors import GatewayError

_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}


def error_body(error: GatewayError) -> Json:
    """Anthropic's shape, with the gateway's own `code` and `param` inside it."""
    fallback = "api_error" if error.status >= 500 else "invalid_request_error"
    said = error.body()["error"] | {"type": _ERROR_TYPES.get(error.status, fallback)}
    if error.param == "thread":  # on this code, Anthropic's tool runner goes on with the whole conversation
        said["details"] = {"error_code": "thread_unsupported_request", "unsupported": ["thread"]}
    return {"type": "error", "error": said}


class MessagesWriter:
    """Thought is shown only to a caller who asked for it. The others take the first block for the answer."""

    last_bytes = b""

    def __init__(self, *, shows_thought: bool) -> None:
        self._shows_thought = shows_thought
        self._head = {"id": f"msg_{token_hex(12)}", "type": "message", "role": "assistant", "stop_sequence": None}
        self._index = -1
        self._open: Kind | None = None

    def whole(self, answer: Answer) -> Json:
        content = [_block(kind, text) for kind, text in answer.texts() if self._shows(kind)]
        content += [_tool_use(call, _input_of(call)) for call in answer.tool_calls]
        ending = {"stop_reason": _stop_reason(answer), "usage": _usage(answer.usage)}
        return {**self._head, "model": answer.model, "content": content, **ending}

    def start(self, model: str) -> Iterator[Json]:
        message: Json = {**self._head, "model": model, "content": [], "stop_reason": None, "usage": _usage(Usage())}
        yield {"type": "message_start", "message": message}

    def piece(self, kind: Kind, text: str) -> Iterator[Json]:
        if not self._shows(kind):
            return
        if self._open != kind:
            yield from self._close()
            self._open = kind
            yield self._start_block(_block(kind, ""))
        name = "thinking" if kind == "thought" else "text"
        yield self._delta({"type": f"{name}_delta", name: text})

    def end(self, answer: Answer) -> Iterator[Json]:
        yield from self._close()
        for call in answer.tool_calls:
            yield self._start_block(_tool_use(call, {}))
            for piece in in_pieces(call.arguments):
                yield self._delta({"type": "input_json_delta", "partial_json": piece})
            yield self._stop_block()
        delta = {"stop_reason": _stop_reason(answer), "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": _usage(answer.usage), "nimkit": answer.summary}
        yield {"type": "message_stop"}

    def fail(self, error: GatewayError) -> Iterator[Json]:
        yield error_body(error)

    def encode(self, event: Json) -> bytes:
        return named_event(event)

    def _shows(self, kind: Kind) -> bool:
        return kind != "thought" or self._shows_thought

    def _close(self) -> Iterator[Json]:
        if self._open:
            self._open = None
            yield self._stop_block()

    def _start_block(self, block: Json) -> Json:
        self._index += 1
        return {"type": "content_block_start", "index": self._index, "content_block": block}

    def _delta(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": self._index, "delta": delta}

    def _stop_block(self) -> Json:
        return {"type": "content_block_stop", "index": self._index}


def _block(kind: Kind, text: str) -> Json:
    if kind == "thought":
        return {"type": "thinking", "thinking": text, "signature": ""}
    return {"type": "text", "text": text}


def _tool_use(call: ToolCall, arguments: object) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _input_of(call: ToolCall) -> orjson.Fragment:
    """As it was written, so that long numbers keep their digits. Where tools go unchecked, it may be any text."""
    arguments = call.arguments.strip() or "{}"
    if not isinstance(decode(arguments), dict):
        raise OutputError("shape", "the arguments of a tool call are no JSON object.")
    return orjson.Fragment(arguments)


def _stop_reason(answer: Answer) -> str:
    return "refusal" if answer.refusal else _STOP_REASONS[answer.finish_reason]


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.prompt_tokens - usage.cached_tokens,  # here the two add up to the prompt
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.completion_tokens,
    }
