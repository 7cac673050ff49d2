"""What the gateway costs: added latency, requests per core beside the LiteLLM proxy, and memory over many schemas.

    python benchmarks/gateway_cost.py [--litellm PATH] [--schemas 100000]

Linux only. The server is the mock, so no figure says anything of a model. Exits with 1 if a target is missed.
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

KEY, MODEL = "sk-benchmark", "nimkit/mock"
IN_FLIGHT = 32


class Target(NamedTuple):
    url: str
    pid: int = 0


def request(schema: int | None, *, pattern: bool = False) -> bytes:
    """With no constraint, or with the schema of that number. A pattern sends the work to a worker process."""
    body: dict[str, Any] = {"model": MODEL, "messages": [{"role": "user", "content": "Ada wants 14 bolts."}]}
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


KINDS = {"no constraint": request(None), "schema": request(0), "schema with a pattern": request(0, pattern=True)}


@contextmanager
def proxy(command: list[str], **environment: str) -> Iterator[Target]:
    """A proxy on the last core, once it answers. The mock and this script share the first."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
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


async def added_ms(http: aiohttp.ClientSession, direct: Target, target: Target, body: bytes) -> float:
    """One call at a time, taking turns, so that noise falls on both sides."""
    pairs = [(await call(http, direct, body), await call(http, target, body)) for _ in range(500)]
    return 1000 * (median(through for _, through in pairs) - median(straight for straight, _ in pairs))


async def per_core(http: aiohttp.ClientSession, target: Target, body: bytes, count: int = 1000) -> float:
    await flood(http, target, range(100), lambda _: body)
    before = cpu_seconds(target.pid)
    await flood(http, target, range(count), lambda _: body)
    return count / (cpu_seconds(target.pid) - before)


async def speed(http: aiohttp.ClientSession, direct: Target, gateway: Target, peer: Target | None) -> bool:
    print("request | added ms, median | requests per CPU-second | LiteLLM: added ms | LiteLLM: requests | ratio")
    met = True
    for kind, body in KINDS.items():
        rate = await per_core(http, gateway, body)
        added = await added_ms(http, direct, gateway, body)
        row = f"{kind} | {added:.2f} | {rate:.0f}"
        met = met and added < 2
        if peer:
            peer_rate = await per_core(http, peer, body)
            peer_added = await added_ms(http, direct, peer, body)
            row += f" | {peer_added:.2f} | {peer_rate:.0f} | {rate / peer_rate:.1f}x"
            met = met and rate >= 2 * peer_rate
        print(row, flush=True)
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
        gateway = stack.enter_context(proxy([*NIMKIT, "gateway", "--url", direct.url], NIMKIT_GATEWAY_KEYS=KEY))
        peer = stack.enter_context(litellm(options.litellm, direct.url)) if options.litellm else None
        async with aiohttp.ClientSession(headers=headers) as http:
            is_fast = await speed(http, direct, gateway, peer)
            if not options.schemas:
                return is_fast
            is_flat = await memory(http, gateway, options.schemas)
            return is_fast and is_flat


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--litellm", help="the program, from `pip install 'litellm[proxy]'` in a venv of its own")
    parser.add_argument("--schemas", type=int, default=100_000, help="requests of the memory run; 0 skips it")
    sys.exit(0 if asyncio.run(main(parser.parse_args())) else "A target was missed.")
