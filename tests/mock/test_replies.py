import json
import re
from random import Random

import jsonschema
import pytest

from nimkit_mock import Mock, Reply, ToolCall
from nimkit_mock.grammar import Constraint, compiled
from nimkit_mock.writer import write
from tests.mock.support import ORDER, asking_for, choice, constrained, deltas, events, http, post, say
from tests.support import rows

TOOLS = [
    {"type": "function", "function": {"name": "tell_time"}},
    {"type": "function", "function": {"name": "place_order", "parameters": ORDER}},
]


def test_a_reply_depends_on_the_seed_and_the_request_alone():
    def reply(seed, others):
        with Mock(seed=seed) as mock:
            for other in others:
                say(mock, other, **constrained(ORDER))
            return say(mock, **constrained(ORDER))

    assert reply(1, []) == reply(1, ["a", "b"]) != reply(2, [])


@pytest.mark.parametrize(
    "schema",
    [
        ORDER,
        {"type": "string", "pattern": r"^[A-Z]{2}-\d+(x|y)?[^a-z]$"},
        {"type": "string", "pattern": r"^\w+$", "minLength": 30, "maxLength": 31},
        {"type": "string", "format": "date-time"},
        {"type": "number", "exclusiveMinimum": 0.001, "exclusiveMaximum": 0.002},
        {"type": "integer", "maximum": -500, "multipleOf": 7},
        {"type": "integer", "minimum": 10**15},
        {"type": "array", "prefixItems": [{"const": "é😀"}, {"type": "boolean"}], "items": False},
        {"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 3},
        {"allOf": [{"properties": {"a": {"type": "integer"}}}, {"type": "object", "required": ["a", "b"]}]},
        {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}},
    ],
)
def test_a_schema_is_answered_whether_it_is_a_constraint_or_in_the_prompt(nim_mock, schema):
    for text in say(nim_mock, **constrained(schema)), say(nim_mock, asking_for(schema)):
        value = json.loads(text)
        assert value
        jsonschema.validate(value, schema)


def test_the_prompt_supplies_what_the_constraint_leaves_out(nim_mock):
    loose = {"type": "array", "items": {"enum": [1, 2, 3, 4]}}
    text = say(nim_mock, asking_for(loose | {"uniqueItems": True, "minItems": 4}), **constrained(loose))
    assert sorted(json.loads(text)) == [1, 2, 3, 4]


def test_the_constraint_beats_the_prompt(nim_mock):
    assert say(nim_mock, asking_for(ORDER), **constrained({"const": 7})) == "7"


def test_data_in_the_prompt_is_no_schema(nim_mock):
    assert re.fullmatch(r"[A-Za-z ]+\.", say(nim_mock, 'Explain {"type": "bolt", "items": 3} and {"x'))


@pytest.mark.parametrize(
    ("constraint", "pattern"),
    [
        ({"choice": ["yes", "no"]}, "yes|no"),
        ({"regex": r"[a-f]+@\d{3}"}, r"[a-f]+@\d{3}"),
        ({"grammar": 'root ::= "a" [0-9]+ "z"'}, r"a\d+z"),
    ],
)
def test_choices_patterns_and_grammars_are_enforced(nim_mock, constraint, pattern):
    assert re.fullmatch(pattern, say(nim_mock, structured_outputs=constraint))


def test_the_grammar_finishes_a_draft_that_it_cannot_allow():
    text, ended = compiled(Constraint("json", json.dumps(ORDER))).steer('{"customer": 5}', Random(0))
    assert ended
    jsonschema.validate(json.loads(text), ORDER)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]},
        {"type": "string", "minLength": 10**8},
    ],
)
def test_a_schema_without_end_runs_to_the_token_limit(nim_mock, schema):
    assert choice(nim_mock, **constrained(schema))["finish_reason"] == "length"


def test_a_megabyte_is_written_on_demand(nim_mock):
    schema = {"type": "array", "items": {"type": "string", "minLength": 200}, "minItems": 5000}
    text = say(nim_mock, **constrained(schema))
    assert len(text) > 10**6
    assert len(json.loads(text)) == 5000


def test_every_real_schema_that_compiles_gets_a_valid_answer():
    answered = 0
    for row in rows("schemas.jsonl"):
        schema = row["schema"]
        try:
            reply = write(None, Constraint("json", json.dumps(schema)), 0, 12)
        except ValueError:
            continue
        checker = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        assert checker(schema).is_valid(json.loads(reply.text)), row["id"]
        answered += 1
    assert answered >= 540


def test_the_script_comes_first_then_the_responder_then_the_model(nim_mock):
    nim_mock.script("not JSON", {"a": "é"}, lambda body: body["user"], Reply(None, refusal="No."))
    nim_mock.respond(lambda body: body.get("user"))
    assert say(nim_mock, **constrained(ORDER)) == "not JSON"
    assert say(nim_mock) == '{"a": "é"}'
    assert say(nim_mock, user="ada") == "ada"
    assert choice(nim_mock)["message"] == {"role": "assistant", "content": None, "refusal": "No."}
    assert say(nim_mock, user="bob") == "bob"
    assert say(nim_mock, **constrained({"const": 1})) == "1"
    assert len(nim_mock.requests) == 6


