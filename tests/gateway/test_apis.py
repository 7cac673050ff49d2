"""Responses and Messages: what is sent to chat for them, and their own shapes, events and errors."""

import json
import math

import pytest
from aiohttp import web
from pydantic import BaseModel

import nimkit
from nimkit_mock import PROFILES, Fault, Reply, ToolCall
from tests.gateway.apis import APIS, TOOLS, Chat, Messages, Responses, named_events
from tests.gateway.support import (
    BAD,
    CHAT,
    GOOD,
    KEY,
    MESSAGES,
    ORDER,
    PROMPT,
    RESPONSES,
    chat,
    content,
    error,
    events,
    valid_order,
)

translated_apis = pytest.mark.parametrize("api", APIS[2:], ids=repr)
COUNT = f"{MESSAGES}/count_tokens"
IMAGE = "data:image/png;base64,AAAA"
CALL = {"id": "c1", "type": "function", "function": {"name": "stock", "arguments": '{"item":"nuts"}'}}
AS_CHAT = [
    {"role": "system", "content": "Be brief.\nBe kind."},
    {
        "role": "user",
        "content": [{"type": "text", "text": "These?"}, {"type": "image_url", "image_url": {"url": IMAGE}}],
    },
    {"role": "assistant", "content": "Looking.", "tool_calls": [CALL, CALL | {"id": "c2"}], "reasoning_content": "Hm."},
    {"role": "tool", "content": "3", "tool_call_id": "c1"},
    {"role": "tool", "content": "The tool failed.\nDown.", "tool_call_id": "c2"},
    {"role": "user", "content": "And now?"},
]


@pytest.mark.parametrize("profile", PROFILES)
async def test_a_schema_and_a_plain_request_work_on_a_server_with_chat_alone(http, nim_mock, profile):
    nim_mock.configure(profile=profile)
    for api in APIS[2:]:
        valid_order((await api.ask(http, schema=ORDER, thinking=None)).text)
        nim_mock.script("Hello.")
        assert (await api.ask(http, thinking=None)).text == "Hello."
        assert nim_mock.requests[-1]["messages"] == chat()["messages"]


@translated_apis
async def test_bad_output_is_repaired_or_is_an_error(http, nim_mock, api):
    nim_mock.script(BAD, Reply(json.dumps(GOOD), reasoning="Fourteen."), BAD, BAD, BAD)
    said = await api.ask(http, schema=ORDER)
    assert (json.loads(said.text), said.thought) == (GOOD, "Fourteen.")
    said = await api.ask(http, schema=ORDER)
    assert (said.text, said.error["code"]) == ("", "shape")
    said = await api.ask(http, schema=ORDER, limit=2)
    assert (said.text, said.error["code"]) == ("", "truncated")


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES, COUNT, "/../tokenize"])
async def test_a_plain_request_is_relayed_to_a_server_that_has_the_route(serve, server_with_routes, path):
    http = await serve(server_with_routes.url)
    request = chat(model="m", input="Hi", tools=[], text={"format": {"type": "text"}})
    response = await http.post(path, json=request)
    assert response.json() == {"path": response.request.url.path, "echo": request}


@translated_apis
async def test_a_schema_or_tools_go_to_chat_even_there(serve, server_with_routes, api):
    seen = []

    def reply(body):
        seen.append(body)
        return web.json_response({"choices": [{"message": {"content": json.dumps(GOOD)}, "finish_reason": "stop"}]})

    server_with_routes.reply = reply
    http = await serve(server_with_routes.url)
    for asked in ({"schema": ORDER}, {"tools": TOOLS}):
        assert json.loads((await api.ask(http, **asked, model="m")).text) == GOOD
    assert all("messages" in body and "output_config" not in body for body in seen)


