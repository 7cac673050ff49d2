"""Tokens by team and model, and limits a minute, in one replica."""

import asyncio
import json
import time

import pytest
from aiohttp import web

from nimkit import Usage
from nimkit_gateway import Keys
from nimkit_gateway.meter import Meter, StreamMeter, estimate_prompt
from nimkit_mock import Fault
from tests.gateway.support import (
    BAD,
    CHAT,
    GOOD,
    KEY,
    ORDER,
    OTHER_KEY,
    bearer,
    chat,
    error,
    events,
    metric,
    streamed,
    until,
)

MODEL = "nimkit/mock"
WITH_USAGE = {"stream_options": {"include_usage": True}}


def teams(settings=""):
    return Keys(f"{KEY} name=search {settings}\n{OTHER_KEY} name=ads {settings}")


async def tokens(http, source="server", **labels):
    return [await metric(http, "tokens_total", kind=kind, source=source, **labels) for kind in ("prompt", "completion")]


def counts(usage):
    return [usage["prompt_tokens"], usage.get("completion_tokens", 0)]


@pytest.mark.parametrize(
    ("route", "body"),
    [
        (CHAT, chat()),
        (CHAT, chat(guided_json=ORDER)),
        ("/completions", {"prompt": "Hi"}),
        ("/embeddings", {"input": "Hi"}),
    ],
)
@pytest.mark.parametrize("model", [{}, {"model": MODEL}])
async def test_tokens_are_counted_by_team_and_model_as_the_server_counts(serve, nim_mock, route, body, model):
    http = await serve(keys=teams())
    if "guided_json" in body:
        nim_mock.script(BAD, GOOD)  # a repair's tokens count too
    usage = (await http.post(route, json=body | model)).json()["usage"]
    assert await tokens(http, team="search", model=MODEL) == counts(usage)
    assert await tokens(http, team="ads") == await tokens(http, "estimate") == [0, 0]


@pytest.mark.parametrize("options", [{}, {"stream_options": None}, {"stream_options": {"include_usage": False}}])
@pytest.mark.parametrize("constraint", [{}, {"guided_json": ORDER}])
async def test_a_stream_is_counted_and_only_who_asked_sees_its_usage(serve, options, constraint):
    http = await serve(keys=teams())
    asked = await http.post(CHAT, json=chat(stream=True, **constraint, **WITH_USAGE), headers=bearer(OTHER_KEY))
    unasked = await http.post(CHAT, json=chat(stream=True, **constraint, **options))
    *same, last = events(asked.text)
    assert [chunk["choices"] for chunk in events(unasked.text)] == [chunk["choices"] for chunk in same]
    assert "prompt_tokens" not in unasked.text and "\n\n\n" not in unasked.text
    assert await tokens(http, team="search") == await tokens(http, team="ads") == counts(last["usage"])


async def test_a_server_that_refuses_to_tell_usage_still_streams_and_is_estimated(serve, nim_mock):
    nim_mock.configure(rules=["no_stream_options"])
    http = await serve(keys=teams())
    for _ in range(2):
        assert streamed(events((await http.post(CHAT, json=chat(stream=True))).text))
    assert ["stream_options" in request for request in nim_mock.requests] == [True, False, False]
    assert await tokens(http) == [0, 0] and all(await tokens(http, "estimate"))


@pytest.mark.parametrize("constraint", [{}, {"guided_json": ORDER}])
@pytest.mark.parametrize("stream", [False, True])
async def test_a_caller_that_hangs_up_is_counted_by_an_estimate(serve, nim_mock, constraint, stream):
    http = await serve(keys=teams())
    body = {"messages": [{"role": "user", "content": "word " * 800}], "stream": stream, **constraint}
    nim_mock.script(Fault("stall", reply="four" * 200))  # a stream stops after half of these 200 tokens
    call = asyncio.create_task(http.post(CHAT, json=body))
    await until(lambda: nim_mock.requests)
    await asyncio.sleep(0.2)
    call.cancel()
    await until(lambda: nim_mock.disconnects)
    prompt, completion = await tokens(http, "estimate", team="search")
    assert prompt == pytest.approx(1000, rel=0.1) and await tokens(http) == [0, 0]
    assert completion == pytest.approx(100 if stream and not constraint else 0, rel=0.1)


async def test_a_refused_request_spends_no_tokens_and_its_words_become_no_label(serve):
    http = await serve(keys=teams())
    for fields in ({}, {"guided_json": ORDER}):
        assert (await http.post(CHAT, json=chat(model="a-secret", **fields))).status_code == 404
    assert await tokens(http) == await tokens(http, "estimate") == [0, 0]
    assert await metric(http, "team_requests_total", team="search", model="other") == 2
    assert "a-secret" not in (await http.get(http.metrics)).text


async def test_an_endless_name_of_a_model_is_not_kept(http):
    assert error(await http.post(CHAT, json=chat(model="m" * 257)))[:2] == (413, "too_large")


def stream_of(*chunks, end="\n"):
    return "".join(f"data: {json.dumps(chunk, separators=(',', ':'))}{end}{end}" for chunk in chunks).encode()


