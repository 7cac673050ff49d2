"""Tables that a job writes, as pyarrow and Python's `csv` read them."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from pydantic import AliasChoices, AwareDatetime, BaseModel, Field, NaiveDatetime, PlainSerializer, create_model

from nimkit import UsageError
from nimkit.schema import contract_for
from nimkit_jobs.batch.output import Output
from nimkit_jobs.tables.contract import type_of
from nimkit_jobs.tables.types import Text
from tests.jobs.support import answers_in, asked, echo, read_csv, read_parquet, run
from tests.support import rows

pa = pytest.importorskip("pyarrow")


class Line(BaseModel):
    price: Decimal = Field(max_digits=10, decimal_places=2)
    due: date | None = None


class Node(BaseModel):
    name: str
    children: list["Node"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    age: int
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    age: float


@pytest.fixture
def table(nim_mock, tmp_path):
    def table(schema, *replies, name="out.parquet"):
        nim_mock.respond(lambda body: replies[int(echo(body)["said"])])
        (tmp_path / "in.txt").write_text("\n".join(map(str, range(len(replies)))))
        tally = run(nim_mock.url, tmp_path / "in.txt", tmp_path / name, schema, concurrency=16)
        assert tally.first_error is None
        return read_csv(tmp_path / name) if name.endswith(".csv") else read_parquet(tmp_path / name)

    return table


LINE = pa.struct({"price": pa.decimal128(10, 2), "due": pa.date32()})
NOON = datetime(2026, 3, 1, 12)
LONG = "19.990000000000000000001"
MASKED_DATE = Annotated[date, PlainSerializer(lambda day: f"{day.year}-**")]


@pytest.mark.parametrize(
    ("annotation", "written", "arrow_type", "values"),
    [
        (int | None, ["9007199254740993", "null"], pa.int64(), [9007199254740993, None]),
        (bool, ["false"], pa.bool_(), [False]),
        (int | float, ["1", "1.5"], pa.float64(), [1, 1.5]),
        (int | str, ["1", '"a"'], pa.string(), ["1", "a"]),
        (Literal[1, 2], ["2"], pa.int64(), [2]),
        (Decimal, ["0.10", '"-1e3"', "0"], pa.decimal128(38, 18), [Decimal("0.1"), -1000, 0]),
        (Annotated[Decimal, Field(decimal_places=2)] | None, ["1.5"], pa.decimal128(38, 2), [Decimal("1.5")]),
        (AwareDatetime, ['"2026-03-01T13:00:00+01:00"'], pa.timestamp("us", "UTC"), [NOON.replace(tzinfo=UTC)]),
        (NaiveDatetime, ['"2026-03-01T12:00:00"'], pa.timestamp("us"), [NOON]),
        (datetime, ['"2026-03-01T12:00:00"'], pa.timestamp("us"), [NOON]),
        (
            list[Line],
            ['[{"price": 1.5, "due": "2026-03-01"}]', "[]"],
            pa.list_(LINE),
            [[{"price": Decimal("1.5"), "due": NOON.date()}], []],
        ),
        (Line | None, ["null"], LINE, [None]),
        (dict[str, int], ['{"a": 1}'], pa.map_(pa.string(), pa.int64()), [[("a", 1)]]),
        (tuple[int, int], ["[1, 2]"], pa.list_(pa.int64()), [[1, 2]]),
        (tuple[int, str], ['[1, "a"]'], pa.string(), ['[1,"a"]']),
        (Any, ['"1"', "1"], pa.string(), ['"1"', "1"]),
        # A column widens before a value is changed.
        (Decimal, ["1", LONG], pa.decimal128(38, 21), [1, Decimal(LONG)]),
        (Decimal, ['"1234567890123456789"', LONG], pa.string(), ["1234567890123456789", LONG]),
        (int, ["1", str(2**64)], pa.string(), ["1", str(2**64)]),
        (list[int], [f"[1, {2**64}]"], pa.list_(pa.string()), [["1", str(2**64)]]),
        (MASKED_DATE, ['"2026-03-01"'], pa.string(), ["2026-**"]),
        (
            datetime,
            ['"2026-03-01T12:00:00Z"', '"2026-03-01T12:00:00"'],
            pa.string(),
            ["2026-03-01T12:00:00Z", "2026-03-01T12:00:00"],
        ),
    ],
)
def test_a_column_has_the_type_of_its_field(table, annotation, written, arrow_type, values):
    found = table(create_model("Row", x=(annotation, ...)), *(f'{{"x": {text}}}' for text in written))
    assert (found["x"].type, found["x"].to_pylist()) == (arrow_type, values)


def test_a_late_value_that_does_not_fit_widens_its_column_too(table, monkeypatch):
    monkeypatch.setattr("nimkit_jobs.batch.table_file._ROWS_AT_ONCE", 2)
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    replies = [{"n": 1}] * 4 + [{"n": 2**64, "unnamed": [1]}]
    assert table(schema, *replies).select(["n", "other_fields"]).to_pylist()[3:] == [
        {"n": "1", "other_fields": None},
        {"n": str(2**64), "other_fields": '{"unnamed":[1]}'},
    ]
    assert [row["other_fields"] for row in table(schema, *replies, name="out.csv")][3:] == ["", '{"unnamed":[1]}']


def test_a_union_has_the_columns_of_all_its_members(table):
    found = table(Cat | Dog | None, {"kind": "cat", "age": 2, "lives": 9}, {"kind": "dog", "age": 0.5}, "null")
    assert found.to_pydict() == {
        "id": [1, 2, 3],
        "kind": ["cat", "dog", None],
        "age": [2, 0.5, None],
        "lives": [9, None, None],
        "error": [None] * 3,
        "error_kind": [None] * 3,
    }


def test_a_type_within_itself_is_json(table):
    child = {"name": "b", "children": [{"name": "c", "children": []}]}
    (row,) = table(Node, {"name": "a", "children": [child]}).to_pylist()
    assert (row["name"], list(map(json.loads, row["children"]))) == ("a", [child])


def test_a_value_that_is_no_object_has_one_column(table):
    assert table(list[date], '["2026-03-01"]')["value"].to_pylist() == [[NOON.date()]]


def test_every_alias_of_a_field_goes_to_one_column(table):
    schema = create_model("Row", x=(int, Field(validation_alias=AliasChoices("Total", "sum"))))
    found = table(schema, {"Total": 1}, {"sum": 2})
    assert (found.column_names, found["Total"].to_pylist()) == (["id", "Total", "error", "error_kind"], [1, 2])


def test_a_field_keeps_its_name_and_other_columns_give_way(table):
    reply = {"ID": "a", "input_id": "b", "error": "c"}
    (row,) = table(create_model("Row", **dict.fromkeys(reply, str)), reply).to_pylist()
    assert row == {"input_input_id": 1, **reply, "nimkit_error": None, "error_kind": None}


def test_no_text_in_a_csv_is_a_formula_and_numbers_stay_numbers(table):
    formulas = ["=1+1", "+49 30", "-1+2", "@A1", "\t=1", " =1", "\r=1", "＝1"]
    harmless = ['a,"b"\nc', "-5.00", "Zoë", "a=b"]
    schema = {"type": "object", "properties": {"=s": {"type": "string"}, "n": {"type": "number"}}}
    replies = [f'{{"=s": {json.dumps(text)}, "n": -{LONG}}}' for text in formulas + harmless]
    found = table(schema, *replies, name="out.csv")
    assert [row["'=s"] for row in found] == [f"'{text}" for text in formulas] + harmless
    assert {row["n"] for row in found} == {f"-{LONG}"}


def test_a_decimal_in_a_csv_is_a_number_with_every_digit(table, tmp_path):
    table(create_model("Row", sum=Decimal, code=str, note=str), '{"sum": -1.10, "code": "7", "note": ""}', name="a.csv")
    assert (tmp_path / "a.csv").read_bytes() == b'\xef\xbb\xbfid,sum,code,note,error,error_kind\r\n1,-1.10,"7","",,\r\n'


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_table_is_written_again_from_its_journal(nim_mock, tmp_path, name):
    nim_mock.respond(echo)
    source, out = tmp_path / "in.txt", tmp_path / name
    source.write_text("a\nbad")
    out.touch(0o600)
    run(nim_mock.url, source, out)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("out.*")} == {0o600}
    out.unlink()
    asked(nim_mock)
    run(nim_mock.url, source, out)
    assert (asked(nim_mock), answers_in(out)) == (["bad"], [(1, "a"), (2, "shape")])
    with Output.locked(tmp_path / f"{name}.journal"), pytest.raises(UsageError, match="another run"):
        run(nim_mock.url, source, out)


@pytest.mark.parametrize("content", ["id,total\n1,2\n", '{"id": 1}\n'])
def test_somebody_elses_table_is_left_alone_however_often_it_is_named(nim_mock, tmp_path, content):
    (tmp_path / "in.txt").write_text("a")
    (tmp_path / "out.csv").write_text(content)
    for _ in range(2):
        with pytest.raises(UsageError, match="left as it is"):
            run(nim_mock.url, tmp_path / "in.txt", tmp_path / "out.csv")
    assert ((tmp_path / "out.csv").read_text(), nim_mock.requests) == (content, [])


def test_other_peoples_schemas_all_have_an_arrow_type():
    typed = 0
    for row in rows("schemas.jsonl")[::10]:
        try:
            contract = contract_for(row["schema"])
        except UsageError:
            continue
        assert isinstance(type_of(contract, any_time=Text()).arrow(pa), pa.DataType)
        typed += 1
    assert typed > 20
