import logging
import traceback

import httpx
import pytest

import nimkit
from nimkit.protocol.faults import blame, fault
from nimkit.transport.endpoint import Endpoint
from tests.clients import PROMPT, Fake, Order, completion, error, events
from tests.support import rows

pytestmark = pytest.mark.usefixtures("no_backoff")


def raised(reply, **options):
    with pytest.raises(nimkit.NimkitError) as caught:
        Fake(reply).client(mode="prompt", **options).generate(Order, PROMPT)
    return caught.value


@pytest.mark.parametrize(
    "body",
    [
        '{"object": "error", "message": "top_p is off", "type": "BadRequestError", "param": null, "code": 400}',
        '{"error": {"message": "top_p is off", "type": "x", "code": "bad"}}',
        '{"message": "top_p is off", "type": "Bad Request", "code": 400}',
        '{"status": 400, "title": "Bad Request", "detail": "top_p is off"}',
        '{"status": 400, "title": "top_p is off"}',
        '{"error": "top_p is off"}',
        "<html><head><title>x</title></head><body><h1>top_p\n is off</h1></body></html>",
        "\x1b\x07top_p is off",
    ],
)
def test_every_error_shape_gives_its_message_and_keeps_its_body(body):
    found = raised(httpx.Response(400, text=body))
    assert (type(found), found.status, found.body) == (nimkit.RequestRejected, 400, body)
    assert "answered 400 (top_p is off)" in str(found)


@pytest.mark.parametrize(
    ("reply", "kind", "advice"),
    [
        (httpx.Response(401), nimkit.AccessDenied, "NIM_API_KEY"),
        (error(404, "The model `x` does not exist."), nimkit.ModelNotFound, "/v1/models"),
        (error(410, "gone"), nimkit.ModelNotFound, "/v1/models"),
        (httpx.Response(404, text="Not Found"), nimkit.RequestRejected, "check the URL"),
        (httpx.Response(307, headers={"location": "http://elsewhere.test"}), nimkit.RequestRejected, "redirects"),
        (httpx.Response(502, text="<h1>Bad Gateway</h1>"), nimkit.ServerBusy, "proxy"),
        (error(503, "loading"), nimkit.ServerBusy, "wait_until_ready"),
        (error(500, "oops"), nimkit.ServerError, "log"),
        (httpx.Response(200, text="<h1>Sign in</h1>"), nimkit.ServerError, "login page"),
        (httpx.Response(200, json={"choices": []}), nimkit.ServerError, "Check the URL"),
        (httpx.Response(200, json={"choices": [{"message": {"content": 5}}]}), nimkit.ServerError, "Check the URL"),
        (httpx.Response(200, json={"error": {"message": "x", "code": 429}}), nimkit.ServerBusy, "load"),
        (httpx.Response(200, text='{"choices": [{"mess'), nimkit.ServerUnreachable, "broke off"),
    ],
)
def test_an_error_says_what_to_do(reply, kind, advice):
    found = raised(reply)
    assert type(found) is kind and advice in str(found)


@pytest.mark.parametrize(
    ("message", "limit", "prompt"),
    [
        ("maximum context length is 90 tokens. However, you requested 99 tokens (95 in the messages, 4 in", 90, 95),
        ("This model's maximum context length is 90 tokens. However, your request has 95 input tokens.", 90, 95),
        ("You passed 95 input tokens and requested 4 output tokens. The context length is only 90", 90, 95),
        ("maximum context length is 90 tokens. However, your prompt contains at least 91 input tokens", 90, 91),
        ("maximum context length is 90 tokens. However, your messages resulted in 95 tokens.", 90, 95),
        ("Input length (95 tokens) exceeds the maximum allowed length (90 tokens).", 90, 95),
        ("request (95 tokens) exceeds the available context size (90 tokens), try increasing it", 90, 95),
        ("max_tokens must be at least 1, got -853.", None, None),
    ],
)  # fmt: skip
def test_an_overflow_stops_the_call_at_once(message, limit, prompt):
    server = Fake(error(400, message))
    with pytest.raises(nimkit.ContextOverflow) as caught:
        server.client().generate(Order, PROMPT)
    assert (caught.value.limit, caught.value.prompt_tokens, len(server.requests)) == (limit, prompt, 1)


def test_an_overflow_of_nimkits_own_budget_asks_for_the_room_left():
    server = Fake(
        error(400, "maximum context length is 900 tokens and your request has 100 input tokens"), completion()
    )
    server.client().generate(Order, PROMPT)
    assert [body["max_tokens"] for body in server.requests] == [4096, 800]