LIE = {"usage": {"prompt_tokens": 1, "input_tokens": 1}}
TEXT = {"choices": [{"delta": {"content": json.dumps(LIE)}}], "usage": None}
CHAT_USAGE = {"prompt_tokens": 30, "completion_tokens": 7}
OTHER_USAGE = {"input_tokens": 30, "output_tokens": 7}
MESSAGE_START = {"type": "message_start", "message": {"usage": {"input_tokens": 20, "cache_read_input_tokens": 10}}}
STREAMS = {
    "usage on the last text": [TEXT, TEXT | {"usage": CHAT_USAGE}],
    "usage on each": [TEXT | {"usage": CHAT_USAGE | {"completion_tokens": 3}}, TEXT | {"usage": CHAT_USAGE}],
    "responses": [{"type": "response.completed", "response": {"usage": OTHER_USAGE, "metadata": LIE}}],
    "messages": [MESSAGE_START, {"type": "message_delta", "usage": {"output_tokens": 7}}],
}


def fed(meter, data, size):
    return b"".join(meter.feed(data[start : start + size]) for start in range(0, len(data) + size, size))


@pytest.mark.parametrize("size", [1, 7, 10_000])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_each_kind_of_stream_is_counted_wherever_it_is_cut(size, end):
    cases = [(chunks, chunks) for chunks in STREAMS.values()]
    cases.append(([TEXT, {"choices": [], "usage": CHAT_USAGE}, TEXT], [TEXT, TEXT]))
    for sent, shown in cases:
        meter = StreamMeter(hides_usage=True)
        assert fed(meter, stream_of(*sent, end=end), size) == stream_of(*shown, end=end)
        assert (meter.usage, meter.is_final) == (Usage(30, 7), True)


@pytest.mark.parametrize("padding", [0, 300_000])
@pytest.mark.parametrize("usage", [CHAT_USAGE, OTHER_USAGE])
def test_a_whole_reply_is_counted_at_any_size(padding, usage):
    meter, data = Meter(), json.dumps({"content": [{"input": LIE}, "é" * padding], "usage": usage}).encode()
    assert fed(meter, data, 65_536) == data
    assert (meter.usage, meter.is_final) == (Usage(30, 7), True)


@pytest.mark.parametrize("usage", [None, {}, [], {"prompt_tokens": "many"}, {"prompt_tokens": 0}])
def test_usage_that_says_nothing_is_no_count(usage):
    meter = Meter()
    fed(meter, json.dumps({"usage": usage}).encode(), 100)
    assert not meter.is_final


@pytest.mark.parametrize("route", ["/responses", "/messages", "/ranking"])
async def test_the_other_apis_are_counted_when_relayed(serve, server_with_routes, route):
    server_with_routes.reply = lambda body: web.json_response({"usage": OTHER_USAGE})
    http = await serve(server_with_routes.url, keys=teams())
    await http.post(route, json={"model": "any"})
    assert await tokens(http, team="search", model="any") == [30, 7]


def test_an_image_is_not_estimated_by_its_bytes():
    assert estimate_prompt(b'{"url": "data:image/png;base64,%b"}' % (b"iVBO" * 100_000)) < 1100


@pytest.fixture
def clock(monkeypatch):
    """Calling it moves the limits' time forward."""
    real, skipped = time.time, []
    for name in ("time.time", "nimkit_gateway.windows.time", "nimkit_gateway.rates.monotonic"):
        monkeypatch.setattr(name, lambda: real() + sum(skipped))
    return skipped.append


async def test_a_limit_on_requests_holds_in_any_minute_and_for_its_team_alone(serve, nim_mock, clock):
    third = "second-key-of-search-0123"
    limited = "requests_per_minute=5"
    http = await serve(keys=Keys(f"{KEY} name=search {limited}\n{third} name=search {limited}\n{OTHER_KEY} {limited}"))

    async def admitted(count, key=KEY):
        responses = await asyncio.gather(*(http.post(CHAT, json=chat(), headers=bearer(key)) for _ in range(count)))
        return sum(response.is_success for response in responses)

    assert await admitted(2) == 2
    clock(40)
    assert [await admitted(9, key) for key in (third, KEY, OTHER_KEY)] == [3, 0, 5]
    refused = await http.post(CHAT, json=chat(stream=True, guided_json=ORDER))
    assert error(refused)[:2] == (429, "rate_limited") and 10 <= int(refused.headers["Retry-After"]) <= 20
    assert (await http.get("/models")).is_success
    clock(21)
    assert await admitted(9) == 2
    assert len(nim_mock.requests) == 12


@pytest.mark.parametrize("in_flight", [1, 24])
@pytest.mark.parametrize("fields", [{}, {"stream": True}])
async def test_a_limit_on_tokens_holds_with_many_calls_in_flight(serve, nim_mock, clock, in_flight, fields):
    nim_mock.configure(prose_words=60, ttft_ms=2, chunk_tokens=100)
    http = await serve(keys=teams("tokens_per_minute=5000"))

    async def until_refused():
        while (await http.post(CHAT, json=chat(**fields))).is_success:
            pass

    for minute in (1, 2):
        await asyncio.gather(*(until_refused() for _ in range(in_flight)))
        await until_refused()
        assert sum(await tokens(http)) == pytest.approx(5000 * minute, abs=500)
        clock(61)


async def test_one_call_larger_than_the_limit_passes_and_uses_up_the_minute(serve, clock):
    http = await serve(keys=teams("tokens_per_minute=100"))
    large = {"messages": [{"role": "user", "content": "word " * 800}]}
    assert [(await http.post(CHAT, json=body)).status_code for body in (large, chat())] == [200, 429]
    clock(61)
    assert (await http.post(CHAT, json=chat())).is_success


async def test_a_call_that_fails_gives_its_tokens_back(serve):
    http = await serve(keys=teams("tokens_per_minute=200"))
    assert {(await http.post(CHAT, json=chat(model="other"))).status_code for _ in range(20)} == {404}
    assert (await http.post(CHAT, json=chat())).is_success
