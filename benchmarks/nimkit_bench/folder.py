"""The folder of a run, and who may write to it.

records-N.jsonl   a line for each request
shard-N.json      the plan, the vitals of each block, and how the shard ended
.pulse-N          how far the shard is; it changes for as long as the shard lives
.lock             held by a whole run alone, or by shards and `merge` together
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from time import monotonic, sleep, strftime
from typing import IO, Any, NamedTuple

from nimkit import NimkitError, UsageError

PULSE_SECONDS = 0.25
WATCH_SECONDS = 3.0
REPORT_FILES = ("summary.json", "report.html", "cells.csv", "requests.csv")
RUN_FILES = ("records-*.jsonl", "shard-*.json", *REPORT_FILES)


class FolderTaken(NimkitError):
    """A running shard's files were removed, or replaced by another run's."""


class Pulse(NamedTuple):
    step: int = 0
    sent: int = 0
    beat: int = 0
    launch: str = ""


def records_path(folder: Path, shard: int) -> Path:
    return folder / f"records-{shard}.jsonl"


def state_path(folder: Path, shard: int) -> Path:
    return folder / f"shard-{shard}.json"


def pulse_path(folder: Path, shard: int) -> Path:
    return folder / f".pulse-{shard}"


def read_pulse(folder: Path, shard: int) -> Pulse:
    with suppress(OSError, ValueError):
        return Pulse(*json.loads(pulse_path(folder, shard).read_bytes()))
    return Pulse()


def clear_pulses(folder: Path) -> None:
    for path in folder.glob(".pulse-*"):
        path.unlink(missing_ok=True)


def launch_of(folder: Path, shard: int) -> str | None:
    """The id of the command that wrote a shard's files."""
    launch: str | None = _peek(state_path(folder, shard)).get("launch")
    return launch


def check_owner(folder: Path, shard: int, launch: str) -> None:
    if launch_of(folder, shard) != launch:
        raise FolderTaken(
            f"this run's files in {folder} were removed or replaced while it ran. "
            "Run it again, with an --out of its own."
        )


@contextmanager
def locked(folder: Path, *, alone: bool) -> Iterator[None]:
    with (folder / ".lock").open("a+b") as file:
        if not _try_lock(file, alone=alone):
            raise _in_use(folder)
        if alone and _has_live_shard(folder):
            raise _in_use(folder)
        yield


def set_aside(folder: Path, patterns: Sequence[str]) -> Path | None:
    """Move an earlier run's files into a folder of their own, so that a new run overwrites nothing."""
    earlier = [path for pattern in patterns for path in folder.glob(pattern)]
    if not earlier:
        return None
    aside = Path(mkdtemp(prefix=strftime("before-%Y%m%d-%H%M%S-"), dir=folder))
    for path in earlier:
        with suppress(FileNotFoundError):  # another shard was quicker
            path.rename(aside / path.name)
    return aside


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".draft-{path.name}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def earlier_run(folder: Path, shard: int) -> UsageError:
    return UsageError(f"{folder} holds an earlier run of shard {shard}. Choose another --out.")


def _in_use(folder: Path) -> UsageError:
    return UsageError(f"another `nimkit bench` is writing to {folder}. Wait for it to end, or give each its own --out.")


def _try_lock(file: IO[bytes], *, alone: bool) -> bool:
    """False if another process holds it. Where there are no locks, the pulses must do."""
    if sys.platform == "win32":
        return True
    import fcntl

    kind = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # some network file systems have none
        return True
    return True


def _has_live_shard(folder: Path) -> bool:
    """A lock may not reach another machine. A shard that says it runs is alive if its pulse changes."""
    states = map(_peek, folder.glob("shard-*.json"))
    running = [state["shard"] for state in states if state.get("status") == "running" and "shard" in state]
    if not running:
        return False
    before = [read_pulse(folder, shard) for shard in running]
    until = monotonic() + WATCH_SECONDS
    while monotonic() < until:
        sleep(PULSE_SECONDS)
        if [read_pulse(folder, shard) for shard in running] != before:
            return True
    return False


def _peek(path: Path) -> dict[str, Any]:
    """A shard's state, unchecked. It is empty if the file is missing or broken."""
    with suppress(FileNotFoundError, ValueError):
        state = json.loads(path.read_bytes())
        if isinstance(state, dict):
            return state
    return {}
