"""`nimkit bench` beside AIPerf, with the same request bodies, on the same mock, each on one core.

python -m venv /tmp/aiperf && /tmp/aiperf/bin/pip install aiperf
python benchmarks/bench_against_aiperf.py /tmp/aiperf/bin/aiperf
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from bench_rig import bench, mock, on_one_core
from nimkit.engine.prompts import with_schema
from nimkit.protocol.request import ChatRequest
from nimkit_bench.workloads.builtin import built_in

MODEL = "nimkit/mock"
PACE = "requests a second"

# AIPerf wants a tokenizer even when the server counts the tokens, so it gets a cache that holds a dummy.
REVISION = "0" * 40
WORDS = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
TOKENIZER = {
    "refs/main": REVISION,
    f"snapshots/{REVISION}/tokenizer.json": json.dumps({"version": "1.0", "added_tokens": [], "model": WORDS}),
    f"snapshots/{REVISION}/tokenizer_config.json": json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}),
}


def ours(url: str, concurrency: int, requests: int) -> dict[str, float]:
    flags = f"--modes=json_schema --prefix-cache --concurrency={concurrency} --requests={requests}"
    cell = bench(url, *flags.split())[0]["cells"][0]
    assert cell["valid"] == requests
    return {
        "first token p50, ms": cell["ttft_ms"]["p50"],
        "time per token p50, ms": cell["tpot_ms"]["p50"],
        "latency p50, ms": cell["latency_ms"]["p50"],
        "latency p95, ms": cell["latency_ms"]["p95"],
        "tokens a second": cell["output_tokens_per_second"],
        PACE: cell["requests_per_second"],
    }


def theirs(program: str, url: str, concurrency: int, requests: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in TOKENIZER.items():
            path = Path(folder, "models--nimkit--mock", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        Path(folder, "bodies.jsonl").write_bytes(b"\n".join(map(body, range(min(requests, 1024)))))
        flags = (
            f"profile --model {MODEL} --url {url.removesuffix('/v1')} --endpoint-type chat --streaming "
            f"--input-file {folder}/bodies.jsonl --custom-dataset-type raw-payload --tokenizer {MODEL} "
            f"--concurrency {concurrency} --request-count {requests} --warmup-request-count 1 --workers-max 1 "
            f"--use-server-token-count --no-gpu-telemetry --no-server-metrics --ui none --artifact-dir {folder}/out"
        )
        on_one_core([program, *flags.split()], HF_HUB_CACHE=folder, HF_HUB_OFFLINE="1")
        found = json.loads(Path(folder, "out", "profile_export_aiperf.json").read_text())
    assert found["request_count"]["avg"] == requests
    return {
        "first token p50, ms": found["time_to_first_token"]["p50"],
        "time per token p50, ms": found["inter_token_latency"]["p50"],
        "latency p50, ms": found["request_latency"]["p50"],
        "latency p95, ms": found["request_latency"]["p95"],
        "tokens a second": found["output_token_throughput"]["avg"],
        PACE: found["request_throughput"]["avg"],
    }


def body(index: int) -> bytes:
    task = built_in("flat", seed=0).task(index)
    contract = task.contract
    messages = with_schema(task.messages, contract.text)
    return ChatRequest(MODEL, messages, {}, "json_schema", contract.wire_json, stream=True, max_tokens=2048).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aiperf", help="the path of the aiperf command")
    program = parser.parse_args().aiperf

    print(f"{'8 in flight, 200 ms + 20 ms a token':38}{'nimkit':>10}{'AIPerf':>10}{'ratio':>8}")
    with mock("--ttft-ms=200", "--itl-ms=20") as url:
        one, other = ours(url, 8, 160), theirs(program, url, 8, 160)
    for name in one:
        print(f"{name:38}{one[name]:10.1f}{other[name]:10.1f}{one[name] / other[name]:8.3f}", flush=True)
    agree = all(abs(one[name] / other[name] - 1) <= 0.1 for name in one)

    with mock() as url:
        fast, slow = ours(url, 32, 4000)[PACE], theirs(program, url, 32, 4000)[PACE]
    print(f"\n{'32 in flight, no latency: ' + PACE:48}{fast:10.0f}{slow:10.0f}{fast / slow:8.1f}")
    if not agree or fast < 2 * slow:
        sys.exit(1)


if __name__ == "__main__":
    main()
