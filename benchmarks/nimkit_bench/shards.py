"""The files of a run, through which its shards also keep in step, on one machine or on a shared volume.

records-N.jsonl   a line for each request
shard-N.json      the plan, the vitals of each block, and how the shard ended
.pulse-N          how far the shard is; it changes for as long as the shard lives
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from time import monotonic, strftime
from typing import Any, NamedTuple

from nimkit import UsageError
from nimkit_bench.records import VERSION, Record

PATIENCE_SECONDS = 30.0
PULSE_SECONDS = 0.25
_POLL_SECONDS = 0.005
_ENDED = 10**9
_OUR_FILES = ("records-*.jsonl", "shard-*.json", "summary.json", "report.html", "cells.csv", "requests.csv")


class Pulse(NamedTuple):
    step: int = 0
    sent: int = 0
    beat: int = 0


class Shard:
    def __init__(self, folder: Path, number: int, plan: dict[str, Any]) -> None:
        self.number = number
        self._folder = folder
        self._peers = set(range(plan["settings"]["shards"])) - {number}
        self._pulse = Pulse()
        self.sent = 0
        self.state: dict[str, Any] = {"version": VERSION, "shard": number, "plan": plan, "status": "running"}
        self.state |= {"reason": "", "blocks": [], "left_behind": []}
        try:
            # Unbuffered, so that a record is kept even if the process is killed.
            self._records = records_path(folder, number).open("xb", buffering=0)
        except FileExistsError:
            raise UsageError(f"{folder} holds an earlier run of shard {number}. Choose another --out.") from None
        self.save()

    def keep(self, record: Record) -> None:
        self._records.write(record.line())
        self.sent += not record.repair

    def save(self) -> None:
        _replace(self._folder / f"shard-{self.number}.json", json.dumps(self.state))

    def end(self, status: str, reason: str = "") -> None:
        self._records.close()
        self.state |= {"status": status, "reason": reason}
        self.save()
        self._publish(_ENDED)

    async def live(self, progress: Callable[[int], object]) -> None:
        while True:
            self._publish(self._pulse.step)
            progress(self.sent)
            await asyncio.sleep(PULSE_SECONDS)

    async def meet(self) -> None:
        """Wait until every living shard is here too, or they would load the server with different cells."""
        self._publish(self._pulse.step + 1)
        waiting = {peer: (Pulse(), monotonic()) for peer in self._peers}
        while waiting:
            for peer, (before, since) in list(waiting.items()):
                pulse = read_pulse(self._folder, peer)
                if pulse.step >= self._pulse.step:
                    del waiting[peer]
                elif pulse != before:
                    waiting[peer] = pulse, monotonic()
                elif monotonic() - since > PATIENCE_SECONDS:
                    del waiting[peer]
                    self._peers.remove(peer)
                    self.state["left_behind"].append(peer)
            await asyncio.sleep(_POLL_SECONDS if waiting else 0)

    def _publish(self, step: int) -> None:
        self._pulse = Pulse(step, self.sent, self._pulse.beat + 1)
        if self._peers:
            _replace(self._folder / f".pulse-{self.number}", json.dumps(self._pulse))


def records_path(folder: Path, shard: int) -> Path:
    return folder / f"records-{shard}.jsonl"


def read_pulse(folder: Path, shard: int) -> Pulse:
    with suppress(OSError, ValueError):
        return Pulse(*json.loads((folder / f".pulse-{shard}").read_bytes()))
    return Pulse()


def clear_pulses(folder: Path) -> None:
    for path in folder.glob(".pulse-*"):
        path.unlink()


def set_aside(folder: Path) -> Path | None:
    """Move an earlier run's files into a folder of their own, so that a new run overwrites nothing."""
    clear_pulses(folder)
    if not (earlier := [path for pattern in _OUR_FILES for path in folder.glob(pattern)]):
        return None
    aside = Path(mkdtemp(prefix=strftime("before-%Y%m%d-%H%M%S-"), dir=folder))
    for path in earlier:
        path.rename(aside / path.name)
    return aside


def read_versioned(path: Path, *keys: str) -> dict[str, Any]:
    try:
        data = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not valid JSON ({error}).") from None
    if not isinstance(data, dict) or data.get("version") != VERSION or not set(keys) <= set(data):
        raise UsageError(f"{path} was not written by this release of `nimkit bench` (format version {VERSION}).")
    return data


@contextmanager
def as_written(*paths: Path) -> Iterator[None]:
    """Around the use of stored results, which may have been edited, or mixed with another run's, since."""
    try:
        yield
    except (KeyError, TypeError) as error:
        raise UsageError(
            f"the results in {' or '.join(map(str, paths))} are not as one run of `nimkit bench` wrote them "
            f"({error!r}). Copy them again, unchanged."
        ) from error


def read_states(folder: Path) -> list[dict[str, Any]]:
    states = [read_versioned(path, "shard", "plan", "status", "blocks") for path in folder.glob("shard-*.json")]
    if not states:
        raise UsageError(f"{folder} holds no shard-N.json. Name the folder that the shards had as --out.")
    first, *others = states = sorted(states, key=lambda state: state["shard"])
    for other in others:
        if parts := [part for part, value in first["plan"].items() if other["plan"].get(part) != value]:
            raise UsageError(
                f"shards {first['shard']} and {other['shard']} in {folder} are not of one run: "
                f"their {' and '.join(parts)} differ. Give all shards the same flags, and each run a new folder."
            )
    return states


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f".draft-{path.name}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
