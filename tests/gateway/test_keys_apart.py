"""No request of one key, refused or not, changes what the server gets for another."""

import pytest

from nimkit_mock import PROFILES, Fault, Reply
from tests.gateway.support import BAD, CHAT, ORDER, OTHER_KEY, bearer, chat, content, json_schema, valid_order

MODEL = "nimkit/mock"
SYSTEM = {"role": "system", "content": "Be brief."}
QUESTION = {"role": "user", "content": "What did Ada order?"}
CALL = {"id": "call_of_a_long_name", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
TOOLS = [{"type": "function", "function": {"name": "stock", "parameters": {"type": "object", "properties": {}}}}]

REFUSALS = [
    "This model's maximum context length is 900 tokens. However, you requested 4200 tokens (104 in the messages).",
    "max_tokens is too large: the context length is only 700 tokens",
    "Unsupported keyword in the JSON schema: failed to compile the grammar",
    "Invalid schema: 'additionalProperties' is required to be false in strict mode",
    "System role not supported",
    "Conversation roles must alternate user/assistant",
    "Unknown field: response_format",
    "Extra inputs are not permitted: guided_json, nvext, structured_outputs",
    "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    "temperature does not support 0; only the default is allowed",
    "Unknown field: stream_options",
    "Missing reasoning_content in an assistant message",
    "reasoning_content is not allowed",
    "Tool call id must have a length of 9",
    f"The model `{MODEL}` does not exist.",
]
THINKING = [
    {"chat_template_kwargs": {"enable_thinking": False}},
    {"chat_template_kwargs": "no object"},
    {"reasoning_effort": "Unknown field: response_format"},
    {"nvext": {"max_thinking_tokens": 1}},
    {"messages": [{"role": "system", "content": "/no_think"}, QUESTION]},
]


def request(**fields):
    history = [
        SYSTEM,
        QUESTION,
        {"role": "assistant", "content": None, "tool_calls": [CALL], "reasoning_content": "Look it up."},
        {"role": "tool", "tool_call_id": CALL["id"], "content": "14 bolts"},
    ]
    return {"messages": history, "response_format": json_schema(ORDER), **fields}


async def sent_for_the_other_key(http, mock):
    """The bodies for a few calls, one of which needs a repair."""
    start = len(mock.requests)
    mock.script(BAD)
    for fields in ({}, {"model": MODEL, "stream": True}, {"tools": TOOLS}, {"messages": [SYSTEM, QUESTION]}):
        response = await http.post(CHAT, json=request(**fields), headers=bearer(OTHER_KEY))
        assert response.status_code == 200 and '"error"' not in response.text
    return mock.requests[start:]


@pytest.fixture(params=PROFILES)
async def unchanged(request, http, nim_mock, no_backoff):
    """A check that the other key's requests reach the server as they did at first."""
    nim_mock.configure(profile=request.param)
    expected = await sent_for_the_other_key(http, nim_mock)

    async def check():
        nim_mock.respond(lambda body: None)
        assert await sent_for_the_other_key(http, nim_mock) == expected

    return check


async def test_refusals_teach_another_key_nothing_whether_or_not_the_call_then_succeeds(http, nim_mock, unchanged):
    for words in REFUSALS:
        nim_mock.respond(lambda body, words=words: Fault("400", words))
        assert (await http.post(CHAT, json=request())).is_client_error
        await unchanged()
        nim_mock.script(Fault("400", words))
        await http.post(CHAT, json=request())
        await unchanged()


async def test_fields_that_the_server_echoes_teach_another_key_nothing(http, unchanged):
    for name in ["keywords", "context length is 9", *REFUSALS]:
        await http.post(CHAT, json=request(**{name: 1}))
        await http.post(CHAT, json=request(model=name))
    await unchanged()


async def test_settings_for_thought_and_bad_replies_teach_another_key_nothing(http, nim_mock, unchanged):
    for fields in THINKING:
        await http.post(CHAT, json=request(**fields))
    await unchanged()
    for reply in ["Fourteen bolts.", Reply("", reasoning="Hm."), Reply('{"item', "length"), Fault("500")]:
        nim_mock.respond(lambda body, reply=reply: reply)
        await http.post(CHAT, json=request(), headers={"X-Nimkit-Probe": "1"})
        assert (await http.post(CHAT, json=request())).is_error
        await unchanged()


@pytest.mark.parametrize("unchanged", ["nim-1-early", "openai-strict"], indirect=True)
async def test_many_model_names_push_out_nothing_that_another_key_needs(http, nim_mock, unchanged):
    for number in range(300):
        assert (await http.post(CHAT, json=request(model=f"model-{number}"))).status_code == 404
    await unchanged()


async def test_a_key_does_learn_from_its_own_requests(http, nim_mock):
    nim_mock.configure(rules=["no_system_role"])
    await http.post(CHAT, json=chat(guided_json=ORDER))
    nim_mock.configure(rules=[])
    for headers, roles in [({}, ["user"]), (bearer(OTHER_KEY), ["system", "user"])]:
        valid_order(content(await http.post(CHAT, json=chat(guided_json=ORDER), headers=headers)))
        assert [message["role"] for message in nim_mock.requests[-1]["messages"]] == roles


async def test_a_schema_that_killed_the_engine_is_withheld_for_every_key(http, nim_mock, no_backoff):
    def die(body):
        nim_mock.configure(load_seconds=3600)
        return Fault("500", "EngineCore encountered an issue")

    nim_mock.script(die)
    assert (await http.post(CHAT, json=chat(guided_json=ORDER))).status_code == 502
    nim_mock.configure(load_seconds=0)
    response = await http.post(CHAT, json=chat(guided_json=ORDER), headers=bearer(OTHER_KEY))
    valid_order(content(response))
    assert response.headers["X-Nimkit-Mode"] == "json_object"
    other = await http.post(CHAT, json=chat(guided_json=ORDER | {"minProperties": 1}), headers=bearer(OTHER_KEY))
    assert other.headers["X-Nimkit-Mode"] == "json_schema"