def test_a_probe_leaves_the_script_and_the_dice_alone(nim_mock):
    nim_mock.configure(faults={"503": 1}, damage={"refused": 1})
    nim_mock.script("kept")
    assert say(nim_mock, headers={"X-Nimkit-Probe": "1"}, **constrained({"const": 1})) == "1"
    assert (len(nim_mock.probes), nim_mock.requests, nim_mock.injected) == (1, [], {})
    assert say(nim_mock) == "kept"


def test_a_scripted_function_that_fails_fails_the_test():
    with pytest.raises(KeyError), Mock() as mock:
        mock.script(lambda body: body["absent"])
        assert post(mock).status_code == 500


def test_only_the_newest_requests_are_kept():
    with Mock(keep=2) as mock:
        for user in "abc":
            post(mock, user=user)
    assert [body["user"] for body in mock.requests] == ["b", "c"]


@pytest.mark.parametrize("chunk_tokens", [1, 3])
def test_a_stream_says_the_same_as_a_whole_reply(nim_mock, chunk_tokens):
    text = 'a "quoted" \0 line\nand 😀 \ud800 more'
    nim_mock.configure(chunk_tokens=chunk_tokens)
    nim_mock.respond(lambda _: text)
    whole = post(nim_mock).json()
    stream = post(nim_mock, stream=True, stream_options={"include_usage": True})
    pieces = [delta["content"] for delta in deltas(stream) if delta.get("content")]
    assert "".join(pieces) == whole["choices"][0]["message"]["content"] == text
    assert len(pieces) == -(-whole["usage"]["completion_tokens"] // chunk_tokens)
    assert events(stream.text)[-1]["usage"] == whole["usage"]
    assert stream.text.endswith("data: [DONE]\n\n")


def test_max_tokens_cuts_the_reply(nim_mock):
    nim_mock.script("12345678", "123456789")
    assert choice(nim_mock, max_tokens=2)["finish_reason"] == "stop"
    cut = choice(nim_mock, max_completion_tokens=2)
    assert (cut["message"]["content"], cut["finish_reason"]) == ("12345678", "length")


def test_thought_goes_where_the_server_puts_it(nim_mock):
    nim_mock.configure(thinking="field")
    assert choice(nim_mock)["message"]["reasoning"]
    assert say(nim_mock, max_tokens=3) is None
    assert "reasoning" not in choice(nim_mock, chat_template_kwargs={"enable_thinking": False})["message"]
    nim_mock.configure(profile="nim-2-sglang")
    assert choice(nim_mock)["message"]["reasoning_content"]
    nim_mock.configure(thinking="tags")
    assert say(nim_mock).startswith("<think>")
    assert say(nim_mock, **constrained({"const": 1})) == "1"


def test_a_tool_is_called_once_and_then_the_question_is_answered(nim_mock):
    first = choice(nim_mock, "I want to order bolts.", tools=TOOLS)
    (call,) = first["message"]["tool_calls"]
    assert (first["finish_reason"], call["function"]["name"]) == ("tool_calls", "place_order")
    jsonschema.validate(json.loads(call["function"]["arguments"]), ORDER)
    history = [*nim_mock.requests[0]["messages"], first["message"], {"role": "tool", "content": "done"}]
    assert say(nim_mock, messages=history, tools=TOOLS)


def test_tool_calls_are_streamed_in_pieces(nim_mock):
    nim_mock.script(Reply(tool_calls=[ToolCall("a", {"long": "argument"}), ToolCall("b", "{oops")]))
    calls = [call for delta in deltas(post(nim_mock, stream=True)) for call in delta.get("tool_calls", ())]
    assert [call["function"]["name"] for call in calls if "id" in call] == ["a", "b"]
    arguments = ["".join(c["function"]["arguments"] for c in calls if c["index"] == i) for i in (0, 1)]
    assert arguments == ['{"long": "argument"}', "{oops"]


def test_a_schema_beats_free_tool_choice_and_loses_to_a_forced_tool(nim_mock):
    assert say(nim_mock, tools=TOOLS, **constrained({"const": 1})) == "1"
    assert choice(nim_mock, tools=TOOLS, tool_choice="required", **constrained(ORDER))["message"]["tool_calls"]


def test_free_tool_choice_needs_a_parser(nim_mock):
    nim_mock.configure(tool_parser=False)
    assert "--enable-auto-tool-choice" in post(nim_mock, tools=TOOLS).json()["error"]["message"]


def test_completions_and_embeddings_are_served(nim_mock):
    with http(nim_mock) as client:
        completion = client.post("/v1/completions", json={"prompt": "Hi", **constrained({"const": 1})}).json()
        vectors = client.post("/v1/embeddings", json={"input": ["a", "b", "a"]}).json()["data"]
    assert completion["choices"][0]["text"] == "1"
    assert vectors[0]["embedding"] == vectors[2]["embedding"] != vectors[1]["embedding"]


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": "hi"},
        {"messages": []},
        {"messages": [{"role": "user", "content": 5}]},
        {"max_tokens": "many"},
        {"tools": [{}]},
        {"structured_outputs": {"choice": 5}},
        {"structured_outputs": {"json": "{"}},
        {"structured_outputs": {"regex": "("}},
        {"response_format": "json"},
    ],
)
def test_a_malformed_request_is_a_400(nim_mock, fields):
    assert post(nim_mock, **fields).status_code == 400
