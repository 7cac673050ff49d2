import json
import os
import re
import shutil
import subprocess
import sys
from typing import Literal

import pytest

from nimkit import AccessDenied, ModelNotFound, ServerError, UsageError
from nimkit_jobs.batch.output import Output
from nimkit_jobs.batch.table_file import journal_of
from nimkit_mock import Fault
from tests.jobs.support import ECHO, answers, answers_in, asked, echo, lines, run
from tests.support import ROOT

KILL_EVERY = os.environ.get("NIMKIT_TEST_KILL_EVERY")  # lines of code
STRIDES = {"out.jsonl": "13", "out.csv": "31", "out.parquet": "37"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def aside(tmp_path):
    return tmp_path / "out.jsonl.superseded"


@pytest.fixture
def job(nim_mock, tmp_path, out):
    nim_mock.respond(echo)

    def job(*prompts, **options):
        (tmp_path / "in.txt").write_text("\n".join(prompts), encoding="utf-8")
        return run(nim_mock.url, tmp_path / "in.txt", out, **options)

    return job


def test_lines_are_written_as_they_come_and_end_in_input_order(job, out, nim_mock):
    nim_mock.respond(lambda body: Fault("stall", seconds=0.3, reply=echo(body)) if "slow" in str(body) else echo(body))
    seen = []
    tally = job("slow", "bad", "quick", advanced=lambda tally: seen.append(answers(out)))
    assert sorted(seen[2]) == [(2, "shape"), (3, "quick")]
    assert answers(out) == [(1, "slow"), (2, "shape"), (3, "quick")]
    assert (tally.valid, tally.failed) == (2, {"shape": 1})
    assert list(lines(out)[0]) == ["version", "id", "hash", "value"]
    assert "$.said" in lines(out)[1]["error"]["message"]


def test_a_rerun_asks_only_for_failures_and_changes(job, out, aside, nim_mock):
    job("a", "bad", "c")
    asked(nim_mock)
    nim_mock.respond(lambda body: {"said": "new"})
    assert job("a", "bad", "changed").kept == 1
    assert asked(nim_mock) == ["bad", "changed"]
    assert answers(out) == [(1, "a"), (2, "new"), (3, "new")]
    assert answers(aside) == [(3, "c")]


@pytest.mark.parametrize("change", ["schema", "system", "model"])
def test_the_hash_covers_schema_system_text_and_the_model_that_was_found(job, out, nim_mock, change):
    job("a")
    before = lines(out)
    if change == "model":
        nim_mock.configure(model="another/model")
    options = {"schema": {"schema": {**ECHO, "minProperties": 1}}, "system": {"system": "Be brief."}}
    assert job("a", **options.get(change, {})).kept == 0
    assert [line["hash"] == before[0]["hash"] for line in lines(out)] == [False]


def test_rows_that_moved_keep_their_answers_and_repeats_keep_their_own(job, out, aside, nim_mock):
    nim_mock.script('{"said": "first", "n": 0.12345678901234567890123}', {"said": "second"})
    job("same", "same", concurrency=1)
    asked(nim_mock)
    job("new", "other", "same", "same", "same")
    assert asked(nim_mock) == ["new", "other", "same"]
    assert answers(out) == [(1, "new"), (2, "other"), (3, "first"), (4, "second"), (5, "same")]
    assert "0.12345678901234567890123" in out.read_text()
    assert not aside.exists()


def test_values_that_were_set_aside_count_again_when_put_back(job, out, aside, nim_mock):
    job("a", "b")
    out.chmod(0o600)
    job("a")
    assert {path.stat().st_mode & 0o777 for path in (out, aside)} == {0o600}
    out.write_bytes(out.read_bytes() + aside.read_bytes())
    assert job("a", "b").kept == 2


def test_a_file_cut_anywhere_is_completed(job, out, nim_mock):
    job("é", "b")
    whole = out.read_bytes()
    first = whole.index(b"\n")
    for size in {*range(0, len(whole), 9), first, first + 1, whole.index("é".encode()) + 1, len(whole) - 1}:
        out.write_bytes(whole[:size])
        assert job("é", "b").kept == (size >= first) + (size >= len(whole) - 1)
        assert out.read_bytes() == whole


@pytest.mark.parametrize("name", STRIDES)
def test_a_run_killed_at_any_point_loses_nothing_and_ends_with_each_row_once(job, tmp_path, nim_mock, name):
    if name == "out.parquet":
        pytest.importorskip("pyarrow")
    job("kept", "bad", "dropped", "moved")
    prompts = ["kept", "mended", "moved", "new", "bad again"]
    (tmp_path / "in.txt").write_text("\n".join(prompts))
    killer = [sys.executable, "-m", "tests.jobs.killer", nim_mock.url, tmp_path, name, KILL_EVERY or STRIDES[name]]
    subprocess.run(killer, cwd=ROOT, check=True)
    folders = list(tmp_path.glob("killed-*"))
    assert len(folders) > 15
    for folder in folders:
        out, journal = folder / name, journal_of(folder / name)
        with_lines = [path for path in (out, journal) if path.exists() and path.read_bytes().startswith(b"{")]
        paid = {said for path in with_lines for _, said in answers(path)}
        assert paid >= {"kept", "moved"}
        asked(nim_mock)
        run(nim_mock.url, tmp_path / "in.txt", out)
        assert asked(nim_mock) == sorted(set(prompts) - paid)
        assert answers(journal) == answers_in(out) == list(enumerate([*prompts[:4], "shape"], 1))
        aside = folder / f"{name}.superseded"
        copied_twice = set() if out == journal else {(1, "kept"), (4, "moved")}  # by a run killed as it moved them
        assert set(answers(aside)) - copied_twice == {(3, "dropped")}
        assert set(folder.iterdir()) == {out, journal, aside}


def test_a_run_that_ends_early_leaves_every_earlier_value(job, out, nim_mock):
    job("a", "b")
    before = out.read_bytes()
    nim_mock.respond(lambda body: Fault("401"))
    with pytest.raises(AccessDenied):
        job("x", "y")
    assert out.read_bytes() == before


def test_answers_of_a_model_that_took_over_are_not_filed_under_the_old_one(job, out, nim_mock):
    with pytest.raises(ModelNotFound, match="stopped serving"):
        job("a", "b", advanced=lambda tally: nim_mock.configure(model="another/model"))
    assert answers(out) == []


@pytest.mark.parametrize("content", ["notes", "notes\n", '{"id": 1, "value": 2}\n', '{"prompt": "a"', "[1]\n", "\0\1"])
def test_somebody_elses_file_is_left_alone(job, out, nim_mock, content):
    out.write_text(content)
    with pytest.raises(UsageError, match="line 1, was not written by"):
        job("a")
    assert (out.read_text(), nim_mock.requests) == (content, [])


@pytest.mark.parametrize("joint", [b"\r", b""])
def test_lines_that_were_run_together_are_not_taken_for_a_cut_one(job, out, joint):
    job("a", "b")
    out.write_bytes(damaged := out.read_bytes().replace(b"\n", joint))
    with pytest.raises(UsageError, match="run together"):
        job("a", "b")
    assert out.read_bytes() == damaged


def test_a_later_format_is_left_alone(job, out):
    out.write_text(json.dumps({"version": 3, "id": 1, "hash": "", "value": 1}))
    with pytest.raises(UsageError, match="version 3"):
        job("a")


def test_a_second_run_on_one_file_is_refused(job, out, nim_mock):
    with Output.locked(out), pytest.raises(UsageError, match="another run"):
        job("a")
    assert nim_mock.requests == []


def test_a_link_is_written_through(job, out, tmp_path):
    out.symlink_to(tmp_path / "target.jsonl")
    job("a")
    assert out.is_symlink()
    assert answers(tmp_path / "target.jsonl") == [(1, "a")]


@pytest.mark.parametrize(
    ("last", "message"), [('{"prompt": ', "line 3, is not valid JSON"), ('{"id": "1", "prompt": "c"}', "lines 1 and 3")]
)
def test_a_bad_last_row_is_found_before_anything_is_sent(nim_mock, tmp_path, out, last, message):
    (tmp_path / "in.jsonl").write_text(f'"a"\n"b"\n{last}\n')
    with pytest.raises(UsageError, match=message):
        run(nim_mock.url, tmp_path / "in.jsonl", out)
    assert nim_mock.requests == []
    assert not out.exists()


def test_an_empty_input_does_not_empty_the_output(job, out):
    job("a")
    with pytest.raises(UsageError, match="holds no prompts"):
        job()
    assert answers(out) == [(1, "a")]


def test_a_row_with_no_text_fails_alone(nim_mock, tmp_path, out):
    nim_mock.respond(echo)
    (tmp_path / "in.csv").write_text("id,prompt\nx,\ny,b\n")
    run(nim_mock.url, tmp_path / "in.csv", out, system="Be brief.")
    assert answers(out) == [("x", "prompt_error"), ("y", "b")]


def test_the_stored_sample_is_resumed(job, out, nim_mock):
    shutil.copy(ROOT / "tests/samples/batch-v1.jsonl", out)
    assert job("Zoë wants 3 nuts.", "bad").kept == 1
    assert asked(nim_mock) == ["bad"]


@pytest.mark.parametrize(
    "option",
    [
        {"mode": "json_object"},
        {"lenient": True},
        {"max_tokens": 99},
        {"temperature": 0},
        {"top_p": 0.5},
        {"seed": 1},
        {"extra_body": {"top_k": 2}},
    ],
)
def test_an_option_that_changes_answers_asks_again(job, option):
    job("a")
    assert [job("a", **option).kept for _ in range(2)] == [0, 1]


@pytest.mark.parametrize("option", [{"retries": 5}, {"deadline": 99}, {"repairs": 5}, {"concurrency": 1}])
def test_more_patience_keeps_the_answers(job, option):
    job("a")
    assert job("a", **option).kept == 1


def test_a_value_that_took_more_repairs_than_are_now_allowed_is_asked_again(job, nim_mock):
    nim_mock.script({"said": "a"}, {"wrong": 1}, {"said": "b"})
    assert job("a", "b", repairs=1, concurrency=1).repaired == 1
    assert [job("a", "b", repairs=repairs).kept for repairs in (2, 1, 0)] == [2, 2, 1]


def test_rows_that_always_fail_block_no_others(job, out, nim_mock):
    nim_mock.respond(lambda body: Fault("500") if "corrupt" in echo(body)["said"] else echo(body))
    corrupt = [f"corrupt {number}" for number in range(50)]
    assert job(*corrupt, "a").valid == 1
    tally = job(*corrupt, "a", "b")
    assert (tally.valid, tally.kept, tally.failed.total()) == (1, 1, 50)


def test_a_row_that_ended_a_run_is_asked_last(job, out, nim_mock, monkeypatch):
    monkeypatch.setattr("nimkit.engine.batch._FAILURES_BEFORE_A_TEST", 1)
    crashed = []

    def respond(body):
        if crashed or "deadly" in str(body):
            crashed.append(body)
            return Fault("500")
        return echo(body)

    nim_mock.respond(respond)
    for _ in range(2):
        crashed.clear()
        with pytest.raises(ServerError):
            job("deadly", "a", "b", concurrency=1)
    assert set(answers(out)) == {(1, "server_error"), (2, "a"), (3, "b")}


@pytest.mark.parametrize("schema", [re.compile("a+"), str, Literal["a", "b"]])
def test_a_contract_that_is_no_model_is_resumed_too(job, out, nim_mock, schema):
    nim_mock.respond(lambda body: '"a"')
    assert [job("a", schema=schema).kept for _ in range(2)] == [0, 1]
    assert lines(out)[0]["value"] == "a"