async def test_a_responses_history_becomes_chat(http, nim_mock):
    call = {"type": "function_call", "name": "stock", "arguments": '{"item":"nuts"}'}
    items = [
        {"role": "developer", "content": "Be kind."},
        {
            "role": "user",
            "content": [{"type": "input_text", "text": "These?"}, {"type": "input_image", "image_url": IMAGE}],
        },
        {"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        call | {"call_id": "c1"},
        call | {"call_id": "c2"},
        {"type": "function_call_output", "call_id": "c1", "output": "3"},
        {"type": "function_call_output", "call_id": "c2", "output": "The tool failed.\nDown."},
        {"role": "user", "content": "And now?"},
    ]
    options = {"max_output_tokens": 50, "reasoning": {"effort": "low"}, "store": True, "top_k": 3, "include": []}
    await http.post(RESPONSES, json={"instructions": "Be brief.", "input": items, **options})
    expected = {"messages": AS_CHAT, "max_tokens": 50, "reasoning_effort": "low", "top_k": 3}
    assert nim_mock.requests == [expected | {"model": "nimkit/mock"}]


async def test_a_messages_history_becomes_chat(http, nim_mock):
    call = {"type": "tool_use", "name": "stock", "input": {"item": "nuts"}}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    said = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Looking."}]
    results = [
        {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "3"}]},
        {"type": "tool_result", "tool_use_id": "c2", "content": "Down.", "is_error": True},
    ]
    request = {
        "system": [{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Be kind.", "cache_control": {}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "These?"}, image]},
            {"role": "assistant", "content": [*said, call | {"id": "c1"}, call | {"id": "c2"}]},
            {"role": "user", "content": [*results, {"type": "text", "text": "And now?"}]},
        ],
    }
    options = {"max_tokens": 50, "stop_sequences": ["END"], "thinking": {"type": "disabled"}, "metadata": {"a": "b"}}
    await http.post(MESSAGES, json=request | options)
    expected = {"max_tokens": 50, "stop": ["END"], "chat_template_kwargs": {"enable_thinking": False}}
    assert nim_mock.requests == [expected | {"messages": AS_CHAT, "model": "nimkit/mock"}]


@pytest.mark.parametrize(
    ("api", "fields", "param"),
    [
        (Responses, {"previous_response_id": "resp_1"}, "previous_response_id"),
        (Responses, {"conversation": "conv_1"}, "conversation"),
        (Responses, {"background": True}, "background"),
        (Responses, {"prompt": {"id": "p"}}, "prompt"),
        (Responses, {"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0].id"),
        (Responses, {"input": [{"role": "user", "content": [{"type": "input_file"}]}]}, "input[0].content[0].type"),
        (Messages, {"thread": {"type": "continue", "previous_message_id": "msg_1"}}, "thread"),
        (Messages, {"mcp_servers": [{"url": "u"}]}, "mcp_servers"),
        (Messages, {"messages": [{"role": "assistant", "content": "{"}]}, "messages"),
        (Messages, {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "tools[0].type"),
    ],
)
async def test_what_cannot_be_honoured_is_refused_by_name(http, nim_mock, api, fields, param):
    for asked in ({}, {"schema": ORDER}, {"tools": TOOLS}):
        body = api(stream=False).body(asked.get("tools", {}), None, asked.get("schema"), None) | fields
        response = await http.post(api.path, json=body)
        assert error(response) == (400, "unsupported_option", param) and param in response.json()["error"]["message"]
    assert nim_mock.requests == []


async def test_a_conversation_that_nobody_has_stored_is_not_left_to_a_server_with_the_route(serve, server_with_routes):
    http = await serve(server_with_routes.url)
    said = await Responses(stream=False).ask(http, TOOLS, previous_response_id="resp_1")
    assert said.error["param"] == "previous_response_id"
    assert (await Messages(stream=False).ask(http, thread={"type": "create"})).error["param"] == "thread"


@pytest.mark.parametrize("stream", [False, True])
async def test_the_ids_for_a_client_that_refers_to_items_are_read_by_any_replica(serve, nim_mock, stream):
    first, second = await serve(), await serve()
    nim_mock.script(Reply("Looking.", reasoning="Hm.", tool_calls=[ToolCall("stock", '{"item":"nuts"}', "c1")]))
    request = Responses(stream=stream).body(TOOLS, None, None, None) | {"stream": stream}
    response = await first.post(RESPONSES, json=request, headers={"User-Agent": "ai/6 ai-sdk/openai/3"})
    output = (named_events(response.text)[-1]["response"] if stream else response.json())["output"]
    references = [{"type": "item_reference", "id": item["id"]} for item in output]

    await second.post(RESPONSES, json=request | {"input": references})
    assert nim_mock.requests[1]["messages"] == [{"role": "assistant", "content": "Looking.", "tool_calls": [CALL]}]
    without_its_text = [reference for reference in references if not reference["id"].startswith("rs_")]
    assert error(await second.post(RESPONSES, json=request | {"input": without_its_text}))[2] == "input[0].id"


@pytest.mark.usefixtures("no_backoff")
@pytest.mark.parametrize("stream", [False, True])
async def test_errors_of_messages_have_its_shape_and_keep_their_status(http, nim_mock, stream):
    nim_mock.respond(lambda body: Fault("503"))
    api = Messages(stream=stream)
    for fields, status, kind in (({}, 503, "overloaded_error"), ({"model": "other"}, 404, "not_found_error")):
        said = await api.ask(http, TOOLS, **fields)
        assert (said.response.status_code, said.response.json()["type"], said.error["type"]) == (status, "error", kind)


async def test_the_key_may_be_in_x_api_key(http):
    del http.headers["Authorization"]
    assert (await http.post(MESSAGES, json=chat(), headers={"x-api-key": KEY})).status_code == 200
    refused = await http.post(MESSAGES, json=chat(), headers={"x-api-key": "another-key-0123456789"})
    assert (refused.status_code, refused.json()["type"]) == (401, "error")


async def test_messages_show_thought_only_when_asked_and_keep_long_numbers(http, nim_mock):
    nim_mock.script(Reply(reasoning="Hm.", tool_calls=[ToolCall("order", GOOD | {"quantity": 10**30 + 1})]))
    said = await Messages(stream=False).ask(http, TOOLS, thinking=None)
    assert (said.thought, said.calls[0][1]["quantity"]) == ("", 10**30 + 1)


async def test_tokens_are_counted_by_a_server_with_no_route_for_it(http, nim_mock):
    nim_mock.configure(tool_parser=False)
    used = (await http.post(MESSAGES, json=chat(system="Be brief."))).json()["usage"]["input_tokens"]
    request = Messages(stream=False).body(TOOLS, "order", ORDER, None) | {"system": "Be brief."}
    assert (await http.post(COUNT, json=request)).json() == {"input_tokens": used} and used > 0
    assert nim_mock.requests[1]["max_tokens"] == 1 and len(nim_mock.requests[1]["tools"]) == 2


async def test_one_model_is_shown(http):
    assert (await http.get("/models/nimkit/mock")).json()["id"] == "nimkit/mock"
    assert (await http.get("/models/nimkit%2Fmock")).json()["id"] == "nimkit/mock"
    assert error(await http.get("/models/other"))[:2] == (404, "model_not_found")


@pytest.mark.parametrize("profile", PROFILES)
async def test_json_mode_adds_no_schema_to_the_callers_own(http, nim_mock, profile):
    nim_mock.configure(profile=profile)
    messages = [{"role": "system", "content": f"Fit this: {json.dumps(ORDER)}"}, *chat()["messages"]]
    mode = {"type": "json_object"}
    valid_order(content(await http.post(CHAT, json={"messages": messages, "response_format": mode})))
    said = await Responses(stream=False).ask(http, input=messages, text={"format": mode})
    valid_order(said.text)
    for request in nim_mock.requests:
        added = request["messages"][0]["content"].removeprefix(messages[0]["content"])
        assert "JSON" in added and "{" not in added and "type" not in added


def with_logprobs(tokens):
    """Answers with these tokens, and with their probabilities if it is asked for them."""

    def reply(body):
        choice = {"message": {"content": "".join(tokens)}, "finish_reason": "stop"}
        if body.get("logprobs"):
            choice["logprobs"] = {"content": [{"token": token, "logprob": math.log(tokens[token])} for token in tokens]}
        if not body.get("stream"):
            return web.json_response({"choices": [choice]})
        chunk = json.dumps({"choices": [choice | {"delta": choice["message"]}]})
        return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    return reply


ORDER_TOKENS = {'{"item":': 0.1, ' "bo': 0.5, 'lts",': 0.8, '"quantity":': 0.3, "14": 0.9, "}": 0.7}


@pytest.mark.parametrize("tokens", [ORDER_TOKENS, {"```json\n": 1, **ORDER_TOKENS, "\n```": 1}])
async def test_log_probabilities_are_those_of_the_content(serve, server_with_routes, tokens):
    server_with_routes.reply = with_logprobs(tokens)
    http = await serve(server_with_routes.url)
    request = chat(model="m", guided_json=ORDER, logprobs=True)
    whole = (await http.post(CHAT, json=request)).json()["choices"][0]["logprobs"]
    streamed = events((await http.post(CHAT, json=request | {"stream": True})).text)[-1]["choices"][0]["logprobs"]
    said = await Responses(stream=False).ask(http, schema=ORDER, model="m", include=["message.output_text.logprobs"])
    assert [entry["token"] for entry in whole["content"]] == list(ORDER_TOKENS)
    assert streamed == whole and said.response.json()["output"][0]["content"][0]["logprobs"] == whole["content"]


async def test_log_probabilities_beside_tools_are_kept_in_a_stream(serve, server_with_routes):
    server_with_routes.reply = with_logprobs({"Hi": 0.5})
    said = await Chat(stream=True).ask(await serve(server_with_routes.url), TOOLS, model="m", logprobs=True)
    assert events(said.response.text)[-1]["choices"][0]["logprobs"]["content"][0]["token"] == "Hi"


class Line(BaseModel):
    item: str
    quantity: int


async def test_extract_has_confidence_through_the_gateway(serve, server_with_routes):
    server_with_routes.reply = with_logprobs(ORDER_TOKENS)
    http = await serve(server_with_routes.url)
    async with nimkit.AsyncClient(str(http.base_url), api_key=KEY, model="m", mode="json_schema") as client:
        result = await client.extract(Line, PROMPT, confidence=True)
    assert result.confidence == pytest.approx({"$.item": 0.4, "$.quantity": 0.9})


async def test_extract_does_without_confidence_if_the_server_refuses_it(http, nim_mock):
    nim_mock.respond(lambda body: Fault("400", "logprobs are not supported") if "logprobs" in body else GOOD)
    async with nimkit.AsyncClient(str(http.base_url), api_key=KEY) as client:
        result = await client.extract(Line, PROMPT, confidence=True)
    assert (result.value.quantity, result.confidence) == (14, {})
