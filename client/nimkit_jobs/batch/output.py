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
from typing import BinaryIO, NamedTuple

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
    lacks_dropped_values: bool


class Output:
    """A line is known by its offset in the file."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._file = file

    @classmethod
    @contextmanager
    def locked(cls, path: Path) -> Iterator[Output]:
        """The lock is the kernel's, so it ends with the process however that ends."""
        check_place(path)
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
                    lacks_dropped_values=bool(entry.get("dropped")) and "dropped_values" not in entry,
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

    def extend(self, lines: Iterable[bytes]) -> None:
        """They are on the disk when this returns."""
        if _ends_in_a_cut_line(self._file):
            self._file.write(b"\n")
        self._file.writelines(lines)
        _sync(self._file)

    def line_at(self, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.readline().removeprefix(BOM_UTF8).strip() + b"\n"

    def set_aside(self, offsets: Iterator[int], out: Path) -> Path | None:
        """Keep answers that no row wants any more in a file beside `out`."""
        first = next(offsets, None)
        if first is None:
            return None
        aside = superseded_of(out)
        with aside.open("a+b") as file:
            shutil.copymode(self._path, aside)
            Output(aside, file).extend(map(self.line_at, chain([first], offsets)))
        return aside

    def replace(self, lines: Iterable[bytes]) -> None:
        with replacing(self._path, like=self._path) as file:
            file.writelines(lines)


def superseded_of(out: Path) -> Path:
    target = out.resolve()
    return target.with_name(f"{target.name}.superseded")


def check_place(path: Path) -> None:
    if path == Path("-") or (path.exists() and not path.is_file()):
        raise UsageError(f"{path} is not a regular file, and a rerun must read --out back. Name a file.")
    if not path.parent.is_dir():
        raise UsageError(f"there is no folder {path.parent}. Make it, or name another --out.")


@contextmanager
def replacing(path: Path, like: Path) -> Iterator[BinaryIO]:
    """A new file with the permissions of `like`. It takes the place of `path` once it is whole."""
    draft = path.with_name(f".{path.name}.draft")  # one name, so that killed runs leave no litter
    with draft.open("wb") as file:
        shutil.copymode(like, draft)
        yield file
        _sync(file)
    draft.replace(path)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _ends_in_a_cut_line(file: BinaryIO) -> bool:
    """As a killed run leaves it."""
    file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
    return file.read(1) not in (b"", b"\n")
