"""The gateway before the real inference server at NIMKIT_TEST_URL."""

import re

import httpx
import pytest

from tests.gateway.stock_clients import CLIENTS
from tests.gateway.support import CHAT, KEY, bearer, chat, content, events, gateway_process, valid_order

pytestmark = [pytest.mark.engine, pytest.mark.timeout(600), pytest.mark.filterwarnings("ignore::UserWarning")]

COPY = [{"role": "user", "content": 'Copy this: {"item": "bolts"}'}]  # left free, a small model never ends an object


@pytest.fixture(scope="module")
def url(engine_url, tmp_path_factory):
    with gateway_process(engine_url, tmp_path_factory.mktemp("gateway")) as gateway:
        yield gateway.url


@pytest.fixture(scope="module")
def http(url):
    with httpx.Client(base_url=url, headers=bearer(KEY), timeout=300) as http:
        yield http


@pytest.mark.parametrize("client", CLIENTS)
def test_stock_clients_get_a_valid_object(url, http, client):
    print(valid_order(client(url, http.get("/models").json()["data"][0]["id"])))


@pytest.mark.parametrize(
    ("constraint", "pattern"),
    [
        ({"guided_choice": ["bolts", "nuts"]}, "bolts|nuts"),
        ({"nvext": {"guided_regex": r"\d{1,3}"}}, r"\d{1,3}"),
        ({"response_format": {"type": "json_object"}, "messages": COPY}, r"(?s)\{.*\}"),
    ],
)
def test_other_constraints_are_translated(http, constraint, pattern):
    response = http.post(CHAT, json=chat(**constraint, temperature=0, max_tokens=96))
    assert re.fullmatch(pattern, content(response))
    assert response.headers["X-Nimkit-Mode"] == "json_schema"


def test_a_free_stream_passes_through(http):
    assert len(events(http.post(CHAT, json=chat(stream=True, max_tokens=8)).text)) > 2
