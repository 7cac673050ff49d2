"""What the gateway costs beside other proxies: requests per core, added latency, and memory over many schemas.

    python benchmarks/gateway_cost.py [--vllm-router PATH] [--litellm PATH] [--baseline FOLDER] [--schemas 100000]

The gateway counts tokens and holds its key to limits, and no peer validates a reply. Linux only. The server is the
mock, so no figure says anything of a model. Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import aiohttp
import httpx

from bench_rig import CORES, NIMKIT, mock

KEY, MODEL = "sk-of-the-benchmark", "nimkit/mock"
TEAM = f"{KEY} name=benchmark requests_per_minute=10000000 tokens_per_minute=100000000000"
IN_FLIGHT = 32
ROUNDS = 5
PROMPT = "Ada wants 14 bolts."
LONG_PROMPT = 'Ada wrote: "Send 14 bolts, as last time."\n' * 1400  # 60 KB
LEAST_RATIO = {"0.1.0": 1.5, "LiteLLM": 2}


class Target(NamedTuple):
    url: str
    pid: int = 0


def request(schema: int | None, *, pattern: bool = False, stream: bool = False, prompt: str = PROMPT) -> bytes:
    """With no constraint, or with the schema of that number. A pattern sends the work to a worker process."""
    body: dict[str, Any] = {"model": MODEL, "messages": [{"role": "user", "content": prompt}]}
    if stream:
        body["stream"] = True
    if schema is not None:
        customer = {"type": "string"}
        if pattern:
            customer["pattern"] = "^[a-z]{3,8}$"
        fields = {
            "customer": customer,
            "status": {"enum": ["new", "paid", "sent"]},
            f"quantity_{schema}": {"type": "integer", "minimum": 1},
        }
        order = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "order", "schema": order}}
    return json.dumps(body).encode()


KINDS = {
    "no constraint": request(None),
    "the same, streamed": request(None, stream=True),
    "a small schema": request(0),
    "a small schema, a prompt of 60 KB": request(0, prompt=LONG_PROMPT),
    "a schema with a pattern": request(0, pattern=True),
}
UNTARGETED = "a schema with a pattern"  # most of its time is spent in a worker


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


@contextmanager
def proxy(command: list[str], **environment: str) -> Iterator[Target]:
    """A proxy on the last core, once it answers. The mock and this script share the first."""
    port = free_port()
    pinned = ["taskset", "-c", str(CORES[-1]), *command, "--host", "127.0.0.1", "--port", str(port)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(pinned, env=os.environ | environment, stdout=quiet, stderr=quiet) as child:
        try:
            while not _answers(f"http://127.0.0.1:{port}/v1/models"):
                if child.poll() is not None:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.2)
            yield Target(f"http://127.0.0.1:{port}/v1", child.pid)
        finally:
            child.terminate()


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, headers={"Authorization": f"Bearer {KEY}"}).is_success
    except httpx.TransportError:
        return False


@contextmanager
def litellm(program: str, upstream: str) -> Iterator[Target]:
    route = {"model": f"nvidia_nim/{MODEL}", "api_base": upstream, "api_key": "none"}
    config = {
        "model_list": [{"model_name": MODEL, "litellm_params": route}],
        "general_settings": {"master_key": KEY},
        "litellm_settings": {"telemetry": False},
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.yaml")
        path.write_text(json.dumps(config))
        bundled = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
        offline = {f"LITELLM_LOCAL_{name}": "True" for name in bundled}
        tuned = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
        with proxy([program, "--config", str(path), "--telemetry", "False"], **offline, **tuned) as target:
            yield target


def start_proxies(stack: ExitStack, upstream: str, options: argparse.Namespace) -> dict[str, Target]:
    root = upstream.removesuffix("/v1")
    gateway = [*NIMKIT, "gateway", "--url", upstream]
    proxies = {"nimkit": proxy(gateway, NIMKIT_GATEWAY_KEYS=TEAM)}
    if options.baseline:
        packages = os.pathsep.join(str(options.baseline / folder) for folder in ("client", "deploy", "benchmarks"))
        proxies["0.1.0"] = proxy(gateway, NIMKIT_GATEWAY_KEYS=KEY, PYTHONPATH=packages)
    proxies["bare aiohttp"] = proxy([sys.executable, str(Path(__file__).with_name("bare_proxy.py")), root])
    if options.vllm_router:
        metrics = ["--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())]
        flags = ["--policy", "round_robin", "--log-level", "error", "--health-check-endpoint", "/v1/health/ready"]
        proxies["vllm-router"] = proxy([options.vllm_router, "--worker-urls", root, *flags, *metrics])
    if options.litellm:
        proxies["LiteLLM"] = litellm(options.litellm, upstream)
    return {name: stack.enter_context(starting) for name, starting in proxies.items()}


def family(pid: int) -> list[list[str]]:
    """The fields of /proc/PID/stat that follow the name, for a process and its workers."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            stats[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()
    return [stat for own, stat in stats.items() if pid in (own, int(stat[1]))]


