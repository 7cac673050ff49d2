import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from nimkit import Client, OutputError
from tests.observe.support import BAD, GOOD, Order


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


def test_a_call_is_a_client_span_under_the_callers(spans, nim_mock):
    nim_mock.script(BAD, GOOD)
    with Client(nim_mock.url, mode="prompt") as client, trace.get_tracer("app").start_as_current_span("request"):
        result = client.session(Order, id="s1").chat("hunter2", temperature=0.0, max_tokens=99)
    span, parent = spans()
    assert (span.name, span.kind, span.parent) == ("chat nimkit/mock", trace.SpanKind.CLIENT, parent.context)
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "nimkit/mock",
        "gen_ai.request.temperature": 0.0,
        "gen_ai.request.max_tokens": 99,
        "gen_ai.conversation.id": "s1",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": result.usage.prompt_tokens,
        "server.address": "127.0.0.1",
        "nimkit.attempts": ("shape", "direct"),
    }
    assert {name: span.attributes[name] for name in expected} == expected
    conventional = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert {name for name in span.attributes if name.startswith("gen_ai.")} <= conventional
    assert "hunter2" not in span.to_json()


def test_a_failure_is_an_error_of_its_kind_without_its_text(spans, nim_mock):
    nim_mock.script(BAD)
    with Client(nim_mock.url, mode="prompt", repairs=0) as client, pytest.raises(OutputError, match="many"):
        client.generate(Order, "Hi")
    (span,) = spans()
    assert (span.status.status_code, span.attributes["error.type"]) == (trace.StatusCode.ERROR, "shape")
    assert "many" not in span.to_json()


def test_a_call_loads_neither_opentelemetry_nor_the_code_for_files(nim_mock):
    script = (
        "import nimkit, sys; nimkit.Client(sys.argv[1]).generate({'type': 'integer'}, 'Hi');"
        "print([name for name in ('opentelemetry', 'nimkit_jobs.files', 'nimkit_jobs.batch') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, nim_mock.url], text=True) == "[]\n"
