"""What the client and the server were doing while a block ran."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import perf_counter, process_time

from nimkit import NimkitError
from nimkit.protocol import routes
from nimkit.protocol.gauges import read_gauges
from nimkit.types.steps import Deadline, Fetch, Flow, Response
from nimkit_bench.sender import Sender

_TICK_SECONDS = 0.02
_LATE_SECONDS = 0.025
_SAMPLE_SECONDS = 0.5


class Monitor:
    def __init__(self, sender: Sender, *, samples_server: bool) -> None:
        self._sender = sender
        self._routes = list(routes.METRICS) if samples_server else []

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[dict[str, float]]:
        """Yields the block's vitals, which are whole on exit: seconds, and the peak of each server gauge."""
        vitals = {"late_seconds": 0.0}
        began, cpu = perf_counter(), process_time()
        watchers = [asyncio.create_task(_time_the_loop(vitals)), asyncio.create_task(self._sample(vitals))]
        try:
            yield vitals
        finally:
            vitals |= {"seconds": perf_counter() - began, "cpu_seconds": process_time() - cpu}
            for watcher in watchers:
                watcher.cancel()
            await asyncio.wait(watchers)

    async def _sample(self, vitals: dict[str, float]) -> None:
        await asyncio.sleep(_SAMPLE_SECONDS / 5)
        while self._routes:
            with suppress(NimkitError):
                if not (gauges := read_gauges(await self._sender.run(_page(self._routes[0])))):
                    del self._routes[0]
                    continue
                vitals |= {name: max(value, vitals.get(name, 0)) for name, value in gauges.items()}
            await asyncio.sleep(_SAMPLE_SECONDS)


def _page(route: str) -> Flow[str]:
    response: Response = yield Fetch(route, Deadline(5))
    if response.status != 200:
        return ""
    return (response.body or b"").decode(errors="replace")


async def _time_the_loop(vitals: dict[str, float]) -> None:
    """While the loop is late, so is every timestamp that it takes."""
    while True:
        due = perf_counter() + _TICK_SECONDS
        await asyncio.sleep(_TICK_SECONDS)
        if (late := perf_counter() - due) > _LATE_SECONDS:
            vitals["late_seconds"] += late
