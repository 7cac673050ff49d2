"""What the gateway must know of a request that it relays, and the two changes that it may make to one."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from nimkit_gateway.errors import too_large, unsupported
from nimkit_gateway.limits import MODEL_NAME

_ASK_FOR_USAGE = b',"stream_options":{"include_usage":true}}'


@dataclass(slots=True)
class PlainRequest:
    model: str | None = None
    stream: bool = False
    wants_usage: bool = False
    has_stream_options: bool = False

    @staticmethod
    def of(body: Mapping[str, Any]) -> PlainRequest:
        for name in body:
            if name != "model" and name.lower() == "model":  # a server may read it, and the key's rights go unchecked
                raise unsupported(name, "write it as `model`")
        model = body.get("model")
        if isinstance(model, str) and len(model) > MODEL_NAME:
            raise too_large("The model's name", MODEL_NAME, "characters")
        options = body.get("stream_options")
        return PlainRequest(
            model=model if isinstance(model, str) and model else None,
            stream=body.get("stream") is True,
            wants_usage=isinstance(options, dict) and bool(options.get("include_usage")),
            has_stream_options="stream_options" in body,
        )


def with_usage_appended(body: bytes) -> bytes:
    """For a body with no `stream_options`, which need not be parsed again."""
    return body.rstrip()[:-1] + _ASK_FOR_USAGE


def rewritten(body: bytes, model: str | None, asks_for_usage: bool) -> bytes:
    fields = json.loads(body)  # orjson would round a whole number past 64 bits
    if model:
        fields["model"] = model
    options = fields.get("stream_options") or {}
    if asks_for_usage and isinstance(options, dict):
        fields["stream_options"] = options | {"include_usage": True}
    return encode(fields)


def encode(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # a whole number past 64 bits, or deep nesting
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
