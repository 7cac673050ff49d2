"""However a request is damaged, the gateway answers it or names the fault. It never fails itself."""

import copy
import json
import random

import pytest

from nimkit_gateway.apis.item_ids import carrying
from tests.gateway.apis import TOOLS, Chat, Messages, Responses
from tests.gateway.support import CHAT, MESSAGES, ORDER, RESPONSES

ROUNDS = 200
ODD = [
    *(None, True, False, 0, -1, 1.5, 10**30, "", "x", "ö\n\0", "auto", "required", "none", "function", "text", "order"),
    *("assistant", "tool", "tool_use", "item_reference", "json_object", "msg_1_with_!", "fc_with_W10=", "rs_with_ö"),
    *([], [[]], [None], ["x"], [{}], {}, {"type": []}, {"type": "text"}, {"type": "function"}, {"id": "x"}),
    {"function": {"name": "order"}},
    {"$ref": "#"},
]
TEXT = {"type": "text", "text": "Hi"}
CALL = {"id": "c1", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
COMMON = {"model": "nimkit/mock", "temperature": 0.5, "top_logprobs": 1, "nvext": {"top_k": 1}}
HISTORIES = {
    Chat: {
        "messages": [
            {"role": "system", "content": [TEXT]},
            {"role": "assistant", "content": None, "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "3"},
            {"role": "user", "content": "Hi"},
        ],
        "stream_options": {"include_usage": True},
        "parallel_tool_calls": True,
    },
    Responses: {
        "instructions": "Be brief.",
        "input": [
            {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]},
            {"type": "item_reference", "id": carrying("rs_1", {"role": "assistant", "content": "Wait."})},
            {"type": "function_call", "call_id": "c1", "name": "stock", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": [TEXT]},
            {"role": "user", "content": [TEXT, {"type": "input_image", "image_url": "data:,", "detail": "low"}]},
        ],
        "reasoning": {"effort": "low"},
        "include": ["message.output_text.logprobs"],
        "metadata": {"a": "b"},
    },
    Messages: {
        "system": [TEXT],
        "messages": [
            {"role": "user", "content": [{"type": "document", "title": "T", "source": {"type": "text", "data": "D"}}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "stock", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [TEXT]}, TEXT]},
        ],
        "stop_sequences": ["END"],
        "chat_template_kwargs": {"a": 1},
    },
}


def places(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def damaged(kind, dice):
    tools, choice = dice.choice([({}, None), (TOOLS, "auto"), (TOOLS, "required"), (TOOLS, "order"), (TOOLS, "none")])
    body = kind(stream=False).body(tools, choice, dice.choice([None, ORDER]), 200) | COMMON | HISTORIES[kind]
    body = json.loads(json.dumps(body | {"stream": dice.random() < 0.5}))
    for _ in range(dice.randint(1, 2)):
        parent, key = dice.choice(list(places(body)))
        if dice.random() < 0.2:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(dice.choice(ODD))
    return body


@pytest.mark.usefixtures("no_backoff")
@pytest.mark.parametrize(
    ("kind", "path"),
    [(Chat, CHAT), (Responses, RESPONSES), (Messages, MESSAGES), (Messages, f"{MESSAGES}/count_tokens")],
)
async def test_a_damaged_request_is_never_the_gateways_failure(http, kind, path):
    dice, statuses = random.Random(path), set()
    for _ in range(ROUNDS):
        body = damaged(kind, dice)
        response = await http.post(path, json=body)
        statuses.add(response.status_code)
        assert "internal_error" not in response.text, body
        assert response.status_code != 500 or "X-Nimkit-Mock" in response.headers, body
    assert {200, 400} <= statuses