def listed(place, echo):
    return f"[{{'loc': ('body', '{place}'), 'msg': 'Extra inputs are not permitted', 'input': {echo}}}]"


@pytest.mark.parametrize(
    ("mode", "message", "expected"),
    [
        ("nvext", "unknown field `guided_json`, expected one of `greed_sampling`", "mode"),
        ("nvext", "unknown field `speed`, expected one of `guided_json`, `json_schema`", None),
        ("structured_outputs", "Validation: Unsupported parameter(s): `structured_outputs`", "mode"),
        ("guided_json", "Unrecognized request argument supplied: guided_json", "mode"),
        ("nvext", listed("nvext", "{'guided_json': {'title': 'grammar'}}"), "mode"),
        ("guided_json", listed("speed", "{'guided_json': {'pattern': 'x'}}"), None),
        ("json_schema", "The provided JSON schema contains features not supported by xgrammar.", "schema"),
        ("json_schema", "Failed to compile json grammar: x", "schema"),
        ("json_schema", "Invalid schema for response_format 'Order': 'oneOf' is not permitted.", "schema"),
        ("json_schema", "Unable to generate parser for this template: type must be string", "schema"),
        ("json_schema", "temperature must be non-negative", None),
    ],
)
def test_a_refusal_is_blamed_by_the_field_it_names_not_by_what_it_echoes(mode, message, expected):
    assert blame(raised(error(400, message)), mode) == expected


@pytest.mark.parametrize("engine", ["llama.cpp-b9222", "vllm-0.11.0", "vllm-0.32.0"])
def test_the_refusals_of_real_engines_are_told_apart(engine):
    seen = set()
    for row in rows(f"captures/{engine}.jsonl"):
        if row["status"] == 400 and row["name"].startswith(("keyword/", "error/context", "error/bad_temp")):
            found = fault(Endpoint("http://nim.test"), 400, httpx.Response(400, json=row["body"]).content, {})
            verdict = found.limit if isinstance(found, nimkit.ContextOverflow) else blame(found, "json_schema")
            seen.add((row["name"].split("_")[0].partition("keyword/")[0], verdict))
    assert (
        {("", "schema"), ("error/context", 2048)}
        <= seen
        <= {("", "schema"), ("error/context", 2048), ("error/bad", None)}
    )


@pytest.mark.parametrize("reply", [error(401, "Bad key sk-secret-1"), events({"error": "sk-secret-1 expired"})])
def test_a_key_shows_in_no_error_and_no_log(reply, caplog):
    with caplog.at_level(logging.DEBUG, "nimkit"):
        found = raised(reply, api_key="sk-secret-1")
    assert "[redacted]" in str(found)
    assert "secret" not in "".join(traceback.format_exception_only(found)) + found.body + caplog.text


def test_a_password_in_the_url_is_sent_and_not_shown():
    client = nimkit.Client("http://ada:hunter2x@nim.test")
    assert "hunter2x" not in repr(client)
    assert Endpoint("http://ada:hunter2x@nim.test").headers["authorization"] == "Basic YWRhOmh1bnRlcjJ4"
    with pytest.raises(nimkit.UsageError, match="API key holds a line break") as caught:
        nimkit.Client("http://nim.test", api_key="sk-secret\r\nX-Evil: 1")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("echo", [r"ab\/cd+ef", r"ab\u002Fcd\u002bef", "ab%2Fcd%2Bef", "query-secret"])
def test_a_key_is_hidden_however_the_server_spells_it(echo):
    endpoint = Endpoint("http://nim.test?a=1&api-key=query-secret", "ab/cd+ef")
    assert "(bad [redacted])" in str(fault(endpoint, 401, f'{{"error": "bad {echo}"}}'.encode(), {}))


@pytest.mark.parametrize("proxy", ["socks5://127.0.0.1:1", "http://ada:SECRET#1@127.0.0.1:1"])
def test_a_proxy_that_cannot_be_used_is_named_and_not_shown(nim_mock, connect, monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "other.test")
    with pytest.raises(nimkit.UsageError, match="HTTP_PROXY") as caught:
        connect(nim_mock.url).generate(Order, PROMPT)
    assert "SECRET" not in str(caught.value)
    monkeypatch.setenv("no_proxy", "other.test, 127.0.0.0/8")
    assert connect(nim_mock.url).generate(Order, PROMPT).value
