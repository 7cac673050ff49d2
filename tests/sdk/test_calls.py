import copy
import enum
import json
import pickle
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field, model_validator

import nimkit
from nimkit_mock import Reply
from tests.clients import ADA, BAD, GOOD, PROMPT, Fake, Order, completion, error, said

pytestmark = pytest.mark.usefixtures("no_backoff")

CUT = '{"customer": "Ada", "quan'


class Settings(BaseModel):
    colour: str = "red"
    sizes: list[float] = Field(default_factory=list)


class NotFound(BaseModel):
    missing: str


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


def failure(server, contract=Order, **options):
    with pytest.raises(nimkit.OutputError) as caught:
        server.client().generate(contract, PROMPT, **options)
    return caught.value


def test_a_result_tells_how_it_came_about(nim_mock, connect):
    nim_mock.configure(profile="ignores-all")
    nim_mock.script(BAD, f"Here:\n```json\n{GOOD}\n```")
    result = connect(nim_mock.url).generate(Order, PROMPT)
    assert (result.value, result.json, result.repairs, result.fallback) == (ADA, GOOD, 1, False)
    assert [(attempt.error, attempt.how) for attempt in result.attempts] == [("shape", None), (None, "fenced")]
    assert result.attempts[0].text == BAD and result.attempts[0].problems[0].path == "$.quantity"
    assert result.usage.completion_tokens == sum(a.usage.completion_tokens for a in result.attempts) > 0


@pytest.mark.parametrize("profile", ["nim-2-vllm", "nim-1-early", "openai-strict", "ignores-all"])
@pytest.mark.parametrize(
    ("contract", "kind"),
    [
        (Literal["yes", "no"], str),
        (Colour, Colour),
        (Annotated[str, Field(pattern=r"^[A-Z]{2}-\d{4}$")], str),
        (list[Order], list),
        (Order | NotFound, Order | NotFound),
        ({"type": "integer", "minimum": 3}, int),
    ],
)
def test_any_root_works(nim_mock, profile, contract, kind):
    nim_mock.configure(profile=profile)
    with nimkit.Client(nim_mock.url) as client:
        assert isinstance(client.generate(contract, PROMPT, repairs=0).value, kind)


@pytest.mark.parametrize(
    ("contract", "reply", "kind"),
    [
        (Order, Reply('{"customer": "Ada", "quantity": true}'), "shape"),
        (Settings, Reply('{"sizes": [NaN]}'), "syntax"),
        (Order, Reply('{"customer": "Ada", "quantity": 1, "quantity": 14}'), "ambiguous"),
        (Order, Reply(f'{GOOD}\n{{"customer": "Bo", "quantity": 1}}'), "ambiguous"),
        (Order, Reply(f"<think>{GOOD}</think>I cannot say."), "no_json"),
        (Order, Reply(None, reasoning=GOOD), "no_json"),
        (list[int], Reply("[1, 2, 3", finish_reason="length"), "truncated"),
        (list[int], Reply("[1, 2, 3]", finish_reason="abort"), "truncated"),
        (list[int], Reply("[1, 1, 1]", finish_reason="repetition"), "truncated"),
        (Order, Reply(None), "no_json"),
        (Order, Reply(None, refusal="No."), "refused"),
        (Order, Reply(GOOD, finish_reason="content_filter"), "refused"),
        (Settings, Reply('{"colour": null}'), "shape"),
        (Settings, Reply('{"color": "blue"}'), "shape"),
        (Settings, Reply(json.dumps(Settings.model_json_schema())), "shape"),
    ],
)
def test_what_could_pass_for_an_answer_is_a_typed_error(nim_mock, contract, reply, kind):
    nim_mock.respond(lambda body: reply)
    with nimkit.Client(nim_mock.url) as client, pytest.raises(nimkit.OutputError) as caught:
        client.generate(contract, PROMPT)
    assert caught.value.kind == kind
    assert len(caught.value.attempts) == len(nim_mock.requests)


