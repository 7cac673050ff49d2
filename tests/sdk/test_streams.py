import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Annotated

import pytest
from pydantic import AfterValidator

import nimkit
from nimkit_mock import Fault, Reply
from tests.clients import ADA, BAD, GOOD, PROMPT, Fake, Order, delta, events
from tests.support import rows

pytestmark = pytest.mark.usefixtures("no_backoff")


def read(client, contract=Order, **options):
    with client.stream(contract, PROMPT, **options) as stream:
        return [(stream.attempt, partial) for partial in stream], stream.result()


@pytest.mark.parametrize("text", [GOOD, f"Here:\n```json\n{GOOD}\n```", f'<think>{{"customer": "Bo"}}</think>{GOOD}'])
def test_partials_grow_into_the_result(nim_mock, connect, text):
    nim_mock.script(text)
    partials, result = read(connect(nim_mock.url))
    assert result.value == ADA and result.usage.completion_tokens > 0
    assert len(partials) > 1 and partials[-1] == (1, json.loads(GOOD))
    assert all("Ada".startswith(partial.get("customer", "")) for _, partial in partials)


def test_partials_of_a_strict_server_are_unwrapped(nim_mock):
    nim_mock.configure(profile="openai-strict")
    with nimkit.Client(nim_mock.url) as client:
        partials, result = read(client, list[str])
    assert partials[-1][1] == result.value and all(isinstance(partial, list) for _, partial in partials)


@pytest.mark.parametrize("first", [Fault("cut"), Fault("error_event"), BAD, Reply(GOOD[:-3], finish_reason="length")])
def test_a_failed_attempt_is_asked_again_and_the_partials_start_over(nim_mock, connect, first):
    nim_mock.script(first, GOOD)
    partials, result = read(connect(nim_mock.url))
    assert result.value == ADA
    assert (partials[0][0], partials[-1][0]) == (1, 2)


@pytest.mark.parametrize(
    "ending",
    [[], ["data: [DONE]"], [{"error": {"message": "engine died"}}, "data: [DONE]"], ['data: {"choi', "data: [DONE]"]],
)
def test_a_stream_with_no_finish_reason_is_never_a_result(ending):
    server = Fake(events(delta(GOOD), *ending))
    with pytest.raises(nimkit.ServerUnreachable):
        read(server.client(retries=1))
    assert len(server.requests) == 2


def test_an_error_event_after_the_finish_reason_still_counts():
    with pytest.raises(nimkit.ServerError, match="engine died"):
        read(Fake(events(delta(GOOD, "stop"), {"error": {"message": "engine died"}})).client())


