"""The callables, on the libraries that they serve."""

import os
import pickle
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field

from nimkit import AccessDenied, UsageError
from nimkit_jobs import ExtractColumns, GenerateColumns
from nimkit_mock import Fault
from tests.jobs.support import ECHO, echo
from tests.support import ROOT

pa = pytest.importorskip("pyarrow")


class Bill(BaseModel):
    id: int | None = None
    total: Decimal = Field(max_digits=10, decimal_places=2)
    days: list[date] = []
    buyer: str | None = None


INPUT = {"id": [7, 8], "text": ["Bill 41 of 2026-03-01: 12.50", None]}
REPLY = {"id": 41, "total": "12.50", "days": ["2026-03-01"], "buyer": "Nobody"}
NAMES = ["input_id", "text", "id", "total", "days", "buyer", "error", "error_kind", "dropped"]
VALUES = [41, Decimal("12.50"), [date(2026, 3, 1)], None, None, None, ["$.buyer"]]


@pytest.fixture
def extract(nim_mock):
    nim_mock.respond(lambda body: REPLY)
    return ExtractColumns(Bill, base_url=nim_mock.url, mode="prompt")


def check(table):
    good, empty = table.to_pylist()
    assert good == dict(zip(NAMES, [7, INPUT["text"][0], *VALUES], strict=True))
    assert (empty["input_id"], empty["id"], empty["error_kind"]) == (8, None, "prompt_error")
    assert (table.schema.field("id").type, table.schema.field("total").type) == (pa.int64(), pa.decimal128(10, 2))


@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
def test_arrow_comes_back_as_it_went_with_one_schema_for_any_batch(extract, make):
    data = make(INPUT)
    assert type(extract(data)) is type(data)
    whole, none = extract(iter([data, data.slice(0, 0)]))
    check(whole)
    assert whole.schema == none.schema == extract.arrow_schema(data.schema)


def test_it_can_be_pickled_after_it_has_opened_its_client(extract):
    extract(INPUT)
    check(pickle.loads(pickle.dumps(extract))(INPUT))


def test_pandas_keeps_its_index(extract):
    pandas = pytest.importorskip("pandas")
    frame = extract(pandas.DataFrame(INPUT, index=["a", "a"]))
    assert list(frame.index) == ["a", "a"]
    check(pa.Table.from_pandas(frame, preserve_index=False))


def test_polars(extract):
    check(extract(pytest.importorskip("polars").DataFrame(INPUT)).to_arrow())


def test_generate_and_its_errors(nim_mock):
    nim_mock.respond(echo)
    generate = GenerateColumns(ECHO, base_url=nim_mock.url, mode="prompt", repairs=0)
    found = generate({"prompt": ["a", "bad"]}).to_pydict()
    assert (found["said"], found["error_kind"]) == (["a", None], [None, "shape"])
    with pytest.raises(UsageError, match="no column 'prompt'"):
        generate({"text": ["a"]})
    nim_mock.respond(lambda body: Fault("401"))
    with pytest.raises(AccessDenied):
        generate({"prompt": ["a"]})


def test_a_value_that_does_not_fit_fails_its_row_and_is_never_rounded(nim_mock):
    digits = "0.1234567890123456789"
    nim_mock.respond(lambda body: f'"{digits}"')
    options = {"base_url": nim_mock.url, "mode": "prompt"}
    (row,) = GenerateColumns(Decimal, **options)({"prompt": ["a"]}).to_pylist()
    assert (row["value"], row["error_kind"]) == (None, "misfit") and "as_text" in row["error"]
    assert GenerateColumns(Decimal, as_text=["value"], **options)({"prompt": ["a"]})["value"].to_pylist() == [digits]


def test_dropped_values_are_there_only_on_request(nim_mock, extract):
    assert "Nobody" not in str(extract(INPUT).to_pylist())
    with_values = ExtractColumns(Bill, base_url=nim_mock.url, mode="prompt", dropped_values=True, confidence=True)
    row = with_values(INPUT).to_pylist()[0]
    assert row["dropped_values"] == '["Nobody"]' and 0 < dict(row["confidence"])["$.total"] <= 1


@pytest.mark.parametrize("option", [{"temprature": 0}, {"unstated": "guess"}, {"as_text": ["sum"]}])
def test_a_bad_option_is_refused_before_any_worker_starts(option):
    with pytest.raises(UsageError, match=next(iter(option))):
        ExtractColumns(Bill, **option)


def test_the_names_can_be_imported_without_pyarrow():
    code = "import sys; sys.modules['pyarrow'] = None; from nimkit_jobs import ExtractColumns; ExtractColumns(int)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.external
@pytest.mark.timeout(600)
def test_ray_with_two_workers(nim_mock, tmp_path):
    pytest.importorskip("ray")
    nim_mock.respond(lambda body: REPLY)
    environment = {**os.environ, "NIM_BASE_URL": nim_mock.url, "RAY_USAGE_STATS_ENABLED": "0"}
    subprocess.run([sys.executable, "-m", "tests.jobs.on_ray", tmp_path], cwd=ROOT, env=environment, check=True)
    table = pytest.importorskip("pyarrow.parquet").read_table(tmp_path / "out").sort_by("input_id")
    assert table["input_id"].to_pylist() == list(range(40))
    assert table.select(NAMES[2:]).to_pylist() == [dict(zip(NAMES[2:], VALUES, strict=True))] * 40
    assert len({path.name for path in (tmp_path / "workers").iterdir()}) == 2
