"""One OpenTelemetry span for each call, by the GenAI conventions. Spans never hold content."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from nimkit.engine import Call
from nimkit.observe.record import Ending, facts

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_SAMPLING = ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")


def start(call: Call[Any], url: str) -> Span | None:
    """None unless the application has set up a provider, for which it must have imported the library."""
    otel = sys.modules.get("opentelemetry.trace")
    if otel is None or not hasattr(otel, "get_tracer_provider"):  # another thread may be importing it
        return None
    provider = otel.get_tracer_provider()
    if isinstance(provider, (otel.ProxyTracerProvider, otel.NoOpTracerProvider)):
        return None
    server, settings = urlsplit(url), call.settings
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "nvidia.nim",
        "gen_ai.output.type": "json",
        "gen_ai.request.model": settings.model,
        "gen_ai.request.max_tokens": settings.max_tokens,
        "gen_ai.request.stream": call.stream or None,
        **{f"gen_ai.request.{name}": settings.fields.get(name) for name in _SAMPLING},
        "server.address": server.hostname,
        "server.port": server.port or (443 if server.scheme == "https" else 80),
    }
    # The span is not made current: a stream's reader runs its own code between the steps of the call.
    span: Span = provider.get_tracer("nimkit").start_span(
        "chat", kind=otel.SpanKind.CLIENT, attributes=_given(attributes)
    )
    return span


def finish(span: Span, ending: Ending) -> None:
    from opentelemetry.trace import StatusCode

    record = facts(ending)
    attempts, usage = record["attempts"], record["usage"]
    if record["model"]:  # it may have been found only during the call
        span.update_name(f"chat {record['model']}")
    attributes = {
        "gen_ai.request.model": record["model"],
        "gen_ai.conversation.id": record["session"],
        "gen_ai.response.finish_reasons": [attempt["finish_reason"] for attempt in attempts[-1:]] or None,
        "gen_ai.usage.input_tokens": usage["prompt_tokens"] or None,
        "gen_ai.usage.output_tokens": usage["completion_tokens"] or None,
        "gen_ai.usage.cache_read.input_tokens": usage["cached_tokens"] or None,
        "nimkit.contract": record["contract"],
        "nimkit.mode": record["mode"],
        "nimkit.outcome": record["outcome"],
        "nimkit.attempts": [attempt["how"] or attempt["outcome"] for attempt in attempts],
        "nimkit.tools": record["tools"] or None,
    }
    span.set_attributes(_given(attributes))
    if record["outcome"] == "failed":
        span.set_attribute("error.type", record["error"]["kind"])
        span.set_status(StatusCode.ERROR)
    span.end()


def _given(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}
