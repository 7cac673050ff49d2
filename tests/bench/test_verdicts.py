"""The recommendation, the notes, the thresholds and the comparison."""

import pytest

from nimkit import UsageError
from tests.bench.made_up import made_up_run, records
from tests.bench.support import invoke


@pytest.mark.parametrize(
    ("constrained", "free", "mode", "words"),
    [
        ({}, {"failed": 30}, "json_schema", "json_schema is clearly more often valid than prompt"),
        ({}, {"failed": 100}, "json_schema", "json_schema is clearly more often valid than prompt"),
        ({"latency": 300}, {"failed": 30}, "json_schema", "Use json_schema."),
        ({"latency": 200}, {}, "prompt", "prompt is clearly faster than json_schema"),
        ({"correct": False}, {"correct": True}, "prompt", "prompt is clearly more often correct"),
        ({"failed": 2, "latency": 102}, {}, "json_schema", "no clear difference from prompt"),
        ({"failed": 100}, {"failed": 100}, None, "No mode gave a valid object"),
    ],
)
def test_a_mode_wins_only_on_a_clear_difference(tmp_path, constrained, free, mode, words):
    advice = made_up_run(tmp_path, records("json_schema", 100, **constrained) + records("prompt", 100, **free))[
        "recommendation"
    ]
    assert advice["mode"] == mode
    assert words in " ".join([advice["headline"], *advice["reasons"]])


def test_failures_are_listed_where_no_mode_can_be_chosen(tmp_path):
    made_up_run(tmp_path, records("prompt", 3, failed=3, error="$.part is missing"))
    assert "3 shape, such as: $.part is missing" in invoke(tmp_path, "merge", tmp_path).stdout


@pytest.mark.parametrize("fault", ["transport", "timeout", "http_429", "http_5xx"])
def test_a_fault_of_the_server_is_not_held_against_a_schema(tmp_path, fault):
    run = records("prompt", 9, failed=2, failure=fault) + records("prompt", 3, failed=3, failure=fault, schema="huge")
    summary = made_up_run(tmp_path, run + records("prompt", 4, failed=1, failure="schema_rejected", schema="odd"))
    assert [row["schema"] for row in summary["failing_schemas"]] == ["odd"]
    assert summary["recommendation"]["reasons"][-2:] == [
        f"The server or the network failed 5 of its requests: 5 {fault}.",
        "No request for huge got a reply.",
    ]


def test_rates_and_overhead_follow_their_formulas(tmp_path):
    run = records("json_schema", 101, failed=20, latency=125) + records("prompt", 101)
    cell = made_up_run(tmp_path, run)["cells"][0]
    assert cell["seconds"] == 101 * 0.125
    assert cell["valid_per_second"] == pytest.approx(81 / cell["seconds"], abs=1e-3)
    assert cell["output_tokens_per_second"] == pytest.approx(160)
    assert cell["overhead"]["latency_ms"] == {"change": 0.25, "clear": True}


@pytest.mark.parametrize(
    ("fields", "cpu_seconds", "note"),
    [
        ({}, 9.5, "client was saturated"),
        ({"send_delay_ms": 80}, 1, "client was saturated"),
        ({"output_tokens": 0}, 1, "no token counts"),
        ({"prompt_tokens": 100, "cached_tokens": 90}, 1, "prefix cache"),
        ({}, 1, None),
    ],
)
def test_what_would_mislead_is_noted(tmp_path, fields, cpu_seconds, note):
    notes = made_up_run(tmp_path, records("prompt", 10, **fields), cpu_seconds=cpu_seconds)["notes"]
    assert [note in text for text in notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("flag", "value", "status"),
    [("--max-failure-rate", 0.05, 0), ("--max-failure-rate", 0, 1), ("--min-goodput", 9, 0), ("--min-goodput", 10, 1)],
)
def test_a_threshold_sets_the_exit_status(tmp_path, flag, value, status):
    made_up_run(tmp_path, records("prompt", 100, failed=5))
    run = invoke(tmp_path, "merge", tmp_path, flag, value)
    assert (run.status, flag in run.stderr) == (status, bool(status))


@pytest.mark.parametrize(
    ("after", "status", "verdict"),
    [
        ({"failed": 4, "latency": 105}, 0, "no clear difference"),
        ({"failed": 30}, 1, "more failures"),
        ({"latency": 150}, 1, "less goodput, slower"),
        ({"latency": 50}, 0, "more goodput, quicker"),
    ],
)
def test_compare_fails_only_on_a_clear_change_for_the_worse(tmp_path, after, status, verdict):
    made_up_run(tmp_path / "a", records("prompt", 100, failed=2))
    made_up_run(tmp_path / "b", records("prompt", 100, **after))
    run = invoke(tmp_path, "compare", tmp_path / "a", tmp_path / "b" / "summary.json")
    assert run.status == status
    assert verdict in run.stdout


def test_compare_does_not_pass_what_it_could_not_compare(tmp_path):
    made_up_run(tmp_path / "both", records("json_schema", 9) + records("prompt", 9))
    made_up_run(tmp_path / "free", records("prompt", 9))
    made_up_run(tmp_path / "bound", records("json_schema", 9))
    assert "not measured again" in invoke(tmp_path, "compare", tmp_path / "both", tmp_path / "free").stderr
    with pytest.raises(UsageError, match="no cell in common"):
        invoke(tmp_path, "compare", tmp_path / "bound", tmp_path / "free")
