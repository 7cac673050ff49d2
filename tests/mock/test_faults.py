import json
from collections import Counter

import httpx
import jsonschema
import pytest

import nimkit
from nimkit_mock import DAMAGE, Fault, Mock
from tests.mock.support import ORDER, asking_for, body, choice, constrained, deltas, events, get, http, post, say

PROMPT = asking_for(ORDER)


def outcome(answer, schema=ORDER):
    """The SDK's verdict. The two are written apart, so each checks the other."""
    message = answer["message"]
    if message["refusal"]:
        return "refused"
    try:
        return nimkit.parse(message["content"] or "", schema, finish_reason=answer["finish_reason"]).how
    except nimkit.OutputError as error:
        return error.kind


@pytest.mark.parametrize("kind", DAMAGE)
def test_each_damage_has_the_outcome_that_is_counted(nim_mock, kind):
    good = say(nim_mock, PROMPT)
    nim_mock.configure(damage={kind: 1})
    answer = choice(nim_mock, PROMPT)
    assert answer["message"]["content"] != good
    assert nim_mock.injected == {outcome(answer): 1}


@pytest.mark.parametrize("schema", [{"enum": ["a", "b"]}, {"type": "integer"}, {"type": "array"}, {"type": "object"}])
def test_damage_that_does_not_suit_an_answer_is_not_counted(nim_mock, schema):
    for kind in DAMAGE:
        nim_mock.configure(damage={kind: 1})
        nim_mock.injected.clear()
        found = outcome(choice(nim_mock, asking_for(schema)), schema)
        assert found == next(iter(nim_mock.injected), "direct"), kind


def test_rates_are_kept_and_repeat_with_the_seed():
    def run():
        with Mock(damage={"syntax": 0.3, "shape": 0.2}, faults={"503": 0.1}) as mock, http(mock) as client:
            answers = [client.post("/v1/chat/completions", json=body(PROMPT)) for _ in range(200)]
        seen = [outcome(a.json()["choices"][0]) if a.is_success else str(a.status_code) for a in answers]
        assert Counter(seen) - mock.injected == {"direct": seen.count("direct")}
        return seen

    seen = run()
    assert seen == run()
    assert 35 < seen.count("syntax") < 75
    assert 8 < seen.count("503") < 35


def test_a_grammar_stops_all_damage_but_cuts_and_refusals(nim_mock):
    for kind in DAMAGE:
        nim_mock.configure(damage={kind: 1})
        post(nim_mock, PROMPT, **constrained(ORDER))
    assert set(nim_mock.injected) == {"truncated", "refused"}


def test_a_repair_succeeds_even_when_every_reply_is_spoilt(nim_mock):
    nim_mock.configure(damage={"syntax": 1})
    bad = say(nim_mock, PROMPT, temperature=0)
    assert say(nim_mock, PROMPT, temperature=0) == bad
    jsonschema.validate(json.loads(say(nim_mock, f"Mend {bad}\n{PROMPT}", temperature=0)), ORDER)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("kind", "error"),
    [("reset", httpx.ReadError), ("cut", httpx.RemoteProtocolError), ("stall", httpx.ReadTimeout)],
)
def test_the_connection_fails(nim_mock, kind, error, stream):
    nim_mock.script(Fault(kind))
    with pytest.raises(error):
        post(nim_mock, stream=stream, timeout=0.2 if kind == "stall" else 10)
    assert nim_mock.injected == {kind: 1}
    assert say(nim_mock)


def test_a_stall_can_end(nim_mock):
    nim_mock.script(Fault("stall", seconds=0.05, reply="late"))
    response = post(nim_mock)
    assert response.elapsed.total_seconds() >= 0.05
    assert "late" in response.text


def test_an_error_event_follows_part_of_the_answer(nim_mock):
    nim_mock.script(Fault("error_event", "Engine died.", reply="aaaabbbbcccc"))
    response = post(nim_mock, stream=True)
    assert "".join(delta["content"] for delta in deltas(response)) == "aaaa"
    assert events(response.text)[-1]["error"]["message"] == "Engine died."


@pytest.mark.parametrize(("kind", "status", "words"), [("degraded", 400, "DEGRADED"), ("html_504", 504, "<html>")])
def test_a_proxy_answers_in_the_engines_place(nim_mock, kind, status, words):
    nim_mock.script(Fault(kind))
    response = post(nim_mock)
    assert response.status_code == status
    assert words in response.text


def test_an_accepted_request_is_polled_for():
    with Mock("hosted", ttft_ms=20) as mock:
        mock.script(Fault("202", reply="at last"))
        response = post(mock)
        assert response.status_code == 202
        while response.status_code == 202:
            response = get(mock, f"/v1/status/{response.headers['NVCF-REQID']}")
    assert response.json()["choices"][0]["message"]["content"] == "at last"


@pytest.mark.parametrize(
    "settings",
    [
        {"profile": "nim-9"},
        {"damage": {"typo": 1}},
        {"damage": {"syntax": 0.6, "shape": 0.6}},
        {"faults": {"200": 0.1}},
        {"faults": {"503": float("nan")}},
        {"slots": 0},
        {"ttft_ms": -1},
    ],
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings)).removesuffix("s")):
        Mock(**settings)
