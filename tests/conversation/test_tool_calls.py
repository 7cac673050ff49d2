"""A tool runs once, with the model's arguments, or the turn fails."""

import json
import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial, update_wrapper, wraps

import pytest
from pydantic import BaseModel

import nimkit
from nimkit_mock import NOTATIONS, Reply, ToolCall
from tests.clients import ADA, GOOD, PROMPT, Fake, Order, completion, delta, events

pytestmark = pytest.mark.usefixtures("no_backoff")

CALL = '{"name":"refund","arguments":{"order":"A7"}}'
A7, A8 = '{"order":"A7"}', '{"order":"A8"}'


def refund(order: str = "all") -> str:
    """Pay an order back."""
    return "done"


class Person(BaseModel):
    name: str


def turn(session, streamed, **options):
    if not streamed:
        return session.chat(PROMPT, **options)
    with session.stream(PROMPT, **options) as stream:
        return stream.result()


def entry(index, call_id=None, name=None, arguments=None):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("notation", NOTATIONS)
def test_a_call_left_in_the_text_names_the_parser_and_is_not_repaired(nim_mock, notation, streamed):
    nim_mock.configure(calls_as_text=notation)
    nim_mock.script(ToolCall("refund", {"order": "A7"}))
    with nimkit.Client(nim_mock.url) as client, pytest.raises(nimkit.OutputError, match="tool parser"):
        turn(client.session({"type": "object"}, tools=[refund]), streamed)
    assert len(nim_mock.requests) == 1


@pytest.mark.parametrize(
    "replies",
    [
        [Reply(GOOD, reasoning=f"<tool_call>{CALL}</tool_call> So it is paid.")],
        [f"<think><tool_call>{CALL}</tool_call></think>{GOOD}"],
        [Reply("Let me see.", finish_reason="tool_calls")],
        ["", ""],
        ["No JSON here.", f"<tool_call>{CALL}</tool_call>"],
        [ToolCall("refund", {}), f"<tool_call>{CALL}</tool_call>"],
    ],
)
def test_a_call_that_may_be_lost_never_ends_in_an_answer(nim_mock, replies):
    nim_mock.script(*replies)
    with nimkit.Client(nim_mock.url) as client, pytest.raises(nimkit.OutputError, match="tool parser"):
        client.session(Order, tools=[refund]).chat(PROMPT)


def test_a_thought_may_go_over_the_calls_that_were_made(nim_mock):
    nim_mock.script(ToolCall("refund", {}), Reply(GOOD, reasoning=f"I sent <tool_call>{CALL}</tool_call>."))
    with nimkit.Client(nim_mock.url) as client:
        assert client.session(Order, tools=[refund]).chat(PROMPT).value == ADA


def test_an_empty_reply_before_any_tool_keeps_the_tools_on_offer(nim_mock):
    nim_mock.script("", ToolCall("refund", {"order": "A7"}), GOOD)
    with nimkit.Client(nim_mock.url) as client:
        result = client.session(Order, tools=[refund]).chat(PROMPT)
    assert (result.value, len(result.tools), result.repairs) == (ADA, 1, 1)
    assert all("tools" in body for body in nim_mock.requests)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_call_cut_at_the_limit_does_not_run(nim_mock, connect, streamed):
    nim_mock.configure(quirks=["cut_call_looks_whole"])
    nim_mock.respond(lambda body: ToolCall("refund", {"order": "a long name " * 20}))
    with pytest.raises(nimkit.OutputError) as caught:
        turn(connect(nim_mock.url).session(Order, tools=[refund]), streamed, max_tokens=12)
    assert (caught.value.kind, caught.value.tools) == ("truncated", ())


def test_a_cut_call_is_asked_for_again_with_more_tokens():
    def calling(arguments, tokens):
        return completion(None, "tool_calls", (10, tokens), tool_calls=[entry(0, "a", "refund", arguments)])

    server = Fake(calling("{}", 4096), calling(A7, 5000), completion())
    result = server.client().session(Order, tools=[refund]).chat(PROMPT)
    assert [run.arguments for run in result.tools] == [{"order": "A7"}]


