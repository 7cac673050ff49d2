"""Does `nimkit bench` measure truly? Times against the mock's settings, a stall, and memory at scale.

python benchmarks/bench_accuracy.py [--requests 100000]
"""

import argparse
import sys
from collections.abc import Iterator

from bench_rig import bench, mock

SETTINGS = [(20, 2, 30, 1), (100, 10, 250, 1), (300, 25, 1000, 4)]
MOST_MEGABYTES = 300

Check = tuple[str, bool]


def times(ttft: float, per_token: float, compile_ms: float, chunk: int) -> Iterator[Check]:
    flags = f"--ttft-ms={ttft} --itl-ms={per_token} --compile-ms={compile_ms} --chunk-tokens={chunk}"
    with mock(*flags.split()) as url:
        cell = bench(url, "--modes=json_schema", "--concurrency=4", "--requests=40")[0]["cells"][0]
        cold = bench(url, "--suites=cold-start")[0]["cold_start"][0]
    for name, setting, measured in [
        ("first token", ttft + (chunk - 1) * per_token, cell["ttft_ms"]["p50"]),  # an event waits until it is full
        (f"time per token, {chunk} to an event", per_token, cell["tpot_ms"]["p50"]),
        ("cold compile", compile_ms, cold["compile_ms"]),
    ]:
        yield f"{name}: set {setting:g} ms, measured {measured:.2f}", abs(measured - setting) <= max(2, 0.05 * setting)


def stall() -> Iterator[Check]:
    """A server with one slot stalls for a second now and then. A closed loop hardly notices; an open one must."""
    for load, must_show in (("--concurrency=1", False), ("--request-rate=25", True)):
        with mock("--slots=1", "--ttft-ms=5", "--faults=stall=0.01", "--stall-seconds=1", "--seed=1") as url:
            latency = bench(url, "--modes=json_schema", "--requests=200", load)[0]["cells"][0]["latency_ms"]
        line = f"stalls of 1 s, {load}: p95 {latency['p95']:.0f} ms, worst {latency['max']:.0f}"
        yield line, latency["max"] > 1000 and (latency["p95"] > 500) == must_show


def memory(requests: int) -> Iterator[Check]:
    with mock("--damage=syntax=0.1") as url:
        summary, cost = bench(url, "--modes=prompt", "--concurrency=64", f"--requests={requests}")
    line = (
        f"{summary['cells'][0]['requests']:,} requests, a tenth of them repaired: {cost.peak_megabytes:.0f} MB at most"
    )
    yield line, cost.peak_megabytes < MOST_MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000, help="of the memory check; 0 leaves it out")
    requests = parser.parse_args().requests
    groups = [times(*setting) for setting in SETTINGS]
    groups.append(stall())
    if requests:
        groups.append(memory(requests))
    status = 0
    for checks in groups:
        for line, met in checks:
            verdict = "ok" if met else "MISS"
            print(f"{verdict:4} {line}", flush=True)
            if not met:
                status = 1
    sys.exit(status)


if __name__ == "__main__":
    main()
