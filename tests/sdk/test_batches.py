import asyncio
import gc
import itertools
import socket
import threading
import time
from types import MappingProxyType

import pytest

import nimkit
from nimkit_mock import Fault
from tests.clients import Fake, completion

pytestmark = pytest.mark.usefixtures("no_backoff")


def echo(body):
    return body["messages"][1]["content"].split()[0]


def numbers(count):
    return map(str, range(count))


@pytest.fixture
def echoing(nim_mock):
    nim_mock.respond(echo)
    return nim_mock


def test_outcomes_come_in_order_and_a_failure_ends_nothing(echoing, connect):
    echoing.respond(lambda body: Fault("reset") if echo(body) == "reset" else echo(body))
    prompts = ["0", "words", "", "reset", *numbers(60)]
    outcomes = list(connect(echoing.url).map(int, prompts, concurrency=8))
    assert [type(error) for error in outcomes[1:4]] == [
        nimkit.OutputError,
        nimkit.PromptError,
        nimkit.ServerUnreachable,
    ]
    assert [result.value for result in outcomes[4:]] == list(range(60))


def test_prompts_are_read_lazily(echoing, connect):
    counter = itertools.count()
    outcomes = connect(echoing.url).map(int, map(str, counter), concurrency=1)
    assert [next(outcomes).value for _ in range(5)] == list(range(5))
    outcomes.close()
    assert next(counter) <= 8


def test_concurrency_is_bounded_and_one_slow_call_idles_no_other():
    others_done, lock, flight = threading.Event(), threading.Lock(), {"now": 0, "most": 0}

    def reply(body):
        with lock:
            flight["now"] += 1
            flight["most"] = max(flight.values())
        if echo(body) == "0":
            assert others_done.wait(30)
        if echo(body) == "199":
            others_done.set()
        time.sleep(0.001)
        with lock:
            flight["now"] -= 1
        return completion(echo(body))

    assert [result.value for result in Fake(reply).client().map(int, numbers(200), concurrency=4)] == list(range(200))
    assert 2 <= flight["most"] <= 4


def test_as_completed_does_not_wait_for_a_slow_call(echoing, connect):
    echoing.respond(lambda body: Fault("stall") if echo(body) == "0" else echo(body))
    outcomes = connect(echoing.url).as_completed(int, numbers(5))
    assert sorted((index, result.value) for index, result in itertools.islice(outcomes, 4)) == [
        (n, n) for n in range(1, 5)
    ]
    outcomes.close()


def test_a_full_server_gets_less_load_and_every_prompt_succeeds(echoing, connect):
    echoing.configure(slots=4, queue_limit=0, ttft_ms=10)
    outcomes = list(connect(echoing.url).map(int, numbers(150), concurrency=64))
    assert [result.value for result in outcomes] == list(range(150))
    assert 150 < len(echoing.requests) < 150 + 2 * 64


def test_a_wrong_key_ends_the_batch_with_one_error(echoing, connect):
    echoing.configure(api_key="sesame-open")
    counter = itertools.count()
    with pytest.raises(nimkit.AccessDenied):
        next(connect(echoing.url).map(int, map(str, counter), concurrency=4))
    assert next(counter) <= 8


@pytest.mark.parametrize("options", [{}, {"mode": "prompt", "model": "m"}])
def test_a_dead_server_ends_the_batch_with_one_error(connect, options):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(nimkit.ServerUnreachable):
            next(connect(f"http://127.0.0.1:{closed.getsockname()[1]}", **options).map(int, numbers(10**6)))


def test_a_server_that_only_ever_says_busy_ends_the_batch(echoing, connect, monkeypatch):
    monkeypatch.setattr("nimkit.server.throttle._PAUSE_SECONDS", 0)
    echoing.respond(lambda body: Fault("429"))
    with pytest.raises(nimkit.ServerBusy):
        list(connect(echoing.url).map(int, numbers(10**6), concurrency=8))
    assert len(echoing.requests) < 200


def test_work_that_was_paid_for_is_handed_out_before_an_error_of_the_source(echoing, connect):
    def prompts():
        yield from numbers(5)
        raise OSError("disk")

    outcomes = connect(echoing.url).map(int, prompts())
    assert [next(outcomes).value for _ in range(5)] == list(range(5))
    with pytest.raises(OSError, match="disk"):
        next(outcomes)


@pytest.mark.parametrize(
    ("contract", "prompts", "concurrency"), [(int, "abc", 1), (int, ["1"], 0), ({"type": 3}, ["1"], 1)]
)
def test_misuse_is_one_error(echoing, connect, contract, prompts, concurrency):
    with pytest.raises(nimkit.UsageError):
        list(connect(echoing.url).map(contract, prompts, concurrency=concurrency))


async def test_prompts_may_come_from_an_async_source(echoing):
    async def prompts():
        for prompt in numbers(9):
            yield prompt

    async with nimkit.AsyncClient(echoing.url) as client:
        assert [result.value async for result in client.map(int, prompts(), concurrency=2)] == list(range(9))


