"""Against the real inference server at NIMKIT_TEST_URL. Run with -s to see every answer."""

import json

import httpx
import jsonschema
import pytest
from pydantic import BaseModel

import nimkit
from tests.clients import PROMPT, Order
from tests.support import cli, rows

pytestmark = [pytest.mark.engine, pytest.mark.timeout(1200)]

E, I = "enforced", "ignored"  # noqa: E741
KNOWN = {  # json_schema, structured_outputs, guided_json, nvext, json_object
    "llama.cpp": [E, I, I, I, I],
    "vllm-0.11": [E, E, E, I, E],
    "vllm": [E, E, I, I, E],
}


class Invoice(BaseModel):
    number: str | None = None
    total: float | None = None


@pytest.fixture(scope="module")
def client(engine_url):
    with nimkit.Client(engine_url, temperature=0, max_tokens=96) as client:
        yield client


@pytest.fixture(scope="module")
def engine(engine_url):
    owner = httpx.get(f"{engine_url}/models").json()["data"][0]["owned_by"]
    if owner == "vllm":
        version = httpx.get(engine_url.removesuffix("/v1") + "/version").json()["version"]
        return "vllm-0.11" if version.startswith("0.11.") else "vllm"
    return "llama.cpp" if owner == "llamacpp" else pytest.skip(f"nothing is on record for {owner}")


def test_probe_agrees_with_what_is_known_of_the_engine(engine_url, engine):
    report = json.loads(cli("probe", "--url", engine_url, "--json").stdout)
    assert [finding["status"] for finding in report["spellings"].values()] == KNOWN[engine]
    assert report["mode"] == "json_schema"


def test_the_main_job_with_default_settings(engine_url, connect):
    result = connect(engine_url).generate(Order, PROMPT, temperature=0)
    assert isinstance(result.value, Order) and result.downgrades == ()


def test_a_stream(engine_url, connect):
    with connect(engine_url).stream(Order, PROMPT, temperature=0) as stream:
        partials = list(stream)
        result = stream.result()
    assert len(partials) > 1 and partials[-1] == result.value.model_dump()
    assert result.usage.completion_tokens > 0


@pytest.mark.parametrize("text", ["Invoice A-17 comes to $1,249.50.", "It rained all day."])
def test_an_extraction_holds_only_what_the_text_states(client, text):
    result = client.extract(Invoice, text, confidence=True)
    given = result.value.model_dump(exclude_none=True)
    print(f"{text} -> {given}, dropped {result.dropped}, confidence {result.confidence}")
    assert given or result.dropped  # a model this small fills some field, whatever the text
    for name, value in given.items():
        span = result.evidence[f"$.{name}"]
        assert nimkit.locate(value, text[span.start : span.end])
        assert 0 < result.confidence[f"$.{name}"] <= 1


def test_sample_tasks_end_in_a_valid_value_or_a_typed_error(client):
    tasks = {row["id"].split("/")[3]: row for row in rows("real_replies.jsonl") if "/one_shot/" in row["id"]}
    valid = 0
    for name, task in tasks.items():
        text = task["prompt"].rpartition("\nText: ")[2].rpartition("\n")[0]
        try:
            result = client.generate(task["schema"], text)
        except nimkit.OutputError as error:
            print(f"{name}: {text} -> {error.kind} {[attempt.text[:60] for attempt in error.attempts]}")
            continue
        jsonschema.validate(result.value, task["schema"], format_checker=jsonschema.FormatChecker())
        print(f"{name}: {text} -> {json.dumps(result.value)} after {result.repairs} repairs {result.downgrades}")
        valid += 1
    print(f"{valid} of {len(tasks)} valid")
    assert valid >= 15  # three or four tasks are beyond a model this small, and one more can tip with the processor


def test_no_keyword_makes_the_server_refuse_a_call(client):
    unusable = set()
    for row in rows("captures/vllm-0.32.0.jsonl"):
        if row["name"].startswith("keyword/"):
            schema = row["request"]["body"]["response_format"]["json_schema"]["schema"]
            try:
                attempts = client.generate(schema, "Give an example.", repairs=0, max_tokens=16).attempts
            except nimkit.OutputError as error:
                attempts = error.attempts
            except nimkit.SchemaError:
                unusable.add(row["name"].removeprefix("keyword/"))
                continue
            assert attempts[-1].mode == "json_schema", row["name"]
    assert unusable == {"bad_ref", "bad_type", "empty_enum", "min_above_max"}


def test_a_turn_with_a_tool(client):
    def get_weather(city: str) -> str:
        """Get the weather in a city."""
        return "sunny"

    def call(city):
        function = {"name": "get_weather", "arguments": json.dumps({"city": city})}
        return [
            {"role": "user", "content": f"What is the weather in {city}?"},
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": city, "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": city, "content": "rainy"},
            {"role": "assistant", "content": '{"sky": "rainy"}'},
        ]

    # A small model needs worked examples before it calls a tool.
    prompt = [*call("Oslo"), *call("Rome"), {"role": "user", "content": "What is the weather in Paris?"}]
    schema = {"type": "object", "properties": {"sky": {"enum": ["sunny", "rainy"]}}, "required": ["sky"]}
    result = client.session(schema, tools=[get_weather]).chat(prompt)
    print(result)
    assert result.tools[0].arguments == {"city": "Paris"} and result.value["sky"] in ("sunny", "rainy")