@pytest.mark.parametrize(
    "reply",
    [
        completion('{"customer": "Ada", "quantity": 14.0}'),
        completion(f'<think>{{"customer": "Bo", "quantity": 1}}</think>{GOOD}'),
        completion(f'{{"customer": "Bo", "quantity": 1}}</think>{GOOD}'),
        completion([{"type": "text", "text": GOOD}]),
        completion(finish_reason=None),
    ],
)
def test_a_right_answer_is_read_at_the_first_attempt(reply):
    assert Fake(reply).client(repairs=0).generate(Order, PROMPT).value == ADA


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_budget_spent_on_thought_grows(field):
    server = Fake(completion(None, "length", **{field: "Let me see"}), completion())
    result = server.client().generate(Order, PROMPT)
    assert result.attempts[0].reasoning == "Let me see"
    assert "thought" in result.attempts[0].problems[0].message
    assert [body["max_tokens"] for body in server.requests] == [4096, 8192]


def test_messages_pass_through_and_the_schema_joins_them():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        {"role": "system", "content": "Be exact."},
        {"role": "user", "name": "ada", "content": [{"type": "text", "text": PROMPT}, image]},
    ]
    before, server = copy.deepcopy(messages), Fake(completion(BAD), completion())
    server.client(top_p=0.5).generate(Order, messages, seed=7, extra_body={"top_k": 3})
    assert messages == before
    for body in server.requests:
        assert body["messages"][1] == messages[1]
        assert body["messages"][0]["content"].startswith("Be exact.") and '"quantity"' in said(body)
        assert (body["top_p"], body["seed"], body["top_k"]) == (0.5, 7, 3)


def test_the_wire_schema_is_reduced_and_the_reply_is_held_to_the_full_one():
    schema = {"type": "array", "items": {"type": "string", "maxLength": 3}, "uniqueItems": True}
    server = Fake(completion('["a", "a"]'), completion('["long"]'), completion('["a"]'))
    result = server.client().generate(schema, PROMPT)
    assert (result.value, result.repairs, result.downgrades) == (["a"], 2, ())
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == nimkit.wire_schema(schema) != schema
    assert "uniqueItems" in said(server.requests[0])


def test_a_syntax_repair_is_short_and_any_other_has_the_request():
    for reply, needs_facts in [(GOOD[:-1] + ",}", False), (BAD, True), ('{"customer": "A", "quantity": NaN}', True)]:
        server = Fake(completion(reply), completion())
        server.client(temperature=0.8).generate(Order, PROMPT)
        first, repair = server.requests
        assert (first["temperature"], repair["temperature"]) == (0.8, 0)
        contract = '"quantity":integer' if needs_facts else '"required"'  # broken syntax shows that no grammar works
        assert reply in said(repair) and contract in said(repair)
        assert (PROMPT in said(repair)) == needs_facts


def test_repairs_name_the_path_and_neither_grow_nor_repeat():
    server = Fake(completion(BAD))
    error = failure(server, repairs=5)
    _, first, second = server.requests
    assert "$.quantity" in said(first) and "$.quantity" in said(second)
    assert len(said(second)) < len(said(first))
    assert "3 attempts" in str(error)


@pytest.mark.parametrize("repairs", [0, 1, 2, 4])
def test_repair_is_bounded(repairs):
    server = Fake(*(completion(f'{{"customer": {n}}}') for n in range(9)))
    assert len(failure(server, repairs=repairs).attempts) == len(server.requests) == repairs + 1


def test_checks_and_validators_are_repaired_after_the_shape():
    class Range(BaseModel):
        low: int
        high: int

        @model_validator(mode="after")
        def ordered(self):
            if self.low > self.high:
                raise ValueError("low is above high")
            return self

    def narrow(value):
        return "too wide" if value.high - value.low > 5 else None

    server = Fake(*(completion(json.dumps({"low": a, "high": b})) for a, b in [(2, 1), (1, 9), (1, 2)]))
    result = server.client().generate(Range, PROMPT, checks=[narrow])
    assert [attempt.error for attempt in result.attempts] == ["semantic", "semantic", None]
    assert "low is above high" in said(server.requests[1]) and "too wide" in said(server.requests[2])


