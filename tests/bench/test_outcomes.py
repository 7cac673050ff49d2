"""Each attempt gets one outcome, and the counts are what the server really did."""

import json
from collections import Counter

import pytest

from nimkit_mock import Fault, Mock, Reply
from tests.bench.support import GOOD, ONE_CELL, ORDER, bench, one_cell

DAMAGE = ["fenced", "scanned", "syntax", "truncated", "ambiguous", "shape", "no_json", "refused"]
FAULTS = {"429": "http_429", "503": "http_5xx", "500": "http_5xx", "reset": "transport", "cut": "transport"}


@pytest.mark.parametrize("streaming", ["--streaming", "--no-streaming"])
def test_outcome_counts_equal_what_the_mock_injected(tmp_path, streaming):
    with Mock(damage=dict.fromkeys(DAMAGE, 0.08), faults=dict.fromkeys(FAULTS, 0.04)) as mock:
        cell = bench(mock, tmp_path, f"{one_cell(concurrency=8)} --requests 200 {streaming}").cell
    expected = Counter(direct=200 - mock.injected.total())
    for kind, count in mock.injected.items():
        expected[FAULTS.get(kind, kind)] += count
    assert set(mock.injected) == {*DAMAGE, *FAULTS}
    assert cell["outcomes"] == expected
    assert cell["valid"] == expected["direct"] + expected["fenced"] + expected["scanned"]
    assert len(mock.requests) == cell["requests"] == 200  # so nothing was sent twice


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (Fault("400", "Grammar error: Unimplemented keys"), "schema_rejected"),
        (Fault("400", "This model's maximum context length is 64 tokens"), "context_overflow"),
        (Fault("403"), "http_4xx"),
        (Fault("error_event"), "transport"),
    ],
)
def test_a_request_that_gets_no_reply_is_neither_retried_nor_downgraded(nim_mock, tmp_path, fault, outcome):
    nim_mock.script(fault)
    run = bench(nim_mock, tmp_path, f"{one_cell(modes='json_schema')} --requests 2 --repairs 2")
    assert run.cell["outcomes"] == {"direct": 1, outcome: 1}
    assert ["response_format" in body for body in nim_mock.requests] == [True, True]


def test_a_time_out_is_not_retried_and_its_message_names_the_flag(nim_mock, tmp_path):
    nim_mock.script(Fault("stall"))
    run = bench(nim_mock, tmp_path, f"{one_cell(modes='json_schema')} --requests 1 --repairs 2 --timeout 0.1")
    assert [record["outcome"] for record in run.records] == ["timeout"]
    assert len(nim_mock.requests) <= 1
    assert "1 timeout, such as: no whole reply within 0.1 s. Raise --timeout" in run.stdout
    assert "deadline" not in run.stdout + run.stderr


def test_repairs_are_counted_apart_and_come_after_the_timing(nim_mock, tmp_path):
    comma = GOOD.replace("}", ",}")
    nim_mock.script(GOOD, comma, "{}", "[]", Reply(refusal="No."), GOOD, "{}", GOOD, "[]", "[1]")
    run = bench(nim_mock, tmp_path, f"{ONE_CELL} --requests 5 --repairs 2")
    cell, records = run.cell, run.records

    assert cell["outcomes"] == {"direct": 1, "syntax": 1, "shape": 2, "refused": 1}
    assert cell["valid_lenient"]["count"] == 2
    assert [step["usable"]["count"] for step in cell["after_repairs"]] == [1, 2, 3]
    assert [(record["index"], record["repair"]) for record in records[5:]] == [(1, 1), (2, 1), (2, 2), (3, 1), (3, 2)]
    for step in cell["after_repairs"]:
        tokens = sum(r["prompt_tokens"] + r["output_tokens"] for r in records if r["repair"] <= step["repairs"])
        assert step["tokens_per_valid"] == pytest.approx(tokens / step["usable"]["count"], abs=0.1)
    assert "This is not valid JSON" in nim_mock.requests[5]["messages"][-1]["content"]
    first_to_last = records[4]["start"] + records[4]["latency_ms"] / 1000 - records[0]["start"]
    assert cell["valid_per_second"] == pytest.approx(1 / first_to_last, rel=1e-3)


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (Fault("503"), "http_5xx"),
        (Fault("400", "This model's maximum context length is 64 tokens"), "context_overflow"),
    ],
)
def test_a_repair_that_cannot_be_sent_is_recorded(nim_mock, tmp_path, fault, outcome):
    nim_mock.script("{}", fault)
    records = bench(nim_mock, tmp_path, f"{ONE_CELL} --requests 1 --repairs 2").records
    assert [(record["repair"], record["outcome"]) for record in records] == [(0, "shape"), (1, outcome)]


