"""Long texts in other layouts than prose: each record comes back exactly once."""

import asyncio
import json
import random
import re
import time
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

import nimkit
from tests.clients import Fake, completion

FILLER = "Nothing else of note took place.\n"


def read_in_parts(contract, text, reader, size, *answers, **options):
    """`answers` are those to the last questions, of which there must be no others."""
    answers = list(answers)

    def reply(body):
        if "read in parts" in body["messages"][0]["content"]:
            assert answers, body["messages"][-1]["content"]
            return completion(json.dumps(answers.pop(0)))
        return completion(json.dumps(reader(body["messages"][-1]["content"])))

    result = Fake(reply).client().extract(contract, text, chunk_size=size, **options)
    assert answers == []
    return result


def rows_in(pattern):
    """Reads only whole rows, and knows nothing of other parts."""
    return lambda text: [row.groupdict() for row in re.finditer(pattern, text)]


class Row(BaseModel):
    item: str
    count: str | None = None
    currency: str | None = None
    region: str | None = None


LAYOUTS = {
    "table": ("{item} | {count}\n", r"(?P<item>Bolt|Nut|Pin\d+) \| (?P<count>\d+)\n"),
    "lines": ("Item: {item}\nCount: {count}\n", r"Item: (?P<item>\w+)\nCount: (?P<count>\d+)\n"),
    "prose": ("We sold {item}. It was {count} boxes. ", r"sold (?P<item>\w+)\. It was (?P<count>\d+) boxes"),
    "japanese": ("品名は{item}。数量は{count}個。", r"品名は(?P<item>[A-Za-z0-9]+)。数量は(?P<count>\d+)個"),
}


@settings(max_examples=40)
@given(st.sampled_from(list(LAYOUTS)), st.integers(240, 900), st.integers(0, 10**6), st.sampled_from([0, 0.5, 1]))
def test_each_planted_record_comes_back_exactly_once(layout, size, seed, share_of_repeats):
    chance, (template, pattern) = random.Random(seed), LAYOUTS[layout]
    names = [
        chance.choice(["Bolt", "Nut"]) if chance.random() < share_of_repeats else f"Pin{n}" for n in range(100, 140)
    ]
    rows = [{"item": name, "count": chance.choice("223")} for name in names]
    text = "".join(template.format(**row) + FILLER * chance.choice([0, 0, 0, 1, 3]) for row in rows)
    result = read_in_parts(list[Row], text, rows_in(pattern), size)
    assert (result.value, result.dropped) == ([Row(**row) for row in rows], ())
    for name in ("item", "count"):
        starts = [row.start(name) for row in re.finditer(pattern, text)]
        assert [result.evidence[f"$[{n}].{name}"].start for n in range(len(rows))] == starts


@pytest.mark.parametrize("size", range(200, 420, 20))
def test_a_heading_on_each_page_joins_no_rows_and_doubles_none(size):
    text = "".join("EUR North\n" + "".join(f"Pin{page}{n}\n" for n in range(10)) for page in range(10, 22))

    def reader(part):
        return [{"item": item, "currency": "EUR", "region": "North"} for item in re.findall(r"Pin\d+", part)]

    assert [row.item for row in read_in_parts(list[Row], text, reader, size).value] == re.findall(r"Pin\d+", text)


@pytest.mark.parametrize("as_row", [dict, lambda **row: list(row.values())], ids=["object", "tuple"])
def test_rows_that_share_only_their_heading_stay_apart(as_row):
    text = "Pin1\nPin2\n" + FILLER * 6 + "EUR North\n" + FILLER + "\n" + FILLER * 2 + "Pin3\nPin4\n"

    def reader(part):
        assert "EUR" in part
        return [as_row(item=item, currency="EUR", region="North") for item in re.findall(r"Pin\d", part)]

    result = read_in_parts(list[Row | tuple[str, str, str]], text, reader, 290)
    assert re.findall(r"Pin\d", result.json) == ["Pin1", "Pin2", "Pin3", "Pin4"]


def pieces_in(part):
    """Reads what is in sight, also of a row that the edge of its part has cut."""
    rows = [{}]
    for item, count in re.findall(r"Item: (\w+)\n|Count: (\d+)\n", part):
        if item:
            rows.append({"item": item})
        else:
            rows[-1]["count"] = count
    return rows


class Cut(BaseModel):
    item: str | None = None
    count: str | None = None


@settings(max_examples=40)
@given(st.integers(400, 900), st.integers(0, 10**6), st.sampled_from([0, 0.5, 1]), st.sampled_from([0, 8]))
def test_a_record_that_is_cut_or_longer_than_the_overlap_comes_back_whole(size, seed, share_of_repeats, length):
    chance = random.Random(seed)
    names = [chance.choice(["Bolt", "Nut"]) if chance.random() < share_of_repeats else f"Pin{n}" for n in range(30)]
    rows = [Cut(item=name, count=chance.choice("223")) for name in names]
    text = "".join(f"Item: {row.item}\n{FILLER * chance.randint(0, length)}Count: {row.count}\n" for row in rows)
    assert read_in_parts(list[Cut], text, pieces_in, size).value == rows


class Order(BaseModel):
    code: str
    labels: list[Literal["rush", "gift"]] = []
    is_paid: bool | None = None
    parts: list[str] = []