def cpu_seconds(pid: int) -> float:
    return sum(int(ticks) for stat in family(pid) for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int) -> float:
    return sum(int(stat[21]) for stat in family(pid)) * os.sysconf("SC_PAGESIZE") / 1e6


async def call(http: aiohttp.ClientSession, target: Target, body: bytes) -> float:
    started = time.perf_counter()
    async with http.post(f"{target.url}/chat/completions", data=body) as response:
        reply = await response.read()
    if response.status != 200:
        sys.exit(f"{target.url} answered {response.status}: {reply[:300]!r}")
    return time.perf_counter() - started


async def flood(http: aiohttp.ClientSession, target: Target, numbers: range, body: Callable[[int], bytes]) -> None:
    left = iter(numbers)

    async def caller() -> None:
        for number in left:
            await call(http, target, body(number))

    await asyncio.gather(*(caller() for _ in range(IN_FLIGHT)))


async def added_ms(http: aiohttp.ClientSession, direct: Target, target: Target, body: bytes, count: int) -> float:
    """One call at a time, taking turns, so that noise falls on both sides."""
    pairs = [(await call(http, direct, body), await call(http, target, body)) for _ in range(count)]
    return 1000 * (median(through for _, through in pairs) - median(straight for straight, _ in pairs))


async def per_core(
    http: aiohttp.ClientSession, proxies: dict[str, Target], body: bytes, count: int
) -> dict[str, float]:
    """The proxies take turns in short rounds, so that noise falls on all alike."""
    for target in proxies.values():
        await flood(http, target, range(100), lambda _: body)
    before = {name: cpu_seconds(target.pid) for name, target in proxies.items()}
    for _ in range(ROUNDS):
        for target in proxies.values():
            await flood(http, target, range(count // ROUNDS), lambda _: body)
    return {name: count / (cpu_seconds(target.pid) - before[name]) for name, target in proxies.items()}


async def speed(http: aiohttp.ClientSession, proxies: dict[str, Target], count: int) -> bool:
    print("requests per CPU-second", *proxies, sep=" | ")
    met = True
    for kind, body in KINDS.items():
        rates = await per_core(http, proxies, body, count)
        print(kind, *(f"{rate:.0f}" for rate in rates.values()), sep=" | ", flush=True)
        for name in LEAST_RATIO.keys() & rates.keys():
            if kind != UNTARGETED and rates["nimkit"] < LEAST_RATIO[name] * rates[name]:
                met = False
    return met


async def latency(http: aiohttp.ClientSession, direct: Target, proxies: dict[str, Target], count: int) -> bool:
    print("added ms, median", *proxies, sep=" | ")
    met = True
    for kind, body in KINDS.items():
        added = {name: await added_ms(http, direct, target, body, count) for name, target in proxies.items()}
        print(kind, *(f"{ms:.2f}" for ms in added.values()), sep=" | ", flush=True)
        met = met and added["nimkit"] < 2
    return met


async def memory(http: aiohttp.ClientSession, gateway: Target, schemas: int) -> bool:
    """Every tenth schema has a pattern, so the workers' caches fill too. Flat is within 10% over the second half."""
    print("different schemas | MB resident, workers included")
    step = schemas // 10
    sizes = []
    for end in range(step, 10 * step + 1, step):
        await flood(http, gateway, range(end - step, end), lambda number: request(number, pattern=number % 10 == 0))
        sizes.append(megabytes(gateway.pid))
        print(f"{end} | {sizes[-1]:.0f}", flush=True)
    return max(sizes[4:]) <= 1.1 * sizes[4]


async def main(options: argparse.Namespace) -> bool:
    os.sched_setaffinity(0, CORES[:1])
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    with ExitStack() as stack:
        direct = Target(stack.enter_context(mock()))
        proxies = start_proxies(stack, direct.url, options)
        async with aiohttp.ClientSession(headers=headers) as http:
            met = [await speed(http, proxies, options.requests)]
            if options.latency_requests:
                met.append(await latency(http, direct, proxies, options.latency_requests))
            if options.schemas:
                met.append(await memory(http, proxies["nimkit"], options.schemas))
            return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--litellm", help="the program, from `pip install 'litellm[proxy]'` in a venv of its own")
    parser.add_argument("--vllm-router", help="the program, from `pip install vllm-router` in a venv of its own")
    parser.add_argument("--baseline", type=Path, help="a checkout of nimkit 0.1.0; it needs httpx-aiohttp")
    parser.add_argument("--requests", type=int, default=5000, help="for each proxy and kind of request")
    parser.add_argument("--latency-requests", type=int, default=300, help="the same, one at a time; 0 skips them")
    parser.add_argument("--schemas", type=int, default=100_000, help="requests of the memory run; 0 skips it")
    sys.exit(0 if asyncio.run(main(parser.parse_args())) else "A target was missed.")
