"""One interface under load, in a process of its own."""

import asyncio
import json
import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import nimkit

from .tickets import SCHEMA, Ticket, answer, conforms, prompt

_SAMPLES = 20
_SETTLED = 0.2  # by this share of a run, pools and caches have filled
_GROWTH = 0.05
_ERRORS = 0.02  # a refusal is final, and now and then every retry meets a fault
_IN_FLIGHT = {"async map": 256, "sync map": 32, "async streams": 64, "sync streams": 1}


@dataclass
class Tally:
    interface: str
    calls: int
    right: int = 0
    wrong: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    seconds: float = 0
    megabytes: list[float] = field(default_factory=list)
    connections: list[int] = field(default_factory=list)
    left_open: int = 0

    def __post_init__(self) -> None:
        self._seen = bytearray(self.calls)
        self._other_sockets = _sockets()

    def check(self, number: int, outcome: nimkit.Result[object] | nimkit.NimkitError) -> None:
        self._seen[number] += 1
        if isinstance(outcome, nimkit.NimkitError):
            self.errors[getattr(outcome, "kind", type(outcome).__name__)] += 1
        else:
            value = outcome.value.model_dump() if isinstance(outcome.value, Ticket) else outcome.value
            if conforms(value) and value == answer(number) == json.loads(outcome.json):
                self.right += 1
            else:
                self.wrong += 1
        if number % max(1, self.calls // _SAMPLES) == 0 or number == self.calls - 1:
            self.megabytes.append(_megabytes())
            self.connections.append(self.open_connections())

    def open_connections(self) -> int:
        return _sockets() - self._other_sockets

    @property
    def lost(self) -> int:
        """Prompts that did not get exactly one outcome."""
        return self.calls - self._seen.count(1)

    @property
    def settled_megabytes(self) -> float:
        return self.megabytes[int(_SETTLED * len(self.megabytes))]

    @property
    def passed(self) -> bool:
        flat = self.megabytes[-1] <= self.settled_megabytes * (1 + _GROWTH)
        bounded = max(self.connections) <= _IN_FLIGHT[self.interface]
        answered = self.errors.total() <= 1 + _ERRORS * self.calls
        return flat and bounded and answered and not (self.wrong or self.lost or self.left_open)


def soak(interface: str, calls: int, url: str) -> Tally:
    async def run() -> Tally:
        tally, started = Tally(interface, calls), perf_counter()
        await _DRIVERS[interface](tally, url, _IN_FLIGHT[interface])
        await asyncio.sleep(0.1)  # a loop closes its sockets a moment later
        tally.seconds, tally.left_open = perf_counter() - started, tally.open_connections()
        return tally

    return asyncio.run(run())


async def _async_map(tally: Tally, url: str, in_flight: int) -> None:
    async with nimkit.AsyncClient(url) as client:
        number = 0
        async for outcome in client.map(Ticket, map(prompt, range(tally.calls)), in_flight):
            tally.check(number, outcome)
            number += 1


async def _sync_map(tally: Tally, url: str, in_flight: int) -> None:
    with nimkit.Client(url) as client:
        for number, outcome in enumerate(client.map(SCHEMA, map(prompt, range(tally.calls)), in_flight)):
            tally.check(number, outcome)


async def _async_streams(tally: Tally, url: str, in_flight: int) -> None:
    numbers = iter(range(tally.calls))

    async def lane() -> None:
        for number in numbers:
            try:
                async with client.stream(Ticket, prompt(number)) as stream:
                    tally.check(number, await stream.result())
            except nimkit.NimkitError as error:
                tally.check(number, error)

    async with nimkit.AsyncClient(url) as client:
        await asyncio.gather(*(lane() for _ in range(in_flight)))


async def _sync_streams(tally: Tally, url: str, in_flight: int) -> None:
    with nimkit.Client(url) as client:
        for number in range(tally.calls):
            try:
                with client.stream(SCHEMA, prompt(number)) as stream:
                    tally.check(number, stream.result())
            except nimkit.NimkitError as error:
                tally.check(number, error)


_DRIVERS = {
    "async map": _async_map,
    "sync map": _sync_map,
    "async streams": _async_streams,
    "sync streams": _sync_streams,
}


def _megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _sockets() -> int:
    count = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # closed since it was listed
            if descriptor.readlink().name.startswith("socket:"):
                count += 1
    return count
