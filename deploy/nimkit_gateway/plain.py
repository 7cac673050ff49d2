"""What the gateway must know of a request that it relays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class PlainRequest:
    model: str | None = None
    stream: bool = False
    wants_usage: bool = False
    has_stream_options: bool = False

    @staticmethod
    def of(body: Mapping[str, Any]) -> PlainRequest:
        model = body.get("model")
        options = body.get("stream_options")
        return PlainRequest(
            model=model if isinstance(model, str) and model else None,
            stream=body.get("stream") is True,
            wants_usage=isinstance(options, dict) and bool(options.get("include_usage")),
            has_stream_options="stream_options" in body,
        )
