"""The output file. Answers are appended as they come; only a finished run replaces it, atomically."""

from __future__ import annotations

import fcntl
import os
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from nimkit.errors import UsageError
from nimkit.reply.json_lines import json_lines
from nimkit_jobs.batch.lines import entry_of


class Stored(NamedTuple):
    """A line of an earlier run."""

    offset: int
    id: str
    hash: str
    version: int
    has_value: bool
    repairs: int


class Output:
    """A line is known by its offset in the file."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._file = file

    @classmethod
    @contextmanager
    def locked(cls, path: Path) -> Iterator[Output]:
        """The lock is the kernel's, so it ends with the process however that ends."""
        if path == Path("-") or (path.exists() and not path.is_file()):
            raise UsageError(f"{path} is not a regular file, and a rerun must read --out back. Name a file.")
        if not path.parent.is_dir():
            raise UsageError(f"there is no folder {path.parent}. Make it, or name another --out.")
        with path.open("a+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_taken = not os.path.samestat(os.fstat(file.fileno()), path.stat())  # replaced a moment ago
            except BlockingIOError:
                is_taken = True
            if is_taken:
                raise UsageError(f"another run is writing {path}. Wait for it to end, or name another --out.")
            yield cls(path.resolve(), file)

    def stored(self) -> Iterator[Stored]:
        """Each whole line. Once all the file is known as ours, a cut last line is removed."""
        self._file.seek(0)
        is_ours = False
        line = entry = None
        for line in json_lines(self._file):
            entry = entry_of(line, str(self._path), follows_our_lines=is_ours)
            if entry:
                is_ours = True
                yield Stored(
                    offset=line.offset,
                    id=str(entry["id"]),
                    hash=str(entry["hash"]),
                    version=entry["version"],
                    has_value="value" in entry,
                    repairs=entry.get("repairs", 0),
                )
        if line and not line.raw.endswith(b"\n"):
            if entry:
                self.append(b"\n")
            else:
                self._file.truncate(line.offset)

    def append(self, line: bytes) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(line)
        self._file.flush()
        return offset

    def line_at(self, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.readline().removeprefix(BOM_UTF8).strip() + b"\n"

    def set_aside(self, offsets: Iterator[int]) -> Path | None:
        """Keep answers that no row wants any more in a file beside this one."""
        first = next(offsets, None)
        if first is None:
            return None
        aside = self._path.with_name(f"{self._path.name}.superseded")
        with self._durable(aside, "a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read(1) not in (b"", b"\n"):  # a killed run cut its last line
                file.write(b"\n")
            file.writelines(map(self.line_at, chain([first], offsets)))
        return aside

    def replace(self, lines: Iterable[bytes]) -> None:
        draft = self._path.with_name(f".{self._path.name}.draft")  # one name, so that killed runs leave no litter
        with self._durable(draft, "wb") as file:
            file.writelines(lines)
        draft.replace(self._path)

    @contextmanager
    def _durable(self, path: Path, mode: str) -> Iterator[Any]:
        with path.open(mode) as file:
            shutil.copymode(self._path, path)
            yield file
            file.flush()
            os.fsync(file.fileno())