@pytest.mark.parametrize(
    ("entries", "orders"),
    [
        ([entry(0, "a", "refund", A7), entry(1, "a", "refund", '{ "order": "A7" }')], ["A7"]),
        ([entry(0, "a", "refund", A7), entry(0, "a", "refund", A7)], ["A7"]),
        ([entry(0, "a", "refund", ""), entry(1, "a", None, A7[:5]), entry(2, "a", None, A7[5:])], ["A7"]),
        ([entry(0, "a", "refund", A7[:5]), entry(1, None, None, A7[5:])], ["A7"]),
        ([entry(0, "a", "refund", "{}"), entry(0, None, None, A7)], ["A7"]),
        ([entry(0, None, "refund", A7), entry(0, None, "refund", "")], ["A7"]),
        ([entry(0, "a", "refund", A7), entry(0, "b", "refund", A7)], ["A7", "A7"]),
        ([entry(0, None, "refund", A7), entry(0, None, "refund", A8)], ["A7", "A8"]),
        ([entry(None, None, "refund", A7), entry(None, None, "refund", A7)], ["A7", "A7"]),
        ([entry(0, "a", "refund", A7), entry(1, "a", "refund", A8)], ["A7", "A8"]),
    ],
)
@pytest.mark.parametrize("streamed", [False, True])
def test_one_id_is_one_call_and_two_whole_calls_are_two(entries, orders, streamed):
    if streamed:
        first = events(*(delta(tool_calls=[each]) for each in entries), delta(finish_reason="tool_calls"))
    elif entries[-1]["function"]["arguments"]:
        first = completion(None, "tool_calls", tool_calls=entries)
    else:
        first = completion(None, "tool_calls", tool_calls=entries[:-1])  # only a stream repeats the name at its end
    server = Fake(first, completion())
    result = turn(server.client().session(Order, tools=[refund]), streamed)
    assert [run.arguments["order"] for run in result.tools] == orders
    ids = [message["tool_call_id"] for message in server.requests[-1]["messages"] if message["role"] == "tool"]
    assert len(set(ids)) == len(orders)


@pytest.mark.parametrize(
    ("contract", "answer"), [(Person, {"name": "Ada"}), (Person, {"name": "refund"}), (Order, ADA.model_dump())]
)
def test_a_streamed_answer_that_the_parser_swallows_is_fetched_whole_and_that_is_learnt(nim_mock, contract, answer):
    nim_mock.configure(quirks=["streamed_json_as_call"])
    nim_mock.respond(lambda body: answer)
    with nimkit.Client(nim_mock.url) as client:
        for _ in range(2):
            result = turn(client.session(contract, tools=[refund]), streamed=True)
            assert (result.value, result.tools, result.repairs) == (contract(**answer), (), 0)
        turn(client.session(contract), streamed=True)
    assert [body.get("stream", False) for body in nim_mock.requests] == [True, False, False, True]


def test_arguments_that_keep_failing_are_named(nim_mock):
    nim_mock.respond(lambda body: ToolCall("refund", {"order": 7}))
    with nimkit.Client(nim_mock.url) as client, pytest.raises(nimkit.StepLimitExceeded) as caught:
        client.session(Order, tools=[refund], max_steps=2).chat(PROMPT)
    assert "the arguments of refund are wrong ($.order" in str(caught.value) and "max_steps" not in str(caught.value)


@pytest.mark.parametrize(
    "arguments",
    [
        {"prices": "[0.10000000000000000001]", "count": "2", "note": "7"},
        json.dumps('{"prices": [0.10000000000000000001], "count": "2", "note": "7"}'),
    ],
)
def test_lenient_reads_arguments_that_were_encoded_twice_and_leaves_text_alone(nim_mock, arguments):
    seen = []

    def total(prices: list[Decimal], count: int, note: str) -> None:
        seen.append((prices, count, note))

    with nimkit.Client(nim_mock.url) as client:
        for lenient in (False, True):
            nim_mock.script(ToolCall("total", arguments), GOOD)
            client.session(Order, tools=[total]).chat(PROMPT, lenient=lenient)
    assert seen == [([Decimal("0.10000000000000000001")], 2, "7")]


def balance(user: str, account: str, currency: str = "EUR") -> str:
    """Look up a balance."""
    return f"{user} {account} {currency}"


class Bank:
    """Look up a balance."""

    def __call__(self, account: str) -> str:
        return f"ada {account} EUR"


class AsyncBank:
    async def __call__(self, account: str) -> str:
        """Look up a balance."""
        return f"ada {account} EUR"


@cache
def cached(account: str) -> str:
    """Look up a balance."""
    return f"ada {account} EUR"


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        (partial(balance, "ada", currency="EUR"), "balance"),
        (partial(partial(balance, user="ada"), currency="EUR"), "balance"),
        (Bank(), "Bank"),
        (AsyncBank(), "AsyncBank"),
        (cached, "cached"),
    ],
)
def test_any_callable_is_a_tool_and_what_a_partial_fixes_is_out_of_the_models_reach(nim_mock, connect, tool, name):
    nim_mock.script(ToolCall(name, {"account": "A7", "user": "eve"}), ToolCall(name, {"account": "A7"}), GOOD)
    result = connect(nim_mock.url).session(Order, tools=[tool]).chat(PROMPT)
    offered = nim_mock.requests[0]["tools"][0]["function"]
    assert (offered["name"], offered["description"]) == (name, "Look up a balance.")
    assert offered["parameters"]["properties"] == {"account": {"type": "string"}}
    assert [run.result for run in result.tools] == ["ada A7 EUR"]


@dataclass
class Ticket:
    """Open a ticket."""

    title: str


def test_a_class_and_a_built_in_are_tools(nim_mock):
    nim_mock.script(ToolCall("Ticket", {"title": "Late"}), ToolCall("sqrt", {"x": 9}), GOOD)
    with nimkit.Client(nim_mock.url) as client:
        result = client.session(Order, tools=[Ticket, math.sqrt]).chat(PROMPT)
    assert [run.result for run in result.tools] == ['{"title":"Late"}', "3.0"]