def test_a_check_fails_by_false_or_value_error_and_its_bugs_are_not_hidden():
    assert failure(Fake(), checks=[lambda order: order.quantity < 5]).kind == "semantic"
    assert "invalid literal" in str(failure(Fake(), checks=[lambda order: int(order.customer)]))
    assert Fake().client().generate(Order, PROMPT, checks=[lambda order: order.quantity > 5]).value == ADA
    with pytest.raises(AttributeError):
        Fake().client().generate(Order, PROMPT, checks=[lambda order: order.price], fallback=ADA)


def test_lenient_reading_names_its_fixes():
    result = Fake(completion(GOOD[:-1] + ",}")).client(lenient=True).generate(Order, PROMPT)
    assert result.value == ADA and result.repairs == 0 and len(result.attempts[0].fixes) == 1


def test_a_refusal_is_not_repaired():
    assert len(failure(Fake(completion(None, refusal="No."))).attempts) == 1


def test_the_budget_grows_twice_apart_from_repairs():
    server = Fake(completion(CUT, "length"))
    assert failure(server, repairs=0).kind == "truncated"
    assert [body["max_tokens"] for body in server.requests] == [4096, 8192, 16384]


def test_the_callers_limit_is_a_hard_cap():
    server = Fake(completion(CUT, "length"))
    assert "max_tokens" in str(failure(server, max_tokens=20))
    assert [body["max_tokens"] for body in server.requests] == [20]


@pytest.mark.parametrize("tail", [" \n" * 2000, "1, " * 2000])
def test_a_runaway_earns_no_larger_budget(tail):
    server = Fake(completion('{"customer": [' + tail, "length"))
    assert failure(server).kind == "truncated"
    assert {body["max_tokens"] for body in server.requests} == {4096}
    assert all(len(said(body)) < 1000 for body in server.requests)


@pytest.mark.parametrize("profile", ["nim-1-late", "nim-2-vllm", "nim-2-sglang", "nim-3-dynamo", "vllm-0.6"])
@pytest.mark.parametrize("named", [True, False])
def test_the_default_budget_fits_a_short_context_and_a_long_prompt_is_an_overflow(nim_mock, profile, named):
    nim_mock.configure(profile=profile, max_model_len=2048)
    with nimkit.Client(nim_mock.url, nim_mock.settings.model if named else None) as client:
        assert isinstance(client.generate(Order, PROMPT).value, Order)
        with pytest.raises(nimkit.ContextOverflow, match="Shorten the prompt"):
            client.generate(Order, "bolt " * 5000, fallback=ADA)


def test_a_fallback_answers_bad_output_and_is_marked():
    result = Fake(completion(BAD)).client().generate(Order, PROMPT, fallback={"customer": "Ada", "quantity": 14})
    assert (result.value, result.fallback, result.error.kind) == (ADA, True, "shape")
    result = (
        Fake(completion("no")).client().generate(Order | NotFound, PROMPT, fallback=lambda e: NotFound(missing=e.kind))
    )
    assert result.value == NotFound(missing="no_json")


def test_a_fallback_also_answers_when_the_repair_could_not_be_sent():
    assert Fake(completion(BAD), error(503, "busy")).client().generate(Order, PROMPT, fallback=ADA).fallback
    with pytest.raises(nimkit.ServerBusy) as caught:
        Fake(completion(BAD), error(503, "busy")).client().generate(Order, PROMPT)
    assert caught.value.__cause__.kind == "shape" and caught.value.attempts[0].text == BAD


def test_a_fallback_hides_no_server_error():
    with pytest.raises(nimkit.ServerBusy):
        Fake(error(503, "busy")).client().generate(Order, PROMPT, fallback=ADA)


@pytest.mark.parametrize(
    "fallback",
    [{"customer": "Ada"}, lambda error: None, Order.model_construct(customer="Ada", quantity="14"), object()],
)
def test_a_fallback_must_pass_the_contract(fallback):
    with pytest.raises(nimkit.UsageError, match="fallback breaks the contract"):
        Fake(completion(BAD)).client().generate(Order, PROMPT, fallback=fallback)


