"""Client CPU for a call with no trace, with one, and with content, on the zero-latency mock.

Run `python benchmarks/trace_cost.py`. It fails if a trace adds 10% or more.
"""

from __future__ import annotations

import asyncio
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import isawaitable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from pydantic import BaseModel, create_model

from nimkit import AsyncClient, Client

ROUNDS, CALLS, LIMIT = 60, 25, 0.10


class Order(BaseModel):
    customer: str
    item: str
    quantity: int


def wide_contract() -> Any:
    parts: dict[str, Any] = {f"part{n}": (create_model(f"Part{n}", __base__=Order), ...) for n in range(40)}
    return create_model("Catalogue", **parts)


@contextmanager
def mock_server() -> Iterator[str]:
    """In a process of its own, so that this one's CPU time is the client's."""
    command = [sys.executable, "-m", "nimkit_cli", "mock", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


async def cpu_per_call(client: Any, contract: Any, prompt: str) -> float:
    started = process_time()
    for _ in range(CALLS):
        if isawaitable(outcome := client.generate(contract, prompt)):
            await outcome
    return (process_time() - started) / CALLS


async def compare(kind: Any, url: str, trace: Path, contract: Any, prompt: str) -> tuple[float, list[float]]:
    """The plain cost, and the share that each trace adds. The three take turns, so that noise hits them alike."""
    clients = [kind(url), kind(url, trace=trace), kind(url, trace=trace, trace_content=True)]
    rounds = [[await cpu_per_call(client, contract, prompt) for client in clients] for _ in range(ROUNDS)]
    for client in clients:
        if isawaitable(closing := client.close()):
            await closing
    added = [median(costs[traced] / costs[0] - 1 for costs in rounds) for traced in (1, 2)]
    return median(costs[0] for costs in rounds), added


def main() -> int:
    workloads = {"small": (Order, "Ada wants 14 bolts."), "large": (wide_contract(), "Ada wants 14 bolts. " * 500)}
    worst = 0.0
    with mock_server() as url, TemporaryDirectory() as folder:
        print(f"{'client':12}{'call':8}{'no trace':>10}{'trace':>9}{'content':>9}")
        for kind in (Client, AsyncClient):
            for size, workload in workloads.items():
                plain, added = asyncio.run(compare(kind, url, Path(folder, "trace.jsonl"), *workload))
                print(f"{kind.__name__:12}{size:8}{plain * 1e6:7.0f} µs{added[0]:+9.1%}{added[1]:+9.1%}", flush=True)
                worst = max(worst, *added)
    return int(worst >= LIMIT)


if __name__ == "__main__":
    sys.exit(main())
