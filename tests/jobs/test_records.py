import json
from datetime import date
from decimal import Decimal

import pytest

from nimkit import UsageError
from nimkit_jobs.examples import load_examples
from nimkit_jobs.records import read_records
from tests.jobs.support import ECHO, write_parquet


def test_parquet_gives_json_data_and_every_digit(tmp_path):
    row = {"Day": date(2026, 3, 1), "sum": Decimal("1.10"), "n": float("nan"), "old": b"text", "a": [{"b": 1}]}
    write_parquet(tmp_path / "rows", [row])
    assert list(read_records(tmp_path / "rows")) == [
        (1, {"Day": "2026-03-01", "sum": Decimal("1.10"), "n": None, "old": "text", "a": [{"b": 1}]})
    ]


def test_a_csv_keeps_its_names(tmp_path):
    (tmp_path / "rows.csv").write_text('Text;dueDate;\n"a;b";x\n\nc\n')
    assert list(read_records(tmp_path / "rows.csv")) == [
        (2, {"Text": "a;b", "dueDate": "x"}),
        (4, {"Text": "c", "dueDate": ""}),
    ]


def test_a_broken_parquet_file_is_named(tmp_path):
    pytest.importorskip("pyarrow")
    (tmp_path / "rows.parquet").write_text("{}")
    with pytest.raises(UsageError, match=r"rows\.parquet as Parquet"):
        list(read_records(tmp_path / "rows.parquet"))


def test_examples_are_the_same_in_every_format(tmp_path):
    row = {"text": "Hi", "expected": {"said": "Hi"}}
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    (tmp_path / "a.csv").write_text('Prompt,Expected\nHi,"{""said"": ""Hi""}"\n')
    write_parquet(tmp_path / "a.parquet", [row])
    for name in ("a.jsonl", "a.csv", "a.parquet"):
        assert load_examples(tmp_path / name, ECHO) == [("Hi", {"said": "Hi"})]


@pytest.mark.parametrize(("text", "message"), [("", "no examples"), ('{"text": "Hi"}', "line 1, is no example")])
def test_a_file_that_holds_no_examples_is_refused(tmp_path, text, message):
    (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_examples(tmp_path / "a.jsonl")