def test_outcomes_are_not_kept_once_handed_out(echoing, connect):
    def alive():
        gc.collect()
        return sum(type(thing) is nimkit.Result for thing in gc.get_objects())

    before = alive()
    outcomes = connect(echoing.url).map(int, numbers(400), concurrency=1)
    assert all(itertools.islice(outcomes, 300))
    assert alive() - before < 10
    outcomes.close()


@pytest.mark.parametrize(
    "refusal", [Fault("403"), Fault("409"), Fault("400", "This model takes text: image input is not available")]
)
def test_a_refusal_of_one_prompt_ends_nothing(echoing, connect, refusal):
    echoing.respond(lambda body: refusal if echo(body) == "7" else echo(body))
    outcomes = list(connect(echoing.url).map(int, numbers(20), concurrency=2))
    assert [index for index, outcome in enumerate(outcomes) if isinstance(outcome, nimkit.ServerError)] == [7]
    assert len(outcomes) == 20


def test_a_server_that_hangs_ends_the_batch(echoing, connect):
    echoing.respond(lambda body: Fault("stall"))
    with pytest.raises(nimkit.DeadlineExceeded):
        list(connect(echoing.url, mode="prompt").map(int, numbers(1000), concurrency=16, deadline=0.2))
    assert len(echoing.requests) < 100


def test_the_outcomes_before_a_fatal_error_are_handed_out(echoing, connect):
    slow, denied = Fault("stall", seconds=0.3, reply="0"), Fault("401")
    echoing.respond(lambda body: {"0": slow, "9": denied}.get(echo(body), echo(body)))
    outcomes = connect(echoing.url).map(int, numbers(20), concurrency=2)
    assert [next(outcomes).value for _ in range(9)] == list(range(9))
    with pytest.raises(nimkit.AccessDenied):
        next(outcomes)


async def test_a_source_that_waits_for_the_outcomes_gets_them(echoing):
    queue = asyncio.Queue()

    async def prompts():
        while (number := await queue.get()) < 3:
            yield str(number)

    queue.put_nowait(0)
    async with nimkit.AsyncClient(echoing.url) as client:
        async for result in client.map(int, prompts()):
            queue.put_nowait(result.value + 1)
    assert len(echoing.requests) == 3


async def test_a_cancellation_inside_one_call_does_not_hang_the_batch(echoing):
    async def cancelled(subject):
        raise asyncio.CancelledError

    async with nimkit.AsyncClient(echoing.url, input_guardrails=[cancelled]) as client:
        with pytest.raises(asyncio.CancelledError):
            await anext(client.map(int, numbers(3)))


class Frame:
    """Like the tables of pandas, Polars and Arrow, it has `columns`, and iterating over it gives no rows."""

    columns = ("1", "2")

    def __iter__(self):
        return iter(self.columns)


@pytest.mark.parametrize("method", ["map", "as_completed"])
@pytest.mark.parametrize("prompts", [{"1": "2"}, MappingProxyType({"1": "2"}), Frame()])
def test_a_mapping_or_a_table_is_refused(echoing, connect, method, prompts):
    with pytest.raises(nimkit.UsageError, match=r"is a (mapping|table)"):
        list(getattr(connect(echoing.url), method)(int, prompts))
    assert echoing.requests == []


def test_each_prompt_is_taken_as_it_was_yielded(nim_mock, connect):
    def prompts():
        part = {"type": "text"}
        messages = [{"role": "user", "content": [part]}]
        for number in numbers(20):
            part["text"] = number
            yield messages

    nim_mock.respond(lambda body: body["messages"][-1]["content"][0]["text"])
    assert [result.value for result in connect(nim_mock.url).map(int, prompts())] == list(range(20))


@pytest.mark.parametrize("fault", [Fault("500"), Fault("reset"), Fault("403")])
def test_prompts_that_always_fail_block_no_others(nim_mock, connect, fault):
    nim_mock.respond(lambda body: fault if "corrupt" in str(body) else "1")
    outcomes = list(connect(nim_mock.url, mode="prompt").map(int, ["corrupt"] * 60 + ["good"], concurrency=4))
    assert [isinstance(outcome, nimkit.Result) for outcome in outcomes] == [False] * 60 + [True]


@pytest.mark.parametrize("fault", [Fault("500"), Fault("reset"), Fault("403")])
@pytest.mark.parametrize("mode", [None, "prompt"])
def test_a_server_that_looks_healthy_and_fails_every_prompt_ends_the_batch(nim_mock, connect, fault, mode):
    nim_mock.respond(lambda body: fault)
    counter = itertools.count()
    with pytest.raises(nimkit.ServerError):
        list(connect(nim_mock.url, mode=mode).map(int, map(str, counter), concurrency=4))
    assert next(counter) < 50
