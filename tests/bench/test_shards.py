import json

import pytest

from nimkit import UsageError
from nimkit_bench import shards
from tests.bench.made_up import made_up_run, records
from tests.bench.support import ONE_CELL, bench, invoke, one_cell


def test_processes_share_the_load_and_never_mix_cells(nim_mock, tmp_path):
    nim_mock.configure(ttft_ms=10)
    flags = (
        "--workloads flat --modes json_schema,prompt --concurrency 1,3 --request-rate 80 --requests 13 --processes 2"
    )
    run = bench(nim_mock, tmp_path, flags)
    assert run.status == 0
    assert [cell["valid"] for cell in run.summary["cells"]] == [13] * 6
    assert len({(r["mode"], r["index"]) for r in run.records}) == 78
    assert all((tmp_path / f"records-{shard}.jsonl").stat().st_size for shard in (0, 1))
    for one in run.records:
        beside = [r for r in run.records if r["start"] <= one["start"] < r["start"] + r["latency_ms"] / 1000 - 1e-3]
        if one["concurrency"]:
            assert {(r["mode"], r["concurrency"]) for r in beside} == {(one["mode"], one["concurrency"])}
            assert len(beside) <= one["concurrency"]


def test_percentiles_come_from_the_records_and_not_from_the_shards(tmp_path):
    cell = made_up_run(tmp_path, records("prompt", 90, latency=10), records("prompt", 10, latency=1000))["cells"][0]
    assert cell["latency_ms"]["p50"] == pytest.approx(10, rel=0.02)
    assert cell["latency_ms"]["p95"] == pytest.approx(1000, rel=0.02)


def test_a_shard_goes_on_alone_and_the_lost_one_is_reported(nim_mock, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "PATIENCE_SECONDS", 0.05)
    assert bench(nim_mock, tmp_path, f"{one_cell(concurrency=2)} --requests 10 --shards 2 --shard 0").status == 0
    merged = invoke(tmp_path, "merge", tmp_path)
    assert (merged.status, merged.summary["complete"], merged.cell["requests"], merged.cell["planned"]) == (
        1,
        False,
        5,
        10,
    )
    assert "Shard 1 of 2 is lost" in merged.stderr
    assert "Shard 1 of 2 is lost" in (tmp_path / "report.html").read_text()

    bench(nim_mock, tmp_path, f"{one_cell(concurrency=2)} --requests 10 --shards 2 --shard 1")
    assert "Shard 1 of 2 fell out of step" in invoke(tmp_path, "merge", tmp_path).stderr
    with pytest.raises(UsageError, match="earlier run of shard 1"):
        bench(nim_mock, tmp_path, f"{ONE_CELL} --shards 2 --shard 1")


def edit(path, change):
    state = json.loads(path.read_text())
    change(state)
    path.write_text(json.dumps(state))


def test_a_killed_shard_is_reported_and_its_whole_records_count(tmp_path):
    made_up_run(tmp_path, records("prompt", 4), records("prompt", 4))
    edit(tmp_path / "shard-1.json", lambda state: state.update(status="running"))
    (tmp_path / "records-1.jsonl").write_bytes((tmp_path / "records-1.jsonl").read_bytes()[:-30])
    merged = invoke(tmp_path, "merge", tmp_path)
    assert (merged.status, merged.cell["requests"]) == (1, 7)
    assert "Shard 1 of 2 is lost: it was killed" in merged.stderr


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_records_that_an_editor_saved_again_merge_the_same(tmp_path, newline):
    before, path = made_up_run(tmp_path, records("prompt", 4, schema="Größe")), tmp_path / "records-0.jsonl"
    path.write_text(path.read_text("utf-8"), encoding="utf-8-sig", newline=newline)
    assert invoke(tmp_path, "merge", tmp_path).summary == json.loads(json.dumps(before))


def test_records_of_another_run_are_not_merged(tmp_path):
    made_up_run(tmp_path, records("prompt", 2))
    (tmp_path / "records-0.jsonl").write_bytes(records("json_schema", 1)[0].line())
    with pytest.raises(UsageError, match=r"not as one run.*json_schema"):
        invoke(tmp_path, "merge", tmp_path)


def test_records_that_were_copied_in_part_are_reported(tmp_path):
    made_up_run(tmp_path, records("prompt", 4), records("prompt", 4))
    (tmp_path / "records-1.jsonl").write_bytes((tmp_path / "records-1.jsonl").read_bytes()[:-30])
    assert "7 records of the 8" in invoke(tmp_path, "merge", tmp_path).stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda state: state["plan"]["target"].update(model="other"), "not of one run: their target differ"),
        (lambda state: state.update(version=99), "not written by this release"),
    ],
)
def test_shards_of_another_run_are_not_merged(tmp_path, change, cause):
    made_up_run(tmp_path, records("prompt", 2), records("prompt", 2))
    edit(tmp_path / "shard-1.json", change)
    with pytest.raises(UsageError, match=cause):
        invoke(tmp_path, "merge", tmp_path)
