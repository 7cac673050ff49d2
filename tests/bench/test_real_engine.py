from types import SimpleNamespace

import pytest

from tests.bench.support import bench

pytestmark = pytest.mark.engine


@pytest.fixture
def engine(engine_url):
    return SimpleNamespace(url=engine_url)


def test_a_real_engine_is_measured(engine, tmp_path):
    flags = "--workloads flat --modes json_schema --concurrency 2 --requests 2 --repairs 0 --temperature 0"
    cell = bench(engine, tmp_path, f"{flags} --max-tokens 128").cell
    assert (cell["constrained"], cell["valid"]) == (True, 2)
    assert 0 < cell["ttft_ms"]["p50"] < cell["latency_ms"]["p50"]
    assert cell["output_tokens_per_second"] > 0


def test_a_stream_right_after_another_does_not_meet_a_closed_connection(engine, tmp_path):
    flags = "--suites cold-start --workloads flat --requests 3 --temperature 0"
    (row,) = bench(engine, tmp_path, flags).summary["cold_start"]
    assert row["pairs"] == 3
