"""Clients that know nothing of nimkit get valid objects, whatever the server enforces."""

import pytest

from nimkit_mock import PROFILES, Mock, ToolCall
from tests.gateway.stock_clients import CLIENTS, Order, openai_client
from tests.gateway.support import BAD, chat, gateway_process, valid_order

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Mock() as mock, gateway_process(mock.url, tmp_path_factory.mktemp("gateway")) as gateway:
        yield mock, gateway.url


@pytest.fixture
def mock(pair):
    pair[0].configure(profile="nim-2-vllm", model="plain", ttft_ms=0)
    pair[0].requests.clear()
    return pair[0]


@pytest.fixture
def url(pair):
    return pair[1]


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("profile", PROFILES)
def test_a_valid_object_from_every_profile(mock, url, profile, client):
    mock.configure(profile=profile, model=profile)  # a new name, so that the gateway probes anew
    valid_order(client(url, profile))


@pytest.mark.parametrize("client", [client for client in CLIENTS if "stream" in client.__name__])
def test_keep_alive_comments_disturb_no_stream(mock, url, client):
    mock.configure(ttft_ms=1200)
    valid_order(client(url, "plain"))


def test_a_failure_is_raised_and_not_retried(mock, url):
    openai = pytest.importorskip("openai")
    request = chat(model="plain", response_format=Order)
    with openai_client(url) as client:
        mock.script(*[BAD] * 3)
        with pytest.raises(openai.UnprocessableEntityError) as raised:
            client.chat.completions.parse(**request)
        assert (raised.value.code, len(mock.requests)) == ("shape", 3)

        mock.script(*[BAD] * 3)
        with pytest.raises(openai.APIError, match="quantity"), client.chat.completions.stream(**request) as stream:
            stream.until_done()


def test_a_tool_call_is_parsed(mock, url):
    mock.script(ToolCall("Order", {"item": "nuts", "quantity": 2}))
    tool = pytest.importorskip("openai").pydantic_function_tool(Order)
    with openai_client(url) as client:
        completion = client.chat.completions.parse(**chat(model="plain", response_format=Order, tools=[tool]))
    assert completion.choices[0].message.tool_calls[0].function.parsed_arguments == Order(item="nuts", quantity=2)
