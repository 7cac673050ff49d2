"""Frameworks that know nothing of nimkit get valid objects and complete their turns, from a careless model."""

import json

import pytest
from pydantic import TypeAdapter

from nimkit_mock import Mock, Reply, ToolCall
from tests.gateway.apis import TOOLS, Messages, Responses
from tests.gateway.frameworks import OBJECTS, PLACED, TURNS, anthropic_client, run_pydantic_ai
from tests.gateway.stock_clients import Order, openai_client
from tests.gateway.support import GOOD, ORDER, chat, gateway_process

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::UserWarning")]

MODEL = "acme/clerk"
MANY = {"item": "bolts", "quantity": "many"}
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
spoilt_or_not = pytest.mark.parametrize("is_spoilt", [False, True], ids=["good", "spoilt"])


@pytest.fixture(scope="module", params=["nim-2-vllm", "nim-1-early"])
def pair(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with Mock(request.param, model=MODEL) as mock, gateway_process(mock.url, folder) as gateway:
        yield mock, gateway.url


@pytest.fixture
def mock(pair):
    pair[0].configure(ttft_ms=0)
    pair[0].requests.clear()
    return pair[0]


@pytest.fixture
def url(pair):
    return pair[1]


def careless(*, is_spoilt):
    """Each first reply is right or wrong, and each repair right. A tool is called with words and thought before it."""

    def reply(body):
        is_repair = body.get("temperature") == 0
        if body["messages"][-1]["role"] == "tool":
            return "It is placed."
        order = MANY if is_spoilt and not is_repair else GOOD
        takes_a_wrapper = '"order"' in json.dumps([body.get(name) for name in ("tools", "response_format", "nvext")])
        arguments = {"order": order} if takes_a_wrapper else order
        if "tools" in body:
            return Reply("One moment.", reasoning="Hm.", tool_calls=[ToolCall("place", arguments)])
        return arguments

    return reply


@spoilt_or_not
@streamed_or_not
@pytest.mark.parametrize("client", OBJECTS)
def test_a_valid_object(mock, url, client, stream, is_spoilt):
    mock.respond(careless(is_spoilt=is_spoilt))
    assert json.loads(client(url, MODEL, stream)) == GOOD
    assert [body.get("temperature") for body in mock.requests] == ([None, 0] if is_spoilt else [None])


@spoilt_or_not
@streamed_or_not
@pytest.mark.parametrize("client", TURNS)
def test_a_turn_with_a_tool(mock, url, client, stream, is_spoilt):
    mock.respond(careless(is_spoilt=is_spoilt))
    ran = []
    assert client(url, MODEL, ran, stream) == "It is placed."
    assert ran == [GOOD] and len(mock.requests) == (3 if is_spoilt else 2)
    *_, asked, result = mock.requests[-1]["messages"]
    assert (result["content"], result["tool_call_id"]) == (PLACED, asked["tool_calls"][0]["id"])
    assert asked.get("content") == ("One moment." if "tools" in mock.requests[0] else None)


def test_a_tool_and_then_an_output_tool(mock, url):
    def stock(item: str) -> int:
        return 14

    mock.script(ToolCall("stock", {"item": 7}), {"item": "bolts"}, "Fourteen.", '"final_result"', GOOD)
    assert run_pydantic_ai(url, MODEL, stream=False, output_type=Order, tools=[stock]) == Order(**GOOD)
    assert len(mock.requests) == 5


@streamed_or_not
@pytest.mark.parametrize("client", OBJECTS)
def test_a_failure_is_raised_with_its_cause_and_not_retried(mock, url, client, stream):
    mock.respond(lambda body: MANY)
    with pytest.raises(Exception, match=r"quantity.*3 attempts"):
        client(url, MODEL, stream)
    assert len(mock.requests) == 3


def test_every_event_is_one_that_the_makers_own_types_accept(mock, url):
    openai_event = TypeAdapter(pytest.importorskip("openai.types.responses").ResponseStreamEvent)
    anthropic_event = TypeAdapter(pytest.importorskip("anthropic.types").RawMessageStreamEvent)
    replies = [
        Reply("Wait.", reasoning="Hm.", tool_calls=[ToolCall("order", GOOD)]),
        Reply(refusal="No."),
        "Long " * 99,
    ]
    with openai_client(url) as openai, anthropic_client(url) as anthropic:
        for api, create, event_type in (
            (Responses(stream=True), openai.responses.create, openai_event),
            (Messages(stream=True), anthropic.messages.create, anthropic_event),
        ):
            mock.script(*replies)
            request = {name: value for name, value in api.body(TOOLS, None, None, 30).items() if value}
            for _ in replies:
                for event in create(**request, model=MODEL, stream=True):
                    event_type.validate_python(event.to_dict())


def test_keep_alive_comments_disturb_no_stream_and_tokens_can_be_counted(mock, url):
    mock.respond(lambda body: GOOD)
    with anthropic_client(url) as client:
        tools = [{"name": "order", "input_schema": ORDER}]
        assert client.messages.count_tokens(**chat(model=MODEL, tools=tools)).input_tokens > 0
    mock.configure(ttft_ms=1100)
    for client in OBJECTS:
        if client.__name__.startswith(("responses", "anthropic", "vercel")):
            assert json.loads(client(url, MODEL, stream=True)) == GOOD
