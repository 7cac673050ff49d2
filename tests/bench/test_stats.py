import statistics
from random import Random

import pytest

from nimkit_bench.stats import median_interval, spread
from nimkit_bench.wording import percent
from nimkit_jobs.intervals import wilson


@pytest.mark.parametrize(
    ("successes", "trials", "interval"),
    [(0, 100, (0, 0.0370)), (10, 100, (0.0552, 0.1744)), (5, 6, (0.4365, 0.9699)), (0, 0, (0, 1))],
)
def test_wilson_gives_the_published_intervals(successes, trials, interval):
    assert wilson(successes, trials) == pytest.approx(interval, abs=1e-4)


def test_under_one_percent_takes_381_clean_requests():
    assert wilson(0, 381)[1] < 0.01 < wilson(0, 380)[1]


def test_percentiles_agree_with_the_standard_library():
    draw = Random(1)
    values = [draw.expovariate(0.01) for _ in range(333)]
    cuts, found = statistics.quantiles(values, n=100, method="inclusive"), spread(values)
    assert [found[f"p{rank}"] for rank in (50, 90, 95, 99)] == pytest.approx(
        [cuts[49], cuts[89], cuts[94], cuts[98]], abs=1e-3
    )


@pytest.mark.parametrize("size", [6, 11, 40])
def test_the_interval_of_a_median_holds_it_19_times_in_20(size):
    draw = Random(size)
    intervals = [median_interval(draw.random() for _ in range(size)) for _ in range(1000)]
    assert 940 <= sum(low <= 0.5 <= high for low, high in intervals) < 1000


def test_a_rare_failure_is_not_rounded_away():
    assert [percent(share) for share in (0, 0.00004, 0.99996, 1)] == ["0%", "<0.1%", ">99.9%", "100%"]
