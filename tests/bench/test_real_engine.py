from types import SimpleNamespace

import pytest

from tests.bench.support import bench


@pytest.mark.engine
def test_a_real_engine_is_measured(engine_url, tmp_path):
    flags = "--workloads enums --modes json_schema --concurrency 2 --requests 2 --repairs 0 --temperature 0"
    cell = bench(SimpleNamespace(url=engine_url), tmp_path, f"{flags} --max-tokens 128").cell
    assert (cell["constrained"], cell["valid"]) == (True, 2)
    assert 0 < cell["ttft_ms"]["p50"] < cell["latency_ms"]["p50"]
    assert cell["output_tokens_per_second"] > 0
