"""The scorer, against counts worked out one by one and against a matcher that tries every pairing."""

from datetime import date
from decimal import Decimal
from itertools import permutations
from math import sqrt
from random import Random

import pytest

from nimkit_jobs.scoring import Counts, Mark, Summary, score, score_failure
from nimkit_jobs.scoring.assignment import best_pairs

TEXT = "Invoice 77 to Ada  Byron, paid: 2 bolts at 1.50, 10 nuts at 0.20 and 1 washer. Tags: steel, urgent."
EXPECTED = {
    "number": 77,
    "paid": True,
    "customer": {"name": "Ada Byron", "city": None},
    "lines": [
        {"item": "bolts", "count": 2, "price": 1.5},
        {"item": "nuts", "count": 10, "price": 0.2},
        {"item": "washer", "count": 1},
    ],
    "tags": ["steel", "urgent"],
}
GIVEN = {
    "number": 77.0,
    "paid": False,
    "customer": {"name": " ADA\nbyron", "city": "Paris"},
    "lines": [{"item": "nuts", "count": 2, "price": 0.2}, {"item": "Bolts", "count": 2, "price": 15}],
    "tags": ["urgent", "urgent", "iron"],
    "note": None,
}


def test_each_field_has_the_counts_that_were_worked_out_by_hand():
    assert score(EXPECTED, GIVEN, TEXT).fields == {
        "$.number": Counts(right=1),
        "$.paid": Counts(wrong=1, missed=1),  # a boolean is never invented
        "$.customer.name": Counts(right=1),
        "$.customer.city": Counts(wrong=1, invented=1),
        "$.lines[*].item": Counts(right=2, missed=1),  # the washer
        "$.lines[*].count": Counts(right=1, wrong=1, missed=2),  # 2 for 10 is in the text; the washer's 1
        "$.lines[*].price": Counts(right=1, wrong=1, invented=1, missed=1),  # 15 for 1.50
        "$.tags[*]": Counts(right=1, wrong=2, invented=1, missed=1),  # the second "urgent" is in the text
    }


def test_a_data_set_has_the_figures_that_were_worked_out_by_hand():
    scores = [
        score(EXPECTED, GIVEN, TEXT),  # 7 right, 6 wrong, 3 of them invented, 6 missed
        score({"number": 5}, {"number": 5}, "No. 5"),
        score({}, {"number": None}, "Hello"),
        score_failure({"number": 6, "tags": ["a", "b"]}),
        score_failure({}),
    ]
    summary = Summary(scores, prompt_tokens=400, output_tokens=100)
    assert summary.counts == Counts(right=8, wrong=6, invented=3, missed=9)
    assert (summary.counts.precision, summary.counts.recall, summary.counts.f1) == (8 / 14, 8 / 17, 16 / 31)
    assert summary.fields["$.number"] == Counts(right=2, missed=1)
    assert (summary.wholly_right, summary.failed) == (2, 2)
    assert (summary.prompt_tokens_per_right_value, summary.output_tokens_per_right_value) == (50, 12.5)


def test_f1_counts_every_value_that_was_given_or_expected():
    expected = {f"field_{number}": number for number in range(105)}
    given = {f"field_{number}": number if number < 58 else -1 for number in range(58 + 196)}
    counts = score(expected, given).counts
    assert counts == Counts(right=58, wrong=196, missed=47)
    assert round(counts.f1, 2) == 0.32


@pytest.mark.parametrize(
    ("expected", "given"),
    [(14, 14.0), (0.1, Decimal("0.10")), (0, -0.0), ("Straße  5", "STRASSE\t5 "), (None, " "), ([], None), ({}, [])],
)
def test_what_is_forgiven(expected, given):
    assert score({"a": expected}, {"a": given}).wholly_right


@pytest.mark.parametrize(
    ("expected", "given"),
    [
        (1, True),
        (False, 0),
        (6, "6"),
        (10**30, 10**30 + 1),
        (1, float("nan")),
        ("C#", "C"),
        ("1 2", "12"),
        ("café", "cafe"),
        ("a", ["a"]),
        ({"b": 1}, [1]),
    ],
)
def test_what_is_not(expected, given):
    assert score({"a": expected}, {"a": given}).counts == Counts(wrong=1, missed=1)


@pytest.mark.parametrize(
    ("value", "invented"),
    [("annual  REPORT", 0), (120, 0), (1250.5, 0), (-4, 0), (19, 0), ("Ann", 1), (12, 1), (4, 1), (-19, 1)],
)
def test_a_value_is_invented_unless_the_text_holds_all_of_it(value, invented):
    text = "Annual report: 120 pages, 3.12 kg, 1,250.50 euros, -4 degrees, 17-19 July."
    assert score(None, value, text).counts == Counts(wrong=1, invented=invented)


def test_the_search_can_be_replaced_and_never_doubts_a_right_value():
    marks = score({"a": 1}, {"a": 1, "b": 2, "c": 3}, "two", find=lambda value, _: value == 2).marks
    assert marks == (Mark("$.a", "right", 1), Mark("$.b", "wrong", 2), Mark("$.c", "invented", 3))


