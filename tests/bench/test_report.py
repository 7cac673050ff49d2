"""The page in a real browser, and the CSV files."""

import csv

import pytest

from tests.bench.made_up import made_up_run, records
from tests.bench.support import ONE_CELL, bench
from tests.browser import MARKUP, inspect_in_browser


@pytest.mark.external
def test_the_page_renders_offline_with_the_answer_first_and_replies_as_text(tmp_path):
    hostile = {"reply": MARKUP, "error": MARKUP, "schema": MARKUP}
    made_up_run(tmp_path, records("json_schema", 100) + records("prompt", 100, failed=25, **hostile))
    wide, narrow = inspect_in_browser(
        tmp_path / "report.html",
        replies='texts("pre")',
        points='all("circle").filter((point) => point.getBoundingClientRect().width > 0).length',
        bars='all(".bar").map((bar) => [...bar.children].map((part) => part.offsetWidth / bar.offsetWidth))',
    )
    for page in (wide, narrow):
        assert page["sections"] == ["answer", "throughput", "failures", "samples"]
        assert (page["title"], page["answer"]) == ("nimkit bench: model", "Use json_schema.")
        assert (page["replies"], page["points"]) == ([MARKUP], 2)
        assert page["bars"] == [[1], pytest.approx([0.75, 0.25], abs=0.03)]


def test_a_reply_stays_text_in_the_page_and_the_sheets(nim_mock, tmp_path):
    formulas = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=A1", ' =HYPERLINK("x";"y")\r\n=2']
    nim_mock.script(MARKUP, *formulas, r'{"\ud800": "Größe"}')
    bench(nim_mock, tmp_path, f"{ONE_CELL} --requests 8")
    with (tmp_path / "requests.csv").open(encoding="utf-8-sig", newline="") as file:
        replies = [row["reply"] for row in csv.DictReader(file)]
    assert replies == [MARKUP, *(f"'{formula}" for formula in formulas), r'{"\ud800": "Größe"}']
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_the_sheet_of_cells_has_the_summarys_figures(tmp_path):
    cell = made_up_run(tmp_path, records("prompt", 10, failed=3))["cells"][0]
    with (tmp_path / "cells.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["mode"], row["outcomes.shape"], float(row["latency_ms.p50"])) == (
        "prompt",
        "3",
        cell["latency_ms"]["p50"],
    )