def test_comments_and_empty_choices_are_skipped_and_the_last_usage_is_kept():
    def usage(count):
        return {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": count}}

    server = Fake(events(": keep-alive", usage(1), delta(GOOD[:5]), delta(GOOD[5:], "stop"), usage(9), "data: [DONE]"))
    assert read(server.client())[1].usage == nimkit.Usage(3, 9)


def test_a_schema_refused_inside_the_stream_drops_a_rung():
    refusal = events({"error": {"message": "Grammar error: no", "code": 400}}, "data: [DONE]")
    _, result = read(Fake(refusal, events(delta(GOOD, "stop"))).client())
    assert (result.value, result.downgrades[0].reason) == (ADA, "schema_refused")


def test_a_server_that_cannot_stream_still_gives_a_partial():
    assert read(Fake().client())[0] == [(1, json.loads(GOOD))]


def test_runaway_white_space_is_cut_short(nim_mock, connect):
    nim_mock.script('{"customer":' + " \n" * 4000, GOOD)
    _, result = read(connect(nim_mock.url))
    assert result.value == ADA
    assert result.attempts[0].error == "truncated" and len(result.attempts[0].text) < 1200
    assert [body["max_tokens"] for body in nim_mock.requests] == [4096, 4096]


def test_leaving_the_block_stops_the_server(nim_mock, connect):
    nim_mock.configure(itl_ms=5)
    nim_mock.script({"customer": "A" * 9000, "quantity": 1})
    with connect(nim_mock.url).stream(Order, PROMPT) as stream:
        next(stream)
    with pytest.raises(nimkit.UsageError, match="closed before its end"):
        stream.result()
    while not nim_mock.disconnects:
        time.sleep(0.005)


def test_a_stream_that_trickles_ends_at_the_deadline(nim_mock, connect):
    client = connect(nim_mock.url)
    client.capabilities()
    nim_mock.configure(itl_ms=100)
    nim_mock.script({"customer": "A" * 9000, "quantity": 1})
    with pytest.raises(nimkit.DeadlineExceeded):
        read(client, deadline=0.3)


def test_the_error_of_a_stream_is_raised_again_by_result():
    with Fake(events(delta(BAD, "stop"))).client().stream(Order, PROMPT, repairs=0) as stream:
        for ask in (list, nimkit.Stream.result):
            with pytest.raises(nimkit.OutputError):
                ask(stream)


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_every_sample_reply_has_the_same_verdict_streamed_as_whole(size, lenient):
    def verdict(get):
        try:
            return get().value
        except nimkit.OutputError as error:
            return error.kind

    for row in rows("replies.jsonl"):
        text, reason, schema = row["text"], row["finish_reason"], row["schema"]
        pieces = [delta(text[start : start + size]) for start in range(0, len(text), size)]
        client = Fake(events(*pieces, delta("", reason))).client(mode="prompt", repairs=0, lenient=lenient)
        streamed = verdict(lambda: read(client, schema)[1])  # noqa: B023
        assert streamed == verdict(lambda: nimkit.parse(text, schema, reason, lenient)), row["id"]  # noqa: B023


def test_a_finished_stream_that_is_held_open_still_gives_its_result(connect, monkeypatch):
    class Lingering(BaseHTTPRequestHandler):
        def do_POST(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
            self.wfile.write(events(delta(GOOD, "stop")).content)
            self.rfile.read()

    monkeypatch.setattr("nimkit.protocol.exchange._LINGER_SECONDS", 0.05)
    with HTTPServer(("127.0.0.1", 0), Lingering) as server:
        Thread(target=server.handle_request).start()
        assert read(connect(f"http://127.0.0.1:{server.server_port}", "m", mode="prompt"))[1].value == ADA


def test_validators_get_the_context_while_partials_are_read(nim_mock, connect):
    def at_most(number, info):
        assert number <= info.context["most"]
        return number

    nim_mock.script("[9] or rather\n[8] ", "[2]\n\nDone.")
    contract = list[Annotated[int, AfterValidator(at_most)]]
    assert read(connect(nim_mock.url), contract, context={"most": 5})[1].value == [2]


def test_closing_a_stream_from_another_thread_ends_its_reader(nim_mock):
    nim_mock.script(Fault("stall", reply=GOOD))
    with nimkit.Client(nim_mock.url) as client, ThreadPoolExecutor() as pool:
        stream = client.stream(Order, PROMPT)
        reader = pool.submit(stream.result)
        while not nim_mock.requests:
            time.sleep(0.01)
        stream.close()
        with pytest.raises(nimkit.UsageError, match="closed before its end"):
            reader.result()
        assert client.stats.cancelled == 1
        nim_mock.script(GOOD)
        assert client.generate(Order, PROMPT).value == ADA


async def test_closing_a_stream_from_another_task_gives_its_reader_an_error(nim_mock):
    nim_mock.configure(itl_ms=20)
    async with nimkit.AsyncClient(nim_mock.url, mode="prompt") as client:
        stream = client.stream(Order, PROMPT)
        await anext(stream)
        reader = asyncio.create_task(stream.result())
        await asyncio.sleep(0)
        await stream.aclose()
        with pytest.raises(nimkit.UsageError, match="closed before its end"):
            await reader
