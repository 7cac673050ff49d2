"""Output files that release 0.1.0 wrote, each with the flags in `commands.json`."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nimkit_cli.app import app
from tests.jobs.support import lines, read_csv, read_parquet
from tests.support import ROOT

SAMPLES = ROOT / "tests/samples/batches-0.1.0"
COMMANDS = json.loads((SAMPLES / "commands.json").read_text())


@pytest.fixture
def rerun(nim_mock, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def rerun(name):
        arguments = ["generate", "--url", nim_mock.url, *COMMANDS[name], "--out", f"{name}.out.jsonl"]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
        return lines(Path(f"{name}.out.jsonl"))

    return rerun


@pytest.mark.parametrize("name", COMMANDS)
def test_a_finished_batch_is_not_asked_again(rerun, nim_mock, name):
    before = lines(SAMPLES / f"{name}.out.jsonl")
    after = rerun(name)
    assert [(line["version"], line["id"], line["value"]["Said"]) for line in after] == [
        (2, line["id"], line["value"]["Said"]) for line in before
    ]
    assert rerun(name) == after
    assert nim_mock.requests == []
    assert not Path(f"{name}.out.jsonl.superseded").exists()


def test_old_replies_are_built_once_and_keep_their_digits(rerun):
    for _ in range(2):
        assert {line["value"]["card"] for line in rerun("type")} == {"****4242"}
        assert Path("type.out.jsonl").read_text().count("19.990000000000000000001") == 3


def test_an_old_reply_that_a_validator_now_refuses_is_asked_again(rerun, nim_mock):
    rule = "\n    def model_post_init(self, context):\n        assert 'nuts' not in self.said\n"
    Path("models.py").write_text(Path("models.py").read_text() + rule)
    nim_mock.script({"Said": "new", "card": "1234", "sum": 1})
    assert [line["value"]["Said"] for line in rerun("type")] == ["new", "14  bolts", "14  bolts"]
    assert [line["id"] for line in lines(Path("type.out.jsonl.superseded"))] == ["A"]


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("name", COMMANDS)
def test_lines_under_the_name_of_a_table_become_that_table(rerun, nim_mock, name, out):
    read = read_csv if out == "out.csv" else lambda path: read_parquet(path).to_pylist()
    if out == "out.parquet":
        pytest.importorskip("pyarrow")
    before = lines(Path(f"{name}.out.jsonl").rename(out))
    arguments = ["generate", "--url", nim_mock.url, *COMMANDS[name], "--out", out]
    for _ in range(2):
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
        assert [row["Said"] for row in read(Path(out))] == [line["value"]["Said"] for line in before]
    assert nim_mock.requests == []