def whole_call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def calling(*calls):
    return completion(None, "tool_calls", tool_calls=list(calls))


@pytest.mark.parametrize(
    "replies",
    [
        ['>>>refund\n{"order": "A7"}'],
        ['✿FUNCTION✿: refund\n✿ARGS✿: {"order": "A7"}'],
        ["<use><name>refund</name><order>A7</order></use>"],
        ['<refund order="A7"/>'],
        ['Ich rufe jetzt refund(order="A7") auf.'],
        [ToolCall("refund", {"order": "A6"}), Reply("One moment.", reasoning=f"<tool_call>{CALL}</tool_call>")],
        [ToolCall("refund", {"oder": "A7"}), Reply(GOOD, reasoning=f"<tool_call>{CALL}</tool_call>")],
        [ToolCall("refund", {"oder": "A7"}), "", ""],
    ],
)
def test_no_repair_invents_what_a_tool_was_meant_to_look_up(nim_mock, replies):
    nim_mock.script(*replies, GOOD)
    with nimkit.Client(nim_mock.url) as client, pytest.raises(nimkit.OutputError, match="tool parser"):
        client.session(Order, tools=[refund]).chat(PROMPT)


def test_talk_about_a_call_that_was_made_is_repaired(nim_mock):
    nim_mock.script(ToolCall("refund", {"order": "A7"}), 'I called refund(order="A7") for Ada.', GOOD)
    with nimkit.Client(nim_mock.url) as client:
        assert client.session(Order, tools=[refund]).chat(PROMPT).value == ADA


def test_an_aborted_call_with_words_beside_it_is_asked_again_with_the_tools():
    call = whole_call("a", "refund", A7)
    server = Fake(completion("Let me see.", "abort", tool_calls=[call]), calling(call), completion())
    result = server.client().session(Order, tools=[refund]).chat(PROMPT)
    assert "tools" in server.requests[1] and len(result.tools) == 1


def test_a_call_in_the_reply_to_a_repair_runs_unless_a_tool_has_run():
    call = whole_call("a", "refund", A7)
    server = Fake(completion("Hm."), calling(call), completion("Hm."), calling(call), completion())
    with pytest.raises(nimkit.OutputError) as caught:
        server.client(repairs=3).session(Order, tools=[refund]).chat(PROMPT)
    assert [run.arguments for run in caught.value.tools] == [{"order": "A7"}]


def test_two_streamed_calls_that_take_turns_under_one_index_keep_their_arguments():
    entries = [entry(0, "a", "refund", A7[:9]), entry(0, "b", "refund", A8[:9]), entry(0, "a", None, A7[9:])]
    entries.append(entry(0, "b", None, A8[9:]))
    server = Fake(events(*(delta(tool_calls=[each]) for each in entries), delta(None, "tool_calls")), completion())
    result = turn(server.client().session(Order, tools=[refund]), streamed=True)
    assert [run.arguments["order"] for run in result.tools] == ["A7", "A8"]


def test_a_later_stop_does_not_make_a_cut_call_whole():
    server = Fake(events(delta(tool_calls=[entry(0, "a", "refund", A7)]), delta(None, "length"), delta(None, "stop")))
    with pytest.raises(nimkit.OutputError, match="truncated") as caught:
        turn(server.client().session(Order, tools=[refund]), streamed=True, max_tokens=50)
    assert not caught.value.tools


def test_calls_to_two_tools_under_one_id_each_get_a_message_and_an_id():
    def notify(order: str) -> str:
        return "sent"

    server = Fake(calling(whole_call("a", "refund", A7), whole_call("a", "notify", A7)), completion())
    server.client().session(Order, tools=[refund, notify]).chat(PROMPT)
    messages = server.requests[1]["messages"][2:]
    assert [message["role"] for message in messages] == ["assistant", "tool"] * 2
    assert messages[1]["tool_call_id"] != messages[3]["tool_call_id"]


def test_a_tool_whose_result_cannot_be_written_is_not_said_to_have_failed():
    def pay() -> object:
        return object()

    server = Fake(calling(whole_call("a", "pay", "{}")), completion())
    [run] = server.client().session(Order, tools=[pay]).chat(PROMPT).tools
    assert run.result.startswith("The tool has run") and run.error is not None


def orders_of(user: str, limit: int = 3) -> str:
    """List a user's orders."""
    return user


def logged(function):
    @wraps(function)
    def orders_of(*args, **kwargs):
        return function(*args, **kwargs)

    return orders_of


@pytest.mark.parametrize(
    "tool", [logged(partial(orders_of, user="me")), update_wrapper(partial(orders_of, "me"), orders_of)]
)
def test_a_fixed_argument_stays_out_of_reach_behind_a_wrapper(tool):
    calls = whole_call("a", "orders_of", '{"user": "boss"}'), whole_call("b", "orders_of", '{"limit": 1}')
    server = Fake(calling(*calls), completion())
    result = server.client().session(Order, tools=[tool]).chat(PROMPT)
    assert [run.result for run in result.tools] == ["me"]
    assert server.requests[0]["tools"][0]["function"]["parameters"]["properties"] == {"limit": {"type": "integer"}}
