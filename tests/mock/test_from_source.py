"""What code that calls `extract` needs of the mock. Unlike its other tests, these go through the SDK."""

import json
import math
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, HttpUrl

import nimkit
from nimkit.schema import contract_for
from nimkit_mock import Mock
from nimkit_mock.profiles import PROFILES
from nimkit_mock.short_type import read_short_type
from tests.mock.support import choice, constrained, events, post, say


class Line(BaseModel):
    sku: str = Field(pattern=r"^[A-Z]\d+$")
    count: int


class Invoice(BaseModel):
    lines: list[Line]
    customer: str
    total: Decimal
    due_date: date | None = None
    note: str | None = None


LABELLED = "Customer: Ada Lovelace\nSKU: A1\nCount: 2\nSKU: B7\nCount: 5\nTotal: EUR 12.50"
INVOICE = Invoice(lines=[Line(sku="A1", count=2), Line(sku="B7", count=5)], customer="Ada Lovelace", total=12.5)


@pytest.mark.parametrize("settings", [*({"profile": name} for name in PROFILES), {"rules": ["gemma-2"]}], ids=str)
def test_labels_fill_their_fields_and_the_others_are_left_out(settings):
    with Mock(from_source=True, **settings) as mock, nimkit.Client(mock.url) as client:
        result = client.extract(Invoice, LABELLED, confidence=True)
    assert (result.value, result.dropped, result.repairs) == (INVOICE, (), 0)
    assert result.confidence.keys() == result.evidence.keys()


def test_a_text_with_no_labels_gives_pieces_that_fit(nim_mock):
    nim_mock.configure(from_source=True)
    with nimkit.Client(nim_mock.url) as client:
        result = client.extract(Invoice, "(Ada) owes $12.50 by 2025-03-04 for 3 of A1, and C3.")
    expected = Invoice(customer="Ada", total=12.5, due_date="2025-03-04", note="owes", lines=[Line(sku="A1", count=3)])
    assert (result.value, result.dropped) == (expected, ())


def test_a_field_that_the_text_lacks_is_the_only_one_that_the_error_names(nim_mock):
    nim_mock.configure(from_source=True)
    with nimkit.Client(nim_mock.url) as client, pytest.raises(nimkit.OutputError) as error:
        client.extract(Invoice, "Customer: Ada")
    assert (error.value.kind, [problem.path for problem in error.value.problems]) == ("unstated", ["$.total"])


@pytest.mark.parametrize("damage", ["unquoted_keys", "wrong_type", "prose_only"])
def test_a_repair_answers_the_source_and_not_the_complaint(damage):
    with Mock("ignores-all", from_source=True, damage={damage: 1}) as mock, nimkit.Client(mock.url) as client:
        mock.respond(lambda body: mock.configure(damage={}) if len(mock.requests) > 1 else None)
        assert client.extract(Invoice, LABELLED, repairs=2).value == INVOICE
        assert mock.injected


def test_judged_fields_are_made_up_unless_a_label_gives_them(nim_mock):
    class Ticket(BaseModel):
        size: Literal["small", "medium", "large"]
        paid: bool
        summary: Annotated[str, nimkit.Inferred]

    nim_mock.configure(from_source=True)
    with nimkit.Client(nim_mock.url) as client:
        for size, paid in [("small", True), ("large", False)]:
            ticket = client.extract(Ticket, f"Size: {size.upper()}\nPaid: {paid}").value
            assert (ticket.size, ticket.paid, bool(ticket.summary)) == (size, paid, True)


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ({"type": "number"}, "R-12 3.4.5 007 -1,250.50.", -1250.5),
        ({"type": "integer", "minimum": 5}, "2 or 7.5 at 14:30 on 2025-03-04, 9", 9),
        ({"type": "string", "format": "date"}, "31 February 2025 or March 4, 2025", "2025-03-04"),
        ({"type": "string", "format": "email"}, "Write to <ada@example.com>.", "ada@example.com"),
        ({"type": "string"}, "12 東京都", "東京都"),
    ],
)
def test_a_piece_is_whole_and_fits_its_schema(nim_mock, field, text, value):
    nim_mock.configure(from_source=True)
    schema = {"type": "object", "properties": {"a": field, "b": {"type": "integer", "minimum": 10**6}}}
    assert json.loads(say(nim_mock, text, **constrained(schema))) == {"a": value}


def test_log_probabilities_spell_the_text_whole_or_streamed(nim_mock):
    nim_mock.respond(lambda body: "Größe 😀 und mehr")
    assert choice(nim_mock)["logprobs"] is None
    whole = choice(nim_mock, logprobs=True)["logprobs"]["content"]
    assert b"".join(bytes(entry["bytes"]) for entry in whole).decode() == "Größe 😀 und mehr"
    assert len({entry["logprob"] for entry in whole}) > 1
    assert all(math.log(0.6) <= entry["logprob"] <= 0 for entry in whole)
    chunks = [event["choices"][0]["logprobs"] for event in events(post(nim_mock, logprobs=True, stream=True).text)]
    assert [entry for chunk in chunks if chunk for entry in chunk["content"]] == whole


class Tree(BaseModel):
    """A description with */, = and {"type": "string"}."""

    home: HttpUrl
    planted: datetime
    watered: time
    tags: set[Literal["a", "b", "c"]] = Field(min_length=3)
    place: tuple[int, float | None]
    heights: dict[str, int]
    children: list["Tree"] = Field(default=[], max_length=1)


@pytest.mark.parametrize(
    "contract", [Tree, list[HttpUrl], {"type": "integer", "minimum": 1, "maximum": 3, "not": {"enum": [1, 2]}}]
)
def test_the_short_type_supplies_what_the_constraint_leaves_out(nim_mock, contract):
    with nimkit.Client(nim_mock.url, repairs=0) as client:
        for prompt in "abcd":
            result = client.generate(contract, prompt)
    assert "of this type" in result.attempts[0].request["messages"][0]["content"]


def test_a_short_type_read_back_allows_what_its_schema_allows():
    contract = contract_for(Invoice)
    original, read = map(jsonschema.Draft202012Validator, (contract.schema, read_short_type(contract.type_text)))
    good = json.loads(INVOICE.model_dump_json())
    changes = [{}, {"total": "x"}, {"total": 3}, {"note": 1}, {"lines": [{"sku": "a", "count": 1}]}, {"lines": [{}]}]
    verdicts = [original.is_valid(good | change) for change in changes]
    assert [read.is_valid(good | change) for change in changes] == verdicts
    assert set(verdicts) == {True, False}


@pytest.mark.parametrize("text", ["", "a b c", '{"a":', "(string", "[" * 5000])
def test_what_is_no_type_is_not_read_as_one(text):
    assert read_short_type(text) is None