def test_errors_survive_pickling():
    error = failure(Fake(completion(BAD)))
    again = pickle.loads(pickle.dumps(error))
    assert (type(again), str(again), again.kind, again.attempts) == (type(error), str(error), "shape", error.attempts)


@pytest.mark.parametrize(
    ("schema", "reply", "hint"),
    [
        ({"type": "array", "uniqueItems": True}, '["a", "b", "a"]', "$[2]: repeats an earlier item"),
        ({"type": "integer", "multipleOf": 6}, "-7", "such as -12 or -6"),
    ],
)
def test_a_repair_says_how_to_meet_a_keyword_that_engines_drop(schema, reply, hint):
    server = Fake(completion(reply))
    failure(server, schema)
    assert hint in said(server.requests[1])


class Cents(BaseModel):
    price: Annotated[int, AfterValidator(lambda euros: euros * 100)]


def test_a_fallback_is_returned_as_the_caller_made_it():
    class Lacking(BaseModel):
        missing: str
        since: int = 0

    client = Fake(completion("no")).client(repairs=0)
    for contract, fallback in [(NotFound | Lacking, Lacking(missing="all")), (list[Cents], [Cents(price=5)])]:
        assert client.generate(contract, PROMPT, fallback=fallback).value == fallback


@pytest.mark.parametrize("profile", ["nim-2-vllm", "openai-strict"])
def test_the_json_of_a_result_and_of_history_is_what_the_model_said(nim_mock, profile):
    nim_mock.configure(profile=profile)
    nim_mock.script('{"value": [{"price": 5}]}' if profile == "openai-strict" else '[{"price": 5}]')
    with nimkit.Client(nim_mock.url) as client:
        session = client.session(list[Cents])
        result = session.chat(PROMPT)
    assert (result.value[0].price, json.loads(result.json)) == (500, [{"price": 5}])
    assert session.history[-1]["content"] == '[{"price":5}]'


@pytest.mark.parametrize("reason", ["error", "model_length", "MAX_TOKENS", "cancelled", "timeout", "SAFETY"])
def test_any_servers_word_for_a_cut_reply_is_no_success(reason):
    assert failure(Fake(completion("12", reason)), int).kind == ("refused" if reason == "SAFETY" else "truncated")
    assert Fake(completion("12", "eos_token")).client().generate(int, PROMPT).value == 12


def test_a_reply_too_long_to_quote_is_asked_for_afresh():
    server = Fake(completion(f'{{"customer": "{"x" * 600_000}",}}'), completion())
    assert server.client().generate(Order, PROMPT).value == ADA
    assert len(said(server.requests[1])) < 1000


def test_a_grammar_is_told_the_digits_of_money_and_the_form_of_a_duration(nim_mock):
    class Rental(BaseModel):
        price: Decimal = Field(ge=0, max_digits=6, decimal_places=2)
        length: timedelta

    with nimkit.Client(nim_mock.url, repairs=0) as client:
        outcomes = list(client.map(Rental, map(str, range(50))))
    assert [error for error in outcomes if not isinstance(error, nimkit.Result)] == []
    assert nimkit.parse('{"price": "9999.990", "length": "P1DT2.5S"}', Rental).value.price == Decimal("9999.99")


def test_a_map_whose_keys_are_the_schemas_keywords_is_an_echo():
    assert failure(Fake(completion('{"type": 1, "additionalProperties": 1}')), dict[str, int]).kind == "shape"
    assert Fake(completion('{"type": 1}')).client().generate(dict[str, int], PROMPT).value == {"type": 1}


@pytest.mark.parametrize("field", ["integer", {"type": "integer"}])
def test_fields_with_no_properties_around_them_are_refused_before_a_request(field):
    server = Fake(completion('{"quantity": "many"}'))
    with pytest.raises(nimkit.SchemaError, match="'quantity' is no keyword"):
        server.client().generate({"title": "object", "quantity": field}, PROMPT)
    assert server.requests == []
    assert server.client().generate({"title": "object"}, PROMPT).value == {"quantity": "many"}