@pytest.mark.parametrize(
    ("given", "counts"),
    [
        ({"city": "nyc", "days": [2, 1]}, Counts(right=3)),
        ({"city": "New York", "days": [3], "unit": "km"}, Counts(right=3)),
        ({"city": "Boston", "days": [1, 9], "unit": "miles"}, Counts(right=1, wrong=3, missed=2)),
        ({"city": "NYC", "days": [1, 2], "other": "km"}, Counts(right=3, wrong=1)),
        (None, Counts(missed=2)),
    ],
)
def test_a_field_is_held_against_the_nearest_accepted_value(given, counts):
    also_right = {"city": ["NYC"], "days": [[3]], "unit": ["km", ""]}
    assert score({"city": "New York", "days": [1, 2]}, given, also_right=also_right).counts == counts


def test_an_expected_field_may_be_declared_optional():
    assert score({"unit": "km"}, {}, also_right={"unit": [""]}).marks == ()


def test_a_name_with_a_dot_is_a_field_of_its_own():
    assert set(score({"a.b": 1}, {"a": {"b": 1}}).fields) == {'$["a.b"]', "$.a.b"}


def test_data_that_is_not_json_is_refused():
    with pytest.raises(TypeError, match="not a date"):
        score({"day": "2025-03-04"}, {"day": date(2025, 3, 4)})


def most_right(expected, given):
    if isinstance(expected, dict) and isinstance(given, dict):
        return sum(most_right(expected[name], given[name]) for name in expected if name in given)
    if isinstance(expected, list) and isinstance(given, list):
        shorter, longer = sorted([expected, given], key=len)
        return max(sum(map(most_right, shorter, order)) for order in permutations(longer, len(shorter)))
    return 1 if expected is not None and expected == given else 0


def size(data):
    if isinstance(data, dict):
        return size(list(data.values()))
    if isinstance(data, list):
        return sum(map(size, data))
    return 0 if data is None else 1


def random_records(random):
    def record():
        fields = {name: random.choice([1, 2, None]) for name in random.sample("abcd", 3)}
        return fields | {"inner": random.choices([1, 2, "x", [1], {"a": 1}], k=random.randrange(3))}

    return [random.choice([record(), record(), record(), 1]) for _ in range(random.randrange(6))]


def test_lists_are_paired_as_well_as_by_trying_every_order():
    random = Random(1)
    for _ in range(300):
        expected, given = random_records(random), random_records(random)
        given += expected[:1]
        right = most_right(expected, given)
        scored = score(expected, given)
        assert scored.counts == Counts(right=right, wrong=size(given) - right, missed=size(expected) - right)
        assert score(expected[::-1], given[::-1]).fields == scored.fields


def test_the_assignment_is_the_best_of_all():
    random = Random(2)
    for _ in range(300):
        rows, columns = random.randint(1, 6), random.randint(1, 6)
        gains = [random.choices(range(random.choice([3, 50])), k=columns) for _ in range(rows)]
        pairs = best_pairs(gains)
        assert len({row for row, _ in pairs}) == len({column for _, column in pairs}) == len(pairs)
        best = max(
            sum(gains[row][column] for row, column in enumerate(order[:rows]) if column < columns)
            for order in permutations(range(max(rows, columns)))
        )
        assert sum(gains[row][column] for row, column in pairs) == best


def test_the_interval_is_the_textbook_one_and_draws_whole_records():
    # Ten values that are right or wrong together are one trial, so F1 is a proportion of 400.
    right, wrong = score([1] * 10, [1] * 10), score([1] * 10, [2] * 10)
    scores = [right] * 300 + [wrong] * 100
    margin = 1.96 * sqrt(0.75 * 0.25 / 400)
    summary = Summary(scores)
    assert summary.f1_interval == pytest.approx((0.75 - margin, 0.75 + margin), abs=0.005)
    assert Summary(scores[::-1]).f1_interval == summary.f1_interval


def test_precision_and_recall_have_their_own_intervals():
    summary = Summary([score([1, 2], [1])] * 5)
    assert summary.recall_interval == (0.5, 0.5)
    assert summary.precision_interval == pytest.approx((0.5655, 1), abs=1e-4)  # Wilson's, for five of five


def test_many_records_get_the_textbook_interval_too():
    margin = 1.96 * sqrt(0.75 * 0.25 / 10_000)
    summary = Summary([score([1, 1], [1, 1])] * 7500 + [score([1, 1], [2, 2])] * 2500)
    assert summary.f1_interval == pytest.approx((0.75 - margin, 0.75 + margin), abs=0.001)


def test_there_is_no_figure_without_values_and_no_interval_of_one_record():
    empty = Summary([score({}, {})] * 3)
    assert (empty.counts.f1, empty.f1_interval, empty.output_tokens_per_right_value) == (None, None, None)
    assert Summary([score(1, 1)]).f1_interval is None
