"""`nimkit eval compare`."""

import json
from itertools import product
from math import comb

import pytest

from nimkit import UsageError
from nimkit_jobs.evaluation.comparison import compare
from nimkit_jobs.evaluation.summary import read_summary
from nimkit_mock import Fault
from tests.evaluation.support import evaluate, run, write_lines
from tests.support import ROOT, cli

NUMBERS = {"type": "array", "items": {"type": "integer"}}
RIGHT, WRONG = [1], [2]


@pytest.fixture
def scored(nim_mock, tmp_path):
    """Runs rows that all expect `expected`, and get these replies. Gives the run's folder."""

    def scored(out, replies, *flags, expected=RIGHT):
        prompts = [f"row {number}" for number in range(len(replies))]
        records = [{"id": prompt, "prompt": prompt, "expected": expected, "schema": NUMBERS} for prompt in prompts]
        file = write_lines(tmp_path / "d.jsonl", records)
        return evaluate(nim_mock, file, dict(zip(prompts, replies, strict=True)), *flags, out=out).folder

    return scored


@pytest.mark.parametrize(
    ("gained", "lost", "verdict"), [(5, 0, "unclear"), (6, 0, "better"), (3, 12, "worse"), (12, 8, "unclear")]
)
def test_with_one_value_a_row_it_is_the_exact_sign_test(scored, gained, lost, verdict):
    same = [RIGHT] * 10 + [WRONG] * 10
    before = scored("a", same + [WRONG] * gained + [RIGHT] * lost)
    after = scored("b", same + [RIGHT] * gained + [WRONG] * lost)
    found = compare(read_summary(before), read_summary(after))
    exact = 2 * sum(comb(gained + lost, k) for k in range(min(gained, lost) + 1)) / 2 ** (gained + lost)
    assert (found.p_value, found.verdict) == (pytest.approx(exact, abs=0.01), verdict)
    assert len(found.changed) == gained + lost


def test_it_agrees_with_trying_every_swap(scored):
    first = [[1], [], [1, 2, 9], [7, 8], [1, 2, 3], [3], [9], [1, 2]]
    second = [[1, 2, 3], [1, 2], [1, 2], [1], [1, 2, 3, 4], [3], [2, 3], [1]]

    def f1(replies):
        right = sum(len({1, 2, 3} & set(reply)) for reply in replies)
        return 2 * right / (sum(map(len, replies)) + 3 * len(replies))

    swaps = product(*([(a, b), (b, a)] for a, b in zip(first, second, strict=True)))
    differences = [abs(f1([a for a, _ in swap]) - f1([b for _, b in swap])) for swap in swaps]
    exact = len([each for each in differences if each >= differences[0] - 1e-9]) / len(differences)
    runs = [read_summary(scored(out, replies, expected=[1, 2, 3])) for out, replies in [("a", first), ("b", second)]]
    assert compare(*runs).p_value == pytest.approx(exact, abs=0.01)


def test_the_command_shows_what_changed_and_fails_only_if_the_second_run_is_clearly_worse(scored):
    good, bad = scored("a", [RIGHT] * 9), scored("b", [RIGHT] + [WRONG] * 8, "--temperature", 1)
    done = cli("eval", "compare", good, bad / "summary.json", "--rows", 1)
    assert done.returncode == 1 and done.stdout.startswith("B is clearly worse: F1 went from 1.000 to 0.111")
    assert "8 of 9 rows changed" in done.stdout and "Setting: temperature" in done.stdout
    assert "Row row 1: 1 right in A, 0 in B" in done.stdout
    assert "only in B  missed    $[*]: 1" in done.stdout and "only in B  invented  $[*]: 2" in done.stdout
    assert "row 2" not in done.stdout
    assert [run("compare", *runs).exit_code for runs in [(bad, good), (bad, bad)]] == [0, 0]


def test_rows_that_a_server_did_not_answer_are_left_out(scored):
    done = run("compare", scored("a", [RIGHT] * 12), scored("b", [RIGHT] + [Fault("403")] * 8))
    assert (done.exit_code, "0 of 1 rows changed" in done.output, "left out: 11" in done.output) == (0, True, True)


def test_runs_on_other_answers_are_not_compared(scored):
    with pytest.raises(UsageError, match="not of one data set"):
        run("compare", scored("a", [RIGHT]), scored("b", [RIGHT], expected=WRONG))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "Upgrade"), ({"format": None}, "not a summary"), ({"rows": [{}]}, "was altered")],
)
def test_a_summary_that_cannot_be_read_says_why(scored, change, message):
    file = scored("a", [RIGHT]) / "summary.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(UsageError, match=message):
        run("compare", file, file)


def test_a_stored_summary_of_version_1_is_compared_with_a_new_run(scored):
    done = run("compare", ROOT / "tests/samples/eval-v1", scored("b", [RIGHT] * 3))
    assert "F1 went from 0.400 to 1.000" in done.output