def test_an_inner_list_runs_over_many_parts():
    orders = [Order(code=f"K{n}", parts=[f"Pin{n}x{m}" for m in range(60)]) for n in range(3)]
    text = "".join(f"Order {order.code}\n" + "\n".join(order.parts) + "\n" for order in orders)

    def reader(part):
        pieces = [(re.match(r"K\d", piece), re.findall(r"Pin\w+", piece)) for piece in part.split("Order ")]
        return [{"code": code and code[0], "parts": parts} for code, parts in pieces]

    assert read_in_parts(list[Order], text, reader, 200).value == orders


def test_judged_fields_of_an_item_need_no_question_if_they_agree_or_are_cut_off():
    text = "".join(f"Order K{n} is a rush.\nIt is paid.\n" for n in range(40))

    def reader(part):
        cut_off = [{"is_paid": True}] if part.startswith("It is") else []
        return cut_off + [{"code": code, "labels": ["rush"]} for code in re.findall(r"K\d+", part)]

    for size in (200, 230):
        orders = read_in_parts(list[Order], text, reader, size).value
        assert orders == [Order(code=f"K{n}", labels=["rush"]) for n in range(40)]


def test_a_set_takes_a_value_that_many_parts_state_once():
    result = read_in_parts(set[str], ("Oslo, Rome. " + FILLER * 4) * 9, lambda part: re.findall("Oslo|Rome", part), 200)
    assert (result.value, result.dropped, list(result.evidence)) == ({"Oslo", "Rome"}, (), ["$[0]", "$[1]"])


class Quote(BaseModel):
    kind: Literal["quote"]
    parts: list[str]


class Bill(BaseModel):
    kind: Literal["bill"]
    parts: list[str]
    total: Decimal | None = None


class Draft(BaseModel):
    parts: list[str]


class Paid(Draft):
    total: Decimal


PINS = [f"Pin{n}" for n in range(80)]
BILL = "Total 12.50\n" + "\n".join(PINS) + "\nTotal 12.50"


def bill_in(part):
    bill = {"parts": re.findall(r"Pin\d+", part)}
    if "Total" in part:
        bill["total"] = "12.50" if part.startswith("Total") else 12.5
    return bill


def test_a_part_that_cannot_tell_the_member_loses_no_values():
    assert read_in_parts(Draft | Paid | None, BILL, bill_in, 200).value == Paid(parts=PINS, total=Decimal("12.5"))


def test_parts_that_differ_on_a_tag_are_asked_only_for_that():
    def reader(part):
        return {"kind": "bill" if "Total" in part else "quote", **bill_in(part)}

    answer = {"value": {"kind": "bill", "parts": ["Pin0"], "total": "12.50"}}
    value = read_in_parts(Quote | Bill, BILL, reader, 200, answer).value
    assert value == Bill(kind="bill", parts=PINS, total=Decimal("12.5"))


def test_invented_values_need_no_question():
    class Shipment(BaseModel):
        route: tuple[str, str] | None = None

    def reader(part):
        return {"route": ["Pin0", "Pin1"] if "Pin0" in part else ["Oslo", str(len(part) + 1000)]}

    assert read_in_parts(Shipment, BILL, reader, 200).value.route == ("Pin0", "Pin1")
    assert read_in_parts(Shipment | None, FILLER * 20, reader, 200).value is None


def test_the_last_question_takes_what_the_type_takes():
    class Code(BaseModel):
        text: str = Field(pattern=re.compile("^pin", re.IGNORECASE))

    class Plan(BaseModel):
        due: Annotated[datetime, nimkit.Inferred]
        code: Annotated[Code, nimkit.Inferred]

    plan = {"due": "2025-03-04T09:00:00", "code": {"text": "PIN"}}
    assert read_in_parts(Plan, BILL, lambda part: plan, 200, plan).value == Plan(**plan)


def test_an_answer_that_is_always_cut_fails_after_few_requests():
    server = Fake(completion('{"item": "Bo', finish_reason="length"))
    with pytest.raises(nimkit.OutputError, match="truncated"):
        server.client().extract(Row, FILLER * 3000, max_tokens=5)
    assert len(server.requests) < 60


def test_a_deadline_in_the_middle_ends_every_request(nim_mock):
    nim_mock.respond(lambda body: [])
    with nimkit.Client(nim_mock.url) as client:
        client.extract(list[Row], FILLER)
        nim_mock.configure(ttft_ms=60_000)
        with pytest.raises(nimkit.DeadlineExceeded):
            client.extract(list[Row], FILLER * 3000, chunk_size=200, deadline=0.3)
        give_up = time.monotonic() + 20
        while nim_mock.running and time.monotonic() < give_up:
            time.sleep(0.02)
        assert (nim_mock.running, client.stats.calls) == (0, 2) and len(nim_mock.requests) < 40


@pytest.mark.parametrize("deadline", [0.3, None], ids=["deadline", "cancelled"])
def test_an_interruption_in_the_middle_leaves_no_task_behind(nim_mock, deadline):
    nim_mock.respond(lambda body: [])

    async def main():
        async with nimkit.AsyncClient(nim_mock.url) as client:
            await client.extract(list[Row], FILLER)
            nim_mock.configure(ttft_ms=100)
            extraction = client.extract(list[Row], FILLER * 3000, chunk_size=200, deadline=deadline or 60)
            with pytest.raises(nimkit.DeadlineExceeded if deadline else TimeoutError):
                await asyncio.wait_for(extraction, 60 if deadline else 0.3)
            assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())
