import json
import statistics

import pytest
from typer.testing import CliRunner

from nimkit import UsageError
from nimkit.observe import read_trace
from nimkit_cli.app import app
from nimkit_jobs.trace_summary import summarize
from tests.support import ROOT

SAMPLE = ROOT / "tests/samples/trace-v1.jsonl"


def trace(*arguments):
    return CliRunner().invoke(app, ["trace", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_stored_sample_is_summed_up():
    figures = json.loads(trace(SAMPLE, "--json"))
    counts = [figures[name] for name in ("calls", "judged", "usable", "first_try", "repaired", "fallbacks")]
    assert counts == [6, 5, 3, 2, 1, 1]
    assert figures["failed"] == {"shape": 1, "truncated": 1, "request_rejected": 1}
    assert figures["paths"] == {"Order $.items[*].qty": 2, "Order $.notes.*": 1}
    assert figures["tools"] == {"find_item": 1}
    assert {sign: signal["replies"] for sign, signal in figures["signals"].items()} == {
        "fenced": 1,
        "scanned": 0,
        "truncated": 1,
    }


def test_the_json_keeps_its_keys():
    counts = "calls judged usable first_try repaired fallbacks cancelled"
    assert (
        " ".join(json.loads(trace(SAMPLE, "--json")))
        == f"{counts} failed modes downgrades tools paths tokens seconds signals"
    )


def test_percentiles_agree_with_the_standard_library():
    cuts = statistics.quantiles([record["seconds"] for record in read_trace(SAMPLE)], n=100, method="inclusive")
    assert summarize(read_trace(SAMPLE)).seconds == pytest.approx({"p50": cuts[49], "p95": cuts[94], "p99": cuts[98]})


def test_the_report_gives_the_share_the_paths_and_what_a_rise_means():
    report = trace(SAMPLE)
    assert "3 of 5 judged (60.0%)" in report
    assert report.index("$.items[*].qty") < report.index("$.notes.*")
    assert "nimkit probe" in report


@pytest.mark.parametrize(("earlier", "later", "rising"), [(1, 20, True), (10, 12, False), (20, 1, False)])
def test_only_a_rise_beyond_chance_is_marked(earlier, later, rising):
    direct, fenced, *_ = read_trace(SAMPLE)
    fenced["attempts"] = fenced["attempts"][-1:]
    records = [fenced] * earlier + [direct] * (200 - earlier - later) + [fenced] * later
    signal = summarize(records).signals["fenced"]
    assert (signal.earlier, signal.later, signal.rising) == (earlier / 100, later / 100, rising)


def test_an_empty_trace_has_no_share(tmp_path):
    (tmp_path / "empty").touch()
    assert "no calls" in trace(tmp_path / "empty")


def test_an_altered_record_is_named():
    with pytest.raises(UsageError, match="record 1"):
        summarize([{"version": 1, "attempts": []}])
