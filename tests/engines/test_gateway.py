"""The gateway before the real inference server at NIMKIT_TEST_URL."""

import json
import re

import httpx
import jsonschema
import pytest
from pydantic import BaseModel

import nimkit
from tests.gateway.apis import APIS, TOOLS
from tests.gateway.frameworks import OBJECTS
from tests.gateway.stock_clients import CLIENTS
from tests.gateway.support import (
    CHAT,
    KEY,
    MESSAGES,
    PROMPT,
    bearer,
    chat,
    content,
    events,
    gateway_process,
    valid_order,
)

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


@pytest.fixture(scope="module")
def model(http):
    return http.get("/models").json()["data"][0]["id"]


@pytest.mark.parametrize("client", [*CLIENTS, *OBJECTS])
def test_stock_clients_get_a_valid_object(url, model, client):
    print(valid_order(client(url, model)))


@pytest.mark.parametrize("api", APIS, ids=repr)
async def test_each_api_has_its_plain_text_and_its_tool_calls(url, model, api):
    async with httpx.AsyncClient(base_url=url, headers=bearer(KEY), timeout=300) as http:
        plain = await api.send(http, limit=8, model=model, thinking=None)  # the server may answer it itself
        assert plain.status_code == 200, plain.text
        for choice in ("order", "required"):
            said = await api.ask(http, TOOLS, choice, limit=64, model=model, temperature=0.01, seed=1, thinking=None)
            assert said.calls, said.response.text
            for name, arguments in said.calls:
                jsonschema.validate(arguments, TOOLS[name])


def test_a_model_is_shown_and_tokens_are_counted(url, http, model):
    assert http.get(f"/models/{model}").json()["id"] == model
    text = {"model": model, "prompt": PROMPT, "content": PROMPT}  # in vLLM's field, and in llama.cpp's
    tokens = http.post(url.removesuffix("/v1") + "/tokenize", json=text).json()["tokens"]
    assert 0 < len(tokens) < http.post(f"{MESSAGES}/count_tokens", json=chat(model=model)).json()["input_tokens"]


def test_log_probabilities_spell_the_content_and_give_extract_its_confidence(url, http):
    choice = http.post(CHAT, json=chat(guided_json=TOOLS["order"], logprobs=True, temperature=0)).json()["choices"][0]
    spelt = "".join(entry["token"] for entry in choice["logprobs"]["content"])
    assert json.loads(spelt) == valid_order(choice["message"]["content"])

    class Purchase(BaseModel):
        item: str | None = None
        quantity: int | None = None

    with nimkit.Client(url, api_key=KEY) as client:
        result = client.extract(Purchase, PROMPT, confidence=True, unstated="keep", temperature=0)
    assert result.confidence and all(0 < chance <= 1 for chance in result.confidence.values())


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
