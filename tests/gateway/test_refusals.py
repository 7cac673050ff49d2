"""No constraint reaches the server but through the engine, and none is dropped."""

import gzip
import json

import pytest

from nimkit.protocol.routes import CHAT as CHAT_ROUTE
from nimkit_gateway.errors import GatewayError
from nimkit_gateway.plain import PlainRequest
from nimkit_gateway.requests import read_request
from tests.gateway.support import CHAT, ORDER, chat, error, json_schema

SCHEMA = json.dumps(ORDER)
MESSAGES = '"messages": [{"role": "user", "content": "Hi"}]'


def refusal(body, route=CHAT_ROUTE):
    with pytest.raises(GatewayError) as raised:
        read_request(route, body if isinstance(body, bytes) else json.dumps(body).encode())
    assert raised.value.status == 400
    return raised.value


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"guided_grammar": 'root ::= "a"'}, "guided_grammar"),
        ({"grammar": 'root ::= "a"'}, "grammar"),
        ({"ebnf": 'root ::= "a"'}, "ebnf"),
        ({"nvext": {"guided_grammar": "a"}}, "nvext.guided_grammar"),
        ({"structured_outputs": {"structural_tag": "{}"}}, "structured_outputs.structural_tag"),
        ({"structured_outputs": {"json": ORDER, "whitespace_pattern": " "}}, "structured_outputs.whitespace_pattern"),
        ({"response_format": {"type": "structural_tag"}}, "response_format.type"),
        ({"response_format": {"type": "JSON_OBJECT"}}, "response_format.type"),
        ({"response_format": {"type": "text", "json_schema": {"schema": ORDER}}}, "response_format.json_schema"),
        ({"response_format": {"type": "text", "Type": "json_object"}}, "response_format.Type"),
        ({"response_format": {"type": "json_schema", "json_schema": ORDER}}, "response_format"),
        ({"response_format": "json"}, "response_format"),
        ({"format": ORDER}, "format"),
        ({"extra_body": {"nvext": {"guided_json": ORDER}}}, "extra_body.nvext.guided_json"),
        ({"Response_Format": json_schema(ORDER)}, "Response_Format"),
        ({"reſponse_format": json_schema(ORDER)}, "reſponse_format"),
        ({"guidedJson": ORDER}, "guidedJson"),
        ({"nvext": {"guided_jsn": ORDER}}, "nvext.guided_jsn"),
        ({"structured_output": {"json": ORDER}}, "structured_output"),
        ({"nvext": json.dumps({"guided_json": ORDER})}, "nvext"),
        ({"NVEXT": {"guided_json": ORDER}}, "NVEXT"),
        ({"guided_json": ORDER, "guided_regex": "a"}, "guided_regex"),
        ({"guided_json": ORDER, "nvext": {"guided_json": {"type": "object"}}}, "nvext.guided_json"),
        ({"guided_json": {"const": 1}, "json_schema": {"const": True}}, "json_schema"),
        ({"guided_choice": ["a"], "response_format": {"type": "json_object"}}, "response_format"),
        ({"guided_choice": []}, "guided_choice"),
        ({"guided_choice": [1]}, "guided_choice"),
        ({"guided_regex": 1}, "guided_regex"),
        ({"guided_json": "{"}, "guided_json"),
        ({"guided_json": [ORDER]}, "guided_json"),
    ],
)
def test_a_constraint_that_cannot_be_guaranteed_is_refused_by_name(fields, param):
    refused = refusal(chat(**fields))
    assert refused.param == param and param in refused.message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n", 2),
        ("n", "2"),
        ("N", 2),
        ("best_of", 2),
        ("prompt_logprobs", 3),
        ("echo", True),
        ("continue_final_message", True),
        ("guided_decoding_backend", "outlines"),
        ("tool_choice", "required"),
        ("stream", "yes"),
        ("max_tokens", 0),
        ("model", 7),
    ],
)
def test_an_option_that_the_guarantee_cannot_cover_is_refused_only_beside_a_constraint(name, value):
    assert refusal(chat(guided_json=ORDER, **{name: value})).param == name
    assert isinstance(read_request(CHAT_ROUTE, json.dumps(chat(**{name: value})).encode()), PlainRequest)


@pytest.mark.parametrize(
    "body",
    [
        f'{{{MESSAGES}, "guided_json": {SCHEMA}, "guided_json": null}}'.encode(),
        f'{{{MESSAGES}, "nvext": {{"guided_json": {SCHEMA}}}, "nv\\u0065xt": {{}}}}'.encode(),
        f'{{{MESSAGES}, "guided_json": {SCHEMA}}}'.encode("utf-16"),
        f'{{{MESSAGES}, "guided_json": {SCHEMA}}}'.encode("utf-16-le"),
        f'{{{MESSAGES}, "guided_json": {SCHEMA}, "seed": NaN}}'.encode(),
        f'{{{MESSAGES}}} {{"guided_json": {SCHEMA}}}'.encode(),
        b"[" * 5000,
        b"[]",
        b"",
    ],
)
def test_a_body_that_a_server_might_read_differently_is_refused(body):
    assert refusal(body).kind == "invalid_request"


def test_an_escaped_name_or_a_byte_order_mark_hides_no_constraint():
    body = f'{{{MESSAGES}, "guided\\u005fjson": {SCHEMA}}}'.encode("utf-8-sig")
    assert read_request(CHAT_ROUTE, body).constraint.schema == ORDER


@pytest.mark.parametrize(
    ("route", "fields", "param"),
    [
        ("/completions", {"nvext": {"guided_json": ORDER}}, "nvext.guided_json"),
        ("/completions", {"response_format": {"type": "json_object"}}, "response_format"),
        ("/embeddings", {"text": {"format": {"type": "json_schema", "schema": ORDER}}}, "text.format"),
    ],
)
async def test_a_constraint_on_another_route_is_refused(http, nim_mock, route, fields, param):
    assert error(await http.post(route, json={"prompt": "Hi", **fields})) == (400, "unsupported_option", param)
    assert nim_mock.requests == []


async def test_bad_requests_never_reach_the_server(http, nim_mock):
    packed = gzip.compress(json.dumps(chat(guided_json=ORDER)).encode())
    assert (await http.post(CHAT, content=packed, headers={"Content-Encoding": "gzip"})).status_code == 415
    for schema in ({"type": "text"}, {"$ref": f"{nim_mock.url}/models"}, json_schema(ORDER)["json_schema"]):
        assert error(await http.post(CHAT, json=chat(guided_json=schema, stream=True)))[:2] == (400, "invalid_schema")
    for messages in (None, [], ["Hi"], [{"role": "user", "content": 7}], "Hi"):
        assert error(await http.post(CHAT, json={"messages": messages, "guided_json": ORDER}))[0] == 400
    assert nim_mock.requests == nim_mock.probes == []


@pytest.mark.parametrize("field", ["integer", {"type": "integer"}])
async def test_fields_with_no_properties_around_them_are_refused(http, field):
    response = await http.post(CHAT, json=chat(guided_json={"quantity": field}))
    assert error(response)[:2] == (400, "invalid_schema") and "properties" in response.text
