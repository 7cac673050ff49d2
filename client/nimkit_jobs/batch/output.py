"""The output file. Answers are appended as they come; only a finished run replaces it, atomically."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from nimkit.errors import NimkitError, UsageError
from nimkit.observe import kind_of
from nimkit.schema.numbers import read_exactly, write_exactly
from nimkit.types.result import Result

VERSION = 1

_LINE_START = b'{"version":%d,"id":' % VERSION
_WHOLE_HEAD = re.compile(rb'\{"version":\d+,"id":.{1,999}?,"hash":"[0-9a-f]{32}",')
_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.)*+")|\s+')
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # allowed in a JSON string, yet many readers split lines there


def one_line(text: str) -> str:
    """A JSON text without its white space. It is not decoded, so every digit stays."""
    return _LINE_BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", _STRING_OR_SPACE.sub(r"\1", text))


def line_for(id: str | int, hash: str, outcome: Result[Any] | NimkitError) -> bytes:
    if isinstance(outcome, Result):
        body = f'"value":{one_line(outcome.json)}'
    else:
        body = '"error":' + json.dumps({"kind": kind_of(outcome), "message": str(outcome)}, separators=(",", ":"))
    return _LINE_START + f'{json.dumps(id)},"hash":"{hash}",{body}}}\n'.encode()


def with_id(line: bytes, id: str | int) -> bytes:
    """The line of an answer, for the row that now has its prompt."""
    if line.startswith(b"%b%b," % (_LINE_START, json.dumps(id).encode())):
        return line
    return f"{one_line(write_exactly({**read_exactly(line.decode()), 'id': id}))}\n".encode()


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
                taken = not os.path.samestat(os.fstat(file.fileno()), path.stat())  # replaced a moment ago
            except BlockingIOError:
                taken = True
            if taken:
                raise UsageError(f"another run is writing {path}. Wait for it to end, or name another --out.")
            yield cls(path.resolve(), file)

    def successes(self) -> Iterator[tuple[int, str, str]]:
        """The offset, id and hash of each value. Once all the file is known as ours, a cut last line is removed."""
        self._file.seek(0)
        offset, ours, line, entry = 0, False, b"\n", None
        for number, line in enumerate(self._file, 1):
            if entry := self._entry(line, number, cut=ours and not line.endswith(b"\n")):
                ours = True
                if "value" in entry:
                    yield offset, str(entry["id"]), str(entry["hash"])
            offset += len(line)
        if not line.endswith(b"\n"):
            if entry:
                self.append(b"\n")
            else:
                self._file.truncate(offset - len(line))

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
        if (first := next(offsets, None)) is None:
            return None
        aside = self._path.with_name(f"{self._path.name}.superseded")
        with self._durable(aside, "a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read(1) not in (b"", b"\n"):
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

    def _entry(self, line: bytes, number: int, cut: bool) -> dict[str, Any] | None:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            if _WHOLE_HEAD.search(line, 1):  # taken for one cut line, the values in it would be lost
                raise UsageError(f"{self._path}, line {number}, is several lines run together. Split it.") from None
            if cut or _LINE_START.startswith(line.strip()[: len(_LINE_START)]):
                return None
            entry = None
        fields = entry.keys() if isinstance(entry, dict) else set()
        if not (fields >= {"version", "id", "hash"} and fields & {"value", "error"}):
            raise UsageError(
                f"{self._path}, line {number}, was not written by `nimkit generate`, so the file is left as it is. "
                "Name another --out."
            )
        if entry["version"] != VERSION:
            raise UsageError(f"{self._path} has format version {entry['version']!r}, not {VERSION}. Upgrade nimkit.")
        return dict(entry)
