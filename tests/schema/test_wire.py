"""The schema that goes to a grammar engine."""

import json

import httpx
import pytest

from nimkit.errors import SchemaError
from nimkit.schema import contract_for, wire_schema
from tests.schema.keywords import INTEGER, REWRITES, STRING
from tests.schema.support import grammar_error, obj, oracle


@pytest.mark.parametrize(("schema", "wire"), REWRITES.values(), ids=REWRITES)
def test_a_troublesome_keyword_is_respelt_or_dropped(schema, wire):
    assert wire_schema(schema) == wire
    assert not grammar_error(wire)


@pytest.mark.parametrize(
    "schema",
    [
        {"enum": []},
        {**INTEGER, "minimum": 5, "maximum": 1},
        {**INTEGER, "exclusiveMinimum": 1, "exclusiveMaximum": 2},
        {**INTEGER, "minimum": 1, "maximum": 4, "multipleOf": 5},
        {**STRING, "minLength": 3, "maxLength": 2},
        {"type": "array", "minItems": 3, "maxItems": 2},
        {"allOf": [INTEGER, STRING]},
        {"enum": [1], "minimum": 2},
        {"not": {}},
        {**obj(["b"], a=INTEGER), "additionalProperties": False},
        obj(["next"], next={"$ref": "#"}),
    ],
)
def test_a_contract_that_nothing_satisfies_is_refused_before_anything_is_sent(schema):
    with pytest.raises(SchemaError, match="no answer can satisfy"):
        contract_for(schema)


def test_the_refusal_names_the_impossible_field():
    with pytest.raises(SchemaError) as caught:
        contract_for(obj(["qty"], qty={**INTEGER, "minimum": 5, "maximum": 1}))
    assert caught.value.path == "#/properties/qty"


def test_key_order_is_kept():
    contract = contract_for(obj(["a", "z"], z=STRING, m=STRING, a=STRING))
    assert list(json.loads(contract.wire_json)["properties"]) == ["z", "m", "a"]


def test_a_caller_may_edit_the_copy():
    schema = obj(a=STRING)
    wire_schema(schema)["properties"].clear()
    assert wire_schema(schema) == schema


def llama_cpp_ignores(error):
    if error.validator == "anyOf":
        return any(map(llama_cpp_ignores, error.context))
    bounds_a_number = error.validator in ("minimum", "maximum") and error.schema.get("type") == "number"
    return bounds_a_number or error.validator == "multipleOf"


@pytest.mark.engine
@pytest.mark.parametrize("name", REWRITES)
def test_a_real_engine_compiles_and_holds_the_wire_schema(engine_url, name):
    schema = REWRITES[name][0]
    wire = wire_schema(schema if "#" in json.dumps(schema) else obj(["v"], v=schema))
    base = engine_url.rstrip("/").removesuffix("/v1") + "/v1"
    model = httpx.get(f"{base}/models").json()["data"][0]
    request = {
        "model": model["id"],
        "messages": [{"role": "user", "content": "Say hi."}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": wire}},
        "max_tokens": 32,
        "temperature": 0,
    }
    choice = httpx.post(f"{base}/chat/completions", json=request, timeout=100).raise_for_status().json()["choices"][0]
    content = choice["message"]["content"]
    assert content.lstrip().startswith("{")
    if choice["finish_reason"] == "stop":
        broken = oracle(wire).iter_errors(json.loads(content))
        is_llama_cpp = model.get("owned_by") == "llamacpp"
        assert [error.message for error in broken if not (is_llama_cpp and llama_cpp_ignores(error))] == []
