"""What is sent, in which order and when."""

from itertools import groupby, islice, pairwise, product
from random import Random
from statistics import mean, stdev

import pytest

from nimkit import Usage
from nimkit.protocol.gauges import read_gauges
from nimkit.types.completion import Completion
from nimkit_bench.stopwatch import Stopwatch
from nimkit_bench.suites.load import arrivals
from nimkit_mock import Fault, Mock
from tests.bench.support import ONE_CELL, bench, one_cell


def most_at_once(records):
    spans = [(record["start"], record["start"] + record["latency_ms"] / 1000) for record in records]
    return max(sum(start <= moment < end - 1e-5 for start, end in spans) for moment, _ in spans)


def test_the_default_run_is_announced_safe_and_complete(nim_mock, tmp_path):
    run = bench(nim_mock, tmp_path, "--modes json_schema --repairs 0")
    assert run.status == 0
    assert f"Sending {len(nim_mock.requests)} requests" in run.stderr
    assert len({cell["workload"] for cell in run.summary["cells"]}) == 7
    assert most_at_once(run.records) == 8
    assert not run.summary["coverage"]
    assert "simulated" in run.stdout
    assert {path.name for path in tmp_path.iterdir()} >= {"summary.json", "report.html", "cells.csv", "requests.csv"}


def test_each_cell_gets_exactly_the_requests_asked_for_and_no_warm_up(nim_mock, tmp_path):
    run = bench(nim_mock, tmp_path, "--workloads flat --modes json_schema,prompt --concurrency 3,1,16 --requests 7")
    found = [(cell["concurrency"], cell["rate"], cell["requests"]) for cell in run.summary["cells"]]
    assert found == [(concurrency, None, 7) for concurrency in (1, 1, 3, 3, 16, 16)]
    assert len(nim_mock.requests) == 42 + 2
    assert "Too few requests to keep up the load of json_schema on flat at 3" in run.stderr


def test_the_uses_of_a_flag_add_up(nim_mock, tmp_path):
    more = "--workloads enums --modes json_schema --concurrency 2 --rate 900 --rate 1000 --suite throughput"
    bodies = """--extra-body {"top_p":0.5} --extra-body {"seed":7}"""
    summary = bench(nim_mock, tmp_path, f"{ONE_CELL} {more} {bodies} --suite failures --requests 1").summary
    assert {(cell["workload"], cell["mode"], cell["concurrency"] or cell["rate"]) for cell in summary["cells"]} == set(
        product(["flat", "enums"], ["prompt", "json_schema"], [1, 2, 900, 1000])
    )
    assert summary["settings"]["suites"] == ["throughput", "failures"]
    assert {(body["top_p"], body["seed"]) for body in nim_mock.requests} == {(0.5, 7)}


def test_several_prompts_take_turns(nim_mock, tmp_path):
    (schema := tmp_path / "count.yaml").write_text("type: integer")
    flags = "--modes prompt --concurrency 1 --warmup 0 --repairs 0 --requests 3 --prompt One. --prompt Two,three."
    bench(nim_mock, tmp_path, flags, "--schema", schema)
    assert [body["messages"][-1]["content"] for body in nim_mock.requests] == ["One.", "Two,three.", "One."]


def test_modes_take_turns_on_the_same_messages_with_a_fresh_start(nim_mock, tmp_path):
    run = bench(nim_mock, tmp_path, f"{one_cell(modes='json_schema,prompt')} --requests 4")
    assert [mode for mode, _ in groupby(record["mode"] for record in run.records)] == [
        "json_schema",
        "prompt",
        "json_schema",
    ]
    starts, rests = set(), {True: [], False: []}
    for body in nim_mock.requests:
        start, _, instruction = body["messages"][0]["content"].partition("\n")
        starts.add(start)
        rests["response_format" in body].append((instruction, body["messages"][1]))
    assert len(starts) == 8
    assert rests[True] == rests[False]


def test_the_prefix_cache_can_be_left_to_work(nim_mock, tmp_path):
    bench(nim_mock, tmp_path, f"{ONE_CELL} --requests 3 --prefix-cache")
    assert len({body["messages"][0]["content"] for body in nim_mock.requests}) == 1


def test_an_open_loop_keeps_its_schedule_and_shows_a_stall(tmp_path):
    with Mock(slots=1) as mock:
        mock.script(Fault("stall", seconds=0.6))
        run = bench(
            mock,
            tmp_path,
            "--workloads flat --modes prompt --warmup 0 --requests 10 --request-rate 50 --arrival-pattern constant",
        )
    starts = sorted(record["start"] for record in run.records)
    assert [later - sooner for sooner, later in pairwise(starts)] == pytest.approx([0.02] * 9, abs=1e-5)
    assert (run.cell["concurrency"], run.cell["rate"]) == (None, 50)
    assert run.cell["latency_ms"]["p50"] > 400


def test_a_rate_that_met_the_limits_only_briefly_is_to_be_confirmed(nim_mock, tmp_path):
    run = bench(nim_mock, tmp_path, "--workloads flat --modes prompt --rate 900 --requests 2 --goodput latency:60000")
    assert "A slowly growing queue may not show" in run.stdout


def test_poisson_arrivals_have_the_rate_and_its_spread():
    gaps = [later - sooner for sooner, later in pairwise(islice(arrivals(20, "poisson", Random(0)), 5000))]
    assert (mean(gaps), stdev(gaps)) == pytest.approx((0.05, 0.05), rel=0.05)


@pytest.mark.parametrize(("pieces", "last", "expected"), [(21, 1.2, 10), (7, 1.18, 10), (1, 1.0, None)])
def test_time_per_token_leaves_out_the_tokens_of_the_first_piece(pieces, last, expected):
    watch = Stopwatch()
    watch.first, watch.last, watch.pieces = 1.0, last, pieces
    assert watch.ms_per_token(Completion("{}", "stop", Usage(completion_tokens=21))) == expected


def test_goodput_counts_only_the_replies_within_the_limits(nim_mock, tmp_path):
    nim_mock.configure(ttft_ms=20)
    run = bench(nim_mock, tmp_path, f"{ONE_CELL} --requests 2 --goodput ttft:10 --goodput latency:60000")
    assert run.cell["ttft_ms"]["p50"] >= 20
    assert run.cell["goodput_per_second"] == 0 < run.cell["valid_per_second"]
    assert "0% (0-65.8%) of 2 requests were within first token 10 ms and latency 60000 ms" in run.stdout


@pytest.mark.parametrize("profile", ["nim-1-early", "nim-2-sglang"])
def test_the_servers_queue_is_sampled(tmp_path, profile):
    with Mock(profile, slots=1) as mock:
        mock.script(Fault("stall", seconds=0.5))
        server = bench(mock, tmp_path, f"{one_cell(concurrency=4)} --requests 5").cell["server"]
    assert server["queue"] >= 1
    assert (server["running"], server["kv_cache"]) == (1, 1)


def test_gauges_of_several_engines_are_combined():
    page = """# HELP vllm:num_requests_waiting 99 or so
vllm:num_requests_waiting{engine="0"} 2.0
vllm:num_requests_waiting{engine="1"} 3.0
vllm:num_requests_waiting_by_reason{reason="capacity"} 5.0
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 5e-01
llamacpp:requests_processing 2
"""
    assert read_gauges(page) == {"queue": 5, "running": 2, "kv_cache": 0.5}
