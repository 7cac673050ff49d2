"""Options that every kind of call takes."""

import json
import sqlite3
import threading
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, ValidationInfo, field_validator

import nimkit
from nimkit.observe import read_trace
from nimkit_mock import ToolCall
from tests.clients import ADA, BAD, GOOD, PROMPT, Fake, Order, completion, said

BO = Order(customer="Bo", quantity=1)


def streamed(stream):
    with stream:
        return stream.result()


KINDS = {
    "generate": lambda client, schema, **options: client.generate(schema, PROMPT, **options),
    "stream": lambda client, schema, **options: streamed(client.stream(schema, PROMPT, **options)),
    "map": lambda client, schema, **options: next(client.map(schema, [PROMPT], **options)),
    "session": lambda client, schema, **options: client.session(schema, **options).chat(PROMPT),
    "turn": lambda client, schema, **options: streamed(client.session(schema).stream(PROMPT, **options)),
}
every_kind = pytest.mark.parametrize("ask", KINDS.values(), ids=KINDS)


class Cited(BaseModel):
    quote: str

    @field_validator("quote")
    @classmethod
    def in_source(cls, quote, info: ValidationInfo):
        assert quote in info.context["source"], "not in the source"
        return quote


@every_kind
def test_system_examples_and_model_reach_the_request_which_the_attempt_keeps(nim_mock, connect, ask):
    nim_mock.configure(adapters=["orders"])
    result = ask(connect(nim_mock.url), Order, system="Be exact.", examples=[("Bo wants one.", BO)], model="orders")
    (body,) = nim_mock.requests
    system, *rest = body["messages"]
    assert body["model"] == "orders" and system["content"].startswith("Be exact.")
    assert [message["content"] for message in rest] == ["Bo wants one.", BO.model_dump_json(), PROMPT]
    assert result.attempts[0].request == body


@every_kind
def test_context_reaches_validators(nim_mock, connect, ask):
    nim_mock.script({"quote": "invented"}, {"quote": "real"})
    examples = [("Another text.", {"quote": "Another"})]
    assert ask(connect(nim_mock.url), Cited, context={"source": "real"}, examples=examples).value.quote == "real"


def test_context_reaches_a_fallback_and_the_arguments_of_a_tool(nim_mock):
    def cite(citation: Cited) -> str:
        return citation.quote

    nim_mock.script(*(ToolCall("cite", {"citation": {"quote": quote}}) for quote in ("invented", "real")), "no")
    with nimkit.Client(nim_mock.url, context={"source": "real"}, repairs=0) as client:
        result = client.session(Cited, tools=[cite]).chat(PROMPT, fallback={"quote": "real"})
    assert result.fallback and [run.result for run in result.tools] == ["real"]


@every_kind
def test_a_calls_checks_add_to_the_clients(nim_mock, ask):
    nim_mock.script(BO.model_dump(), GOOD)
    with nimkit.Client(nim_mock.url, checks=[lambda order: order.quantity > 1]) as client:
        assert ask(client, Order, checks=[lambda order: None]).value == ADA


def test_the_system_option_joins_a_system_message_of_the_prompt():
    server = Fake()
    prompt = [{"role": "system", "content": "Second."}, {"role": "user", "content": PROMPT}]
    server.client(system="First.").generate(Order, prompt, examples=[("Bo wants one.", BO)])
    messages = server.requests[0]["messages"]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]
    assert messages[0]["content"].startswith("First.\n\nSecond.")


def test_examples_are_shown_in_the_form_that_a_strict_server_wants(nim_mock):
    nim_mock.configure(profile="openai-strict")
    with nimkit.Client(nim_mock.url) as client:
        client.generate(list[int], PROMPT, examples=[("One and two.", [1, 2])])
    assert nim_mock.requests[-1]["messages"][2]["content"] == '{"value":[1,2]}'


@pytest.mark.parametrize("examples", [[("Bo.", {"customer": "Bo"})], [BO], [("", BO)], "Bo", {"Bo.": BO}])
def test_a_wrong_example_is_refused_before_any_request(examples):
    server = Fake()
    with pytest.raises(nimkit.UsageError, match="example"):
        server.client().generate(Order, PROMPT, examples=examples)
    assert server.paths == []


def test_a_client_that_names_no_model_takes_the_base_of_lora_adapters(nim_mock, connect):
    nim_mock.configure(adapters=["orders", "poems"])
    client = connect(nim_mock.url)
    assert client.model is None
    assert client.find_model() == client.model == nim_mock.settings.model


@pytest.mark.parametrize("content", [False, True])
def test_only_a_trace_with_content_holds_the_requests(tmp_path, content):
    server = Fake(completion(BAD), completion())
    server.client(trace=tmp_path / "trace", trace_content=content).generate(Order, PROMPT)
    (record,) = read_trace(tmp_path / "trace")
    assert [attempt.get("request") for attempt in record["attempts"]] == (server.requests if content else [None] * 2)


@pytest.mark.parametrize("stored", [False, True])
def test_a_conversation_starts_from_the_callers_own_history(nim_mock, connect, tmp_path, stored):
    def count(item: str) -> int:
        return 3

    client = connect(nim_mock.url)
    nim_mock.script(GOOD, ToolCall("count", {"item": "bolt"}), GOOD, GOOD)
    first = client.session(Order, tools=[count])
    first.chat("first turn")
    first.chat("second turn")
    saved = json.loads(json.dumps(first.history))
    history = [{"role": "system", "content": "Be exact."}, *saved]
    later = client.session(Order, history=history, max_turns=1, store=tmp_path / "db" if stored else None)
    later.chat("third turn")
    shown = said(nim_mock.requests[-1])
    assert shown.startswith("Be exact.") and "second turn" in shown and "first turn" not in shown
    assert later.history[:-2] == saved and history[1:] == saved


def test_history_does_not_join_a_stored_conversation(tmp_path):
    client, history = Fake().client(), [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": GOOD}]
    client.session(Order, store=tmp_path / "db", id="a", history=history)
    with pytest.raises(nimkit.UsageError, match="already"):
        client.session(Order, store=tmp_path / "db", id="a", history=history)
    assert client.session(Order, store=tmp_path / "db", id="a").history == history


async def test_the_store_is_never_touched_on_the_event_loop(nim_mock, tmp_path, monkeypatch):
    threads, connect = set(), sqlite3.connect

    def watched(*args, **kwargs):
        database = connect(*args, **kwargs)
        database.set_trace_callback(lambda statement: threads.add(threading.current_thread()))
        return database

    monkeypatch.setattr(sqlite3, "connect", watched)
    async with nimkit.AsyncClient(nim_mock.url) as client, client.session(Order, store=tmp_path / "db") as session:
        await session.chat(PROMPT)
        assert len(await session.read_history()) == 2
    assert threads and threading.current_thread() not in threads


class Price(BaseModel):
    cents: Annotated[int, AfterValidator(lambda euros: euros * 100)]
    unit: Annotated[str, AfterValidator(str.upper)] = "EUR"


def test_an_example_that_a_validator_would_change_again_must_be_plain_data():
    server = Fake(completion('{"cents": 3}'))
    with pytest.raises(nimkit.UsageError, match=r"example 1 .* plain data"):
        server.client().generate(Price, PROMPT, examples=[("Two euros.", Price(cents=2))])
    examples = [("Two euros.", {"cents": 2}), ("Free.", Price(cents=0, unit="usd"))]
    assert server.client().generate(Price, PROMPT, examples=examples).value.cents == 300
    assert '{"cents":2}' in said(server.requests[0])
