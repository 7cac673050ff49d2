import asyncio
import datetime
import json
from typing import Literal

import pytest
from pydantic import Field

import nimkit
from nimkit_mock import Fault, Reply, ToolCall
from tests.clients import ADA, BAD, GOOD, PROMPT, Order, said

pytestmark = pytest.mark.usefixtures("no_backoff")


def stock(item: str, since: datetime.date | None = None, unit: Literal["box", "piece"] = "piece") -> dict:
    """How many of an item are in stock.

    Args:
        item: The item's name.
    """
    return {"item": item, "since": since, "unit": unit}


async def price(item: str, count: int = Field(2, gt=0)) -> float:
    return 0.5 * count


def calls(*pairs):
    return Reply(None, tool_calls=[ToolCall(name, arguments) for name, arguments in pairs])


def tool_results(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


@pytest.fixture(params=["chat", "stream"])
def say(request):
    def stream(session, prompt, **options):
        with session.stream(prompt, **options) as partials:
            return partials.result()

    return stream if request.param == "stream" else lambda session, prompt, **options: session.chat(prompt, **options)


def test_a_turn_runs_its_tools_and_keeps_canonical_json(nim_mock, connect, say):
    nim_mock.script(
        calls(("stock", {"item": "bolt", "since": "2026-01-02"}), ("price", {"item": "bolt"})), f"So:\n{GOOD}"
    )
    session = connect(nim_mock.url).session(Order, system="Sell.", tools=[stock, price])
    result = say(session, PROMPT)
    assert result.value == ADA and [run.name for run in result.tools] == ["stock", "price"]
    assert tool_results(nim_mock.requests[1]) == ['{"item":"bolt","since":"2026-01-02","unit":"piece"}', "1.0"]
    assert all("tools" in body and "response_format" not in body for body in nim_mock.requests)
    user, asked, first, second, answer = session.history
    assert [call["id"] for call in asked["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert (user["content"], answer) == (PROMPT, {"role": "assistant", "content": GOOD})


def test_a_tools_schema_comes_from_its_signature_and_docstring(nim_mock):
    nim_mock.script(GOOD)
    with nimkit.Client(nim_mock.url) as client:
        client.session(Order, tools=[stock]).chat(PROMPT)
    tool = nim_mock.requests[0]["tools"][0]["function"]
    assert (tool["name"], tool["description"]) == ("stock", "How many of an item are in stock.")
    assert tool["parameters"]["properties"]["item"] == {"type": "string", "description": "The item's name."}
    assert tool["parameters"]["required"] == ["item"]


def test_what_goes_wrong_with_a_tool_goes_back_to_the_model(nim_mock, connect, caplog):
    def closed() -> str:
        raise nimkit.ToolError("the shop is closed")

    def broken() -> str:
        raise TimeoutError("password=hunter2")

    asked = [("stock", {"item": 5}), ("stock", '{"item": '), ("nonesuch", {}), ("closed", ""), ("broken", {})]
    nim_mock.script(calls(*asked), GOOD)
    result = connect(nim_mock.url).session(Order, tools=[stock, closed, broken]).chat(PROMPT)
    wrong, cut, unknown, told, hidden = tool_results(nim_mock.requests[1])
    assert "$.item" in wrong and "did not run" in cut and "stock, closed, broken" in unknown
    assert "the shop is closed" in told and "TimeoutError" in hidden
    assert "hunter2" not in json.dumps(nim_mock.requests[1]) + caplog.text
    assert [run.name for run in result.tools] == ["closed", "broken"]
    assert all(
        json.loads(c["function"]["arguments"]) is not None for c in nim_mock.requests[1]["messages"][2]["tool_calls"]
    )


def test_a_repair_is_constrained_sees_the_tool_results_and_runs_no_tool(nim_mock, connect, say):
    nim_mock.script(calls(("price", {"item": "bolt"})), BAD, GOOD)
    session = connect(nim_mock.url).session(Order, tools=[price])
    result = say(session, PROMPT)
    repair = nim_mock.requests[2]
    assert "response_format" in repair and "tools" not in repair and tool_results(repair) == ["1.0"]
    assert (result.mode, result.repairs, len(result.tools)) == ("json_schema", 1, 1)
    assert BAD not in json.dumps(session.history)


def test_without_tools_a_turn_is_constrained_and_remembers(nim_mock, connect, say):
    session = connect(nim_mock.url).session(Order, max_turns=2)
    for number in range(4):
        assert say(session, f"turn {number}").mode == "json_schema"
    assert [m["content"] for m in nim_mock.requests[-1]["messages"] if m["role"] == "user"] == [
        "turn 1",
        "turn 2",
        "turn 3",
    ]
    assert len(session.history) == 8


@pytest.mark.parametrize("profile", ["nim-2-vllm", "nim-1-late", "nim-2-sglang"])
def test_an_overflow_trims_whole_turns_and_deletes_nothing(nim_mock, profile):
    nim_mock.configure(profile=profile, max_model_len=1500)
    nim_mock.respond(
        lambda body: GOOD if body["messages"][-1]["role"] == "tool" else calls(("stock", {"item": "x" * 200}))
    )
    with nimkit.Client(nim_mock.url) as client:
        session = client.session(Order, tools=[stock])
        for number in range(25):
            assert len(session.chat(f"turn {number} " + "word " * 80).tools) == 1
        assert len(session.history) == 100 and "turn 0 " not in said(nim_mock.requests[-1])
        assert {body["messages"][1]["role"] for body in nim_mock.requests} == {"user"}
        with pytest.raises(nimkit.ContextOverflow):
            session.chat("word " * 5000)
        session.chat(PROMPT)
        assert "turn 24 " in said(nim_mock.requests[-1])


def test_the_step_limit_ends_in_an_error_or_the_fallback(nim_mock, connect):
    nim_mock.respond(lambda body: calls(("price", {"item": "bolt"})))
    session = connect(nim_mock.url).session(Order, tools=[price], max_steps=2)
    with pytest.raises(nimkit.StepLimitExceeded) as caught:
        session.chat(PROMPT)
    assert (len(caught.value.tools), session.history) == (2, [])
    result = session.chat(
        PROMPT, fallback=lambda error: Order(customer=type(error).__name__, quantity=len(error.tools))
    )
    assert (result.value, result.fallback) == (Order(customer="StepLimitExceeded", quantity=2), True)


def test_a_failed_turn_leaves_history_and_lists_the_tools_that_ran(nim_mock, connect, say):
    session = connect(nim_mock.url).session(Order, tools=[price])
    nim_mock.script(GOOD, calls(("price", {"item": "bolt"})), Fault("401"), GOOD)
    say(session, PROMPT)
    before = session.history
    with pytest.raises(nimkit.AccessDenied) as caught:
        say(session, "again")
    assert [(run.name, run.result) for run in caught.value.tools] == [("price", "1.0")]
    with pytest.raises(nimkit.GuardrailViolation):
        say(session, "again", output_guardrails=[lambda _: "no"])
    assert session.history == before


def test_a_stream_that_is_left_early_keeps_no_turn(nim_mock, connect):
    session = connect(nim_mock.url).session(Order)
    with session.stream(PROMPT) as stream:
        next(stream)
    assert session.history == []


async def test_a_cancelled_or_overdue_turn_lists_the_tool_that_was_running(nim_mock):
    started = asyncio.Event()

    async def wait() -> None:
        started.set()
        await asyncio.Event().wait()

    nim_mock.respond(lambda body: calls(("wait", {})))
    async with nimkit.AsyncClient(nim_mock.url) as client:
        session = client.session(Order, tools=[wait])
        turn = asyncio.create_task(session.chat(PROMPT))
        await started.wait()
        turn.cancel()
        with pytest.raises(asyncio.CancelledError) as cancelled:
            await turn
        with pytest.raises(nimkit.DeadlineExceeded) as overdue:
            await session.chat(PROMPT, deadline=0.5)
    assert cancelled.value.tools == overdue.value.tools == (nimkit.ToolRun("wait", {}),)
    assert session.history == []


def test_a_server_with_no_tool_parser_names_the_chart_value(nim_mock):
    nim_mock.configure(tool_parser=False)
    with nimkit.Client(nim_mock.url) as client, pytest.raises(nimkit.RequestRejected, match=r"model\.toolCallParser"):
        client.session(Order, tools=[stock]).chat(PROMPT)


def variadic(*items: str) -> None: ...


@pytest.mark.parametrize("tools", [[stock, stock], [lambda: 1], [variadic], ["stock"], stock])
def test_a_function_that_cannot_be_a_tool_is_named_at_once(tools):
    with pytest.raises(nimkit.UsageError, match="tool"):
        nimkit.Client("http://nim.test").session(Order, tools=tools)


def test_sessions_share_the_schema_of_a_method_but_not_its_object(nim_mock):
    class Shop:
        def __init__(self, name):
            self.name = name

        def locate(self, item: str) -> str:
            return f"{item} at {self.name}"

    with nimkit.Client(nim_mock.url) as client:
        for name in ("north", "south"):
            nim_mock.script(calls(("locate", {"item": "bolt"})), GOOD)
            result = client.session(Order, tools=[Shop(name).locate]).chat(PROMPT)
            assert result.tools[0].result == f"bolt at {name}"
