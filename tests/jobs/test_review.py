"""The page for review."""

import tracemalloc
from collections import defaultdict
from random import Random

import pytest
from bs4 import BeautifulSoup

from nimkit import Dropped, Span, UsageError
from nimkit_jobs.review import ReviewRow, write_review
from tests.browser import MARKUP, inspect_in_browser


def span(text, piece, **options):
    start = text.index(piece)
    return Span(start, start + len(piece), piece, **options)


def page_of(tmp_path, rows, total):
    write_review(tmp_path / "review.html", rows, total)
    return BeautifulSoup((tmp_path / "review.html").read_text(), "html.parser")


def ids(page, section):
    return [heading.text for heading in page.select(f"#{section} h3 bdi")]


def highlighted(page):
    found = defaultdict(str)
    for mark in page.select(".source mark"):
        for name in mark["title"].split(", "):
            found[name] += mark.text
    return found


@pytest.mark.external
def test_a_browser_shows_values_where_they_stand_and_markup_as_text(tmp_path):
    text = f"\nFrom New York Times {MARKUP} {'x' * 300}"
    evidence = {"$.city": span(text, "New York"), "$.paper": span(text, "York Times"), "$.note": span(text, MARKUP)}
    value = {"city": "New York", "paper": "York Times", "note": MARKUP, MARKUP: True}
    rows = [
        ReviewRow(MARKUP, text, value, evidence=evidence, dropped=[Dropped(MARKUP, MARKUP)]),
        ReviewRow("scan.pdf", MARKUP, error=MARKUP),
    ]
    write_review(tmp_path / "review.html", rows, 2)
    questions = {"sources": 'texts(".source")', "marks": 'texts(".source mark")', "struck": 'texts("del")'}
    for page in inspect_in_browser(tmp_path / "review.html", **questions):
        assert (page["title"], page["answer"]) == ("nimkit review", "2 rows: 1 with dropped values, 1 failed")
        assert page["sources"] == [text, MARKUP]
        assert (page["marks"], page["struck"]) == (["New ", "York", " Times", MARKUP], [MARKUP])


@pytest.mark.parametrize("seed", range(10))
def test_each_value_is_highlighted_whole_however_the_spans_overlap(tmp_path, seed):
    random = Random(seed)
    text = "".join(random.choices("ab<&😀", k=12))
    places = {name: sorted(random.sample(range(13), 2)) for name in "vwxyz"}
    value = {name: text[start:end] for name, (start, end) in places.items()}
    evidence = {f"$.{name}": Span(*places[name], value[name]) for name in places}
    page = page_of(tmp_path, [ReviewRow(1, text, value, evidence=evidence)], 1)
    assert highlighted(page) == value
    assert page.select_one(".source").text == f"\n{text}"  # a browser skips the first line break


def test_the_least_confident_rows_and_values_come_first(tmp_path):
    scores = {"sure": (0.9, 0.99), "unsure": (0.95, 0.2), "between": (0.5, 0.6)}
    rows = [ReviewRow(id, "t", {"a": 1, "b": 2}, confidence={"$.a": a, "$.b": b}) for id, (a, b) in scores.items()]
    page = page_of(tmp_path, rows, 3)
    assert ids(page, "ranked") == ["unsure", "between", "sure"]
    assert [name.text for name in page.select("th")] == ["b", "a", "a", "b", "a", "b"]
    assert "shows every row" in page.text
    assert "This file holds the source texts" in page.text


def test_a_row_that_lost_all_its_values_comes_before_the_least_confident(tmp_path):
    rows = [ReviewRow("unsure", "t", {"a": 1}, confidence={"$.a": 0.1})]
    rows.append(ReviewRow("lost", "t", {"a": None}, dropped=[Dropped("$.a", 1)]))
    assert ids(page_of(tmp_path, rows, 2), "ranked") == ["lost", "unsure"]


def test_without_confidence_dropped_and_ambiguous_values_decide_the_order(tmp_path):
    unclear = {"$": span("03/04/2025", "03/04/2025", ambiguous=True)}
    rows = [
        ReviewRow("plain", "t", {}),
        ReviewRow("ambiguous", "03/04/2025", "2025-04-03", evidence=unclear),
        ReviewRow("dropped", "\ud800", {}, dropped=[Dropped("$.a", 1), Dropped("$.b", 2)]),
    ]
    page = page_of(tmp_path, rows, 10)
    assert ids(page, "ranked") == ["dropped", "ambiguous", "plain"]
    assert "7 have no result yet" in page.text


def test_many_rows_give_a_stated_sample_in_which_failures_crowd_out_nothing(tmp_path):
    def row(number):
        if number % 2:
            return ReviewRow(number, "t", error="failed")
        return ReviewRow(number, "t", {"a": 1}, confidence={"$.a": 1 - number / 10_000})

    page = page_of(tmp_path, map(row, range(10_000)), 10_000)
    assert ids(page, "ranked") == [str(number) for number in range(9998, 9598, -2)]
    for section in ("others", "failed"):
        numbers = [int(id) for id in ids(page, section)]
        assert len(set(numbers)) == 100
        assert 4000 < sum(numbers) / 100 < 6000
    assert [item.text for item in page.select("#answer li")] == [
        "200 with the least confidence",
        "100 drawn at random from the 4,800 other rows with a value",
        "100 drawn at random from the 5,000 that failed",
    ]


def test_long_texts_are_not_kept(tmp_path):
    def row(number):
        text = f"{'x' * 1_000_000} n{number} {'y' * 1_000_000}"
        return ReviewRow(number, text, {"n": f"n{number}"}, evidence={"$.n": span(text, f"n{number}")})

    tracemalloc.start()
    write_review(tmp_path / "review.html", map(row, range(100)), 100_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000_000  # a tenth of the texts


def test_a_long_text_is_shown_around_its_values_and_says_what_is_left_out(tmp_path):
    text = "".join(f"{number:05} {'x' * 1994}" for number in range(5000))
    evidence = {f"$[{n}]": Span(n * 2000, n * 2000 + 5, f"{n:05}") for n in range(5000)}
    row = ReviewRow(1, text, [f"{n:05}" for n in range(5000)], evidence=evidence, confidence={"$[4321]": 0.1})
    page = page_of(tmp_path, [row], 1)
    assert (tmp_path / "review.html").stat().st_size < 1_000_000
    assert highlighted(page)["$[4321]"] == "04321"
    assert "Shown: 1,000 of 5,000 values" in page.text
    skipped = [int(note.extract().text.split()[0].replace(",", "")) for note in page.select(".skipped")]
    assert sum(skipped) + len(page.select_one(".source").text.lstrip("\n")) == len(text)


def test_a_place_that_cannot_be_written_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="cannot be written"):
        write_review(tmp_path / "file" / "review.html", [], 0)
