"""The one reader of JSON Lines. What to do about a bad line is the caller's to decide."""

from __future__ import annotations

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from nimkit.errors import OutputError, UsageError


class JsonLine(NamedTuple):
    """A line that is not blank. It has a `value`, or else a `fault` that says why it is not JSON."""

    number: int
    offset: int
    """In bytes from the start of the file."""
    raw: bytes
    """With its line end, but with no byte order mark."""
    value: Any = None
    fault: str | None = None

    @property
    def is_cut(self) -> bool:
        """Whether it may be the half of a last line that a killed writer left."""
        return self.fault is not None and not self.raw.endswith((b"\n", b"\r"))


def read_json_lines(path: str | PathLike[str]) -> Iterator[JsonLine]:
    """The lines of a UTF-8 file. It is read once, so it may be a pipe."""
    try:
        # Text mode knows every kind of line end, and Latin-1 gives each byte back as it was.
        file = Path(path).open(encoding="latin-1", newline="")  # noqa: SIM115  # closed below
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    with file:
        yield from json_lines(line.encode("latin-1") for line in file)


def json_lines(lines: Iterable[bytes], decode: Callable[[str], Any] = json.loads) -> Iterator[JsonLine]:
    """Each of `lines` that is not blank. `decode` refuses a text by raising `ValueError` or `OutputError`."""
    offset = 0
    for number, line in enumerate(lines, 1):
        raw = line.removeprefix(BOM_UTF8)  # on any line, since files get joined
        if raw.strip():
            try:
                found = JsonLine(number, offset, raw, value=decode(raw.decode().strip()))
            except OutputError as error:
                found = JsonLine(number, offset, raw, fault=str(error.problems[0]))
            except (ValueError, RecursionError) as error:
                found = JsonLine(number, offset, raw, fault=str(error))
            yield found
        offset += len(line)
