"""How busy a server says that it is, on its page of metrics."""

import re

# The names of NIM and vLLM, SGLang, Dynamo and llama.cpp, each without its prefix.
_GAUGES = {
    "queue": "num_requests_waiting|num_queue_reqs|frontend_queued_requests|requests_deferred",
    "running": "num_requests_running|num_running_reqs|frontend_inflight_requests|requests_processing",
    "kv_cache": "kv_cache_usage_perc|gpu_cache_usage_perc|token_usage|kv_cache_usage_ratio",
}
# A full parser would hold up the event loop: vLLM's page has hundreds of lines, of which three matter.
_SAMPLES = {
    gauge: re.compile(rf"\n(?:[a-z]+[:_])?(?:{names})(?:\{{.*\}})? (\d+(?:\.\d+)?(?:e[-+]?\d\d?)?)\b")
    for gauge, names in _GAUGES.items()
}


def read_gauges(page: str) -> dict[str, float]:
    """Counts add up over a server's engines; of their caches, the fullest counts."""
    gauges = {}
    for gauge, pattern in _SAMPLES.items():
        if values := [float(value) for value in pattern.findall(f"\n{page}")]:
            gauges[gauge] = max(values) if gauge == "kv_cache" else sum(values)
    return gauges