@pytest.mark.parametrize(
    ("schema", "bad", "good"),
    [
        ({"type": "array", "items": {"type": "integer"}, "uniqueItems": True}, {"value": [1, 1]}, {"value": [1, 2]}),
        (
            {
                "type": "object",
                "properties": {
                    "a": {"type": "array", "uniqueItems": True, "items": {"type": "integer"}},
                    "b": {"type": "string"},
                },
            },
            {"a": [1, 1], "b": None},
            {"a": [1, 2], "b": None},
        ),
    ],
)
def test_a_repair_keeps_the_strict_form_of_its_first_request(tmp_path, schema, bad, good):
    (tmp_path / "rows.jsonl").write_text(json.dumps({"schema": schema, "prompt": "Two numbers"}))
    flags = "--modes json_schema --concurrency 1 --warmup 0 --requests 1 --max-tokens 77"
    with Mock("openai-strict") as mock:
        mock.script(bad, bad, good)
        records = bench(mock, tmp_path, flags, "--input", tmp_path / "rows.jsonl").records
    assert [(record["repair"], record["outcome"]) for record in records] == [(0, "shape"), (1, "shape"), (2, "direct")]
    assert records[0]["error"] == f"shape: {records[1]['error']}"
    assert all(record["output_tokens"] and record["latency_ms"] for record in records)
    first, *repairs = mock.requests[-3:]
    assert records[0]["error"].removeprefix("shape: ") in repairs[0]["messages"][-1]["content"]
    for body in repairs:
        assert body["response_format"] == first["response_format"]
        assert body.get("max_tokens", body.get("max_completion_tokens")) == 77


def test_valid_is_told_from_correct(nim_mock, tmp_path):
    right = {"item": "bolt", "quantity": 14}
    (tmp_path / "rows.jsonl").write_text(json.dumps({"schema": ORDER, "prompt": "14 bolts", "expected": right}))
    nim_mock.script(right, {**right, "quantity": 15}, "No.")
    cell = bench(
        nim_mock, tmp_path, "--modes prompt --concurrency 1 --warmup 0 --requests 3", "--input", tmp_path / "rows.jsonl"
    ).cell
    assert (cell["valid"], cell["correct"]["count"], cell["correct"]["of"]) == (2, 1, 3)


def test_a_broken_rule_across_fields_is_semantic(nim_mock, tmp_path):
    cell = bench(nim_mock, tmp_path, f"{one_cell(workloads='document')} --requests 2").cell
    assert cell["outcomes"] == {"semantic": 2}


@pytest.mark.parametrize(
    ("profile", "modes"),
    [("nim-1-early", ["nvext", "json_object", "prompt"]), ("openai-strict", ["json_schema", "json_object", "prompt"])],
)
def test_by_default_every_enforced_mode_is_measured_beside_the_prompt(tmp_path, profile, modes):
    with Mock(profile) as mock:
        cells = bench(mock, tmp_path, "--workloads nested --concurrency 2 --requests 2").summary["cells"]
    assert [(cell["mode"], cell["valid"]) for cell in cells] == [(mode, 2) for mode in modes]


def test_an_ignored_mode_is_labelled_and_never_recommended(nim_mock, tmp_path):
    run = bench(nim_mock, tmp_path, f"{one_cell(modes='nvext,prompt')} --requests 2")
    cell = run.summary["cells"][0]
    assert (cell["mode"], cell["enforcement"], cell["constrained"], cell["overhead"]) == (
        "nvext",
        "ignored",
        False,
        None,
    )
    assert run.summary["recommendation"]["mode"] == "prompt"
    assert "nvext (ignored)" in run.stdout
    assert "nvext (ignored)" in (tmp_path / "report.html").read_text()
