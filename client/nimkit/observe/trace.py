"""A trace: JSON Lines, one whole record for each call or turn."""

from __future__ import annotations

import json
import logging
import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import orjson

from nimkit.errors import UsageError
from nimkit.observe.record import VERSION, Ending, Record, content, facts
from nimkit.reply.json_lines import JsonLine, read_json_lines

log = logging.getLogger("nimkit")

_RECORD_START = f'{{"version":{VERSION},"time":'
_AS_LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z | orjson.OPT_NON_STR_KEYS


class TraceFile:
    """Each record is one write in append mode, which keeps threads and processes apart without a lock."""

    def __init__(self, path: str | os.PathLike[str], with_content: bool) -> None:
        self._with_content = with_content
        try:
            self._file = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
            # Not closed with the client: calls that it leaves behind still end, and are recorded.
            weakref.finalize(self, os.close, self._file).atexit = False
            self._cut = _ends_inside_a_line(self._file)
        except (OSError, TypeError) as error:
            raise UsageError(f"the trace cannot be written: {error}. Name a file in a writable folder.") from None

    def write(self, ending: Ending) -> None:
        try:
            line = orjson.dumps(content(ending) if self._with_content else facts(ending), option=_AS_LINE)
        except TypeError:  # the prompt is not JSON data, which is also why the call failed
            line = orjson.dumps(facts(ending), option=_AS_LINE)
        if self._cut:
            self._cut = False
            line = b"\n" + line if _ends_inside_a_line(self._file) else line
        if os.write(self._file, line) < len(line):
            self._cut = True
            raise OSError("only part of a record fitted on the disk")


def _ends_inside_a_line(file: int) -> bool:
    if not os.fstat(file).st_size:
        return False
    os.lseek(file, -1, os.SEEK_END)
    return os.read(file, 1) != b"\n"


def read_trace(path: str | os.PathLike[str]) -> Iterator[Record]:
    """Each whole record, in the order in which the calls ended. One that was cut is passed over, with a warning."""
    return trace_records(read_json_lines(path), str(path))


def trace_records(lines: Iterable[JsonLine], file_name: str) -> Iterator[Record]:
    for line in lines:
        record = _last_record(line.raw) if line.fault else line.value
        if record is None and line.raw.startswith((b"{", b"\0")):  # a power cut may leave zeros
            log.warning("%s, line %d: the record is cut, and was passed over", file_name, line.number)
        else:
            yield _checked(record, f"{file_name}, line {line.number},")


def _last_record(line: bytes) -> Any:
    """A writer that was killed may leave half a line, to which another, still running, appends."""
    text = line.decode(errors="replace")  # the cut may have split a character
    start = 0
    while start >= 0:
        with suppress(ValueError, RecursionError):
            return json.loads(text[start:])
        start = text.find(_RECORD_START, start + 1)
    return None


def _checked(record: Any, where: str) -> Record:
    version = record.get("version") if isinstance(record, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise UsageError(f"{where} has version {version}, and this nimkit reads traces up to {VERSION}. Upgrade it.")
    if version != VERSION or "attempts" not in record:
        raise UsageError(f"{where} is not a trace record. Give a file that nimkit wrote as a trace.")
    return dict(record)
