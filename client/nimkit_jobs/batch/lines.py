"""The lines of an output file. Version 1 holds the model's reply, and version 2 the value that the type built."""

from __future__ import annotations

import json
import re
from typing import Any

from nimkit.errors import UsageError
from nimkit.reply.json_lines import JsonLine
from nimkit.schema.numbers import read_exactly, write_exactly
from nimkit_jobs.answers import one_line

VERSION = 2

_VERSIONS = (1, VERSION)
_STARTS = [b'{"version":%d,"id":' % version for version in _VERSIONS]
_WHOLE_HEAD = re.compile(rb'\{"version":\d+,"id":.{1,999}?,"hash":"[0-9a-f]{32}",')


def value_line(id: str | int, hash: str, value_json: str, repairs: int = 0) -> bytes:
    if repairs:
        return _line(id, hash, f'"value":{value_json},"repairs":{repairs}')
    return _line(id, hash, f'"value":{value_json}')


def error_line(id: str | int, hash: str, kind: str, message: str) -> bytes:
    error = json.dumps({"kind": kind, "message": message}, separators=(",", ":"))
    return _line(id, hash, f'"error":{error}')


def value_json_of(line: bytes) -> str:
    """With every digit."""
    return write_exactly(read_exactly(line.decode())["value"])


def with_id(line: bytes, id: str | int) -> bytes:
    """The line of an answer, for the row that now has its prompt."""
    if line.startswith(_head(id).encode()):
        return line
    entry = {**read_exactly(line.decode()), "id": id}
    return f"{one_line(write_exactly(entry))}\n".encode()


def entry_of(line: JsonLine, file_name: str, *, follows_our_lines: bool) -> dict[str, Any] | None:
    """What the line says; None if a killed run cut it. A line that is not ours is refused."""
    if line.fault:
        if _WHOLE_HEAD.search(line.raw, 1):  # taken for one cut line, the values in it would be lost
            raise UsageError(f"{file_name}, line {line.number}, is several lines run together. Split it.")
        begins_like_ours = any(start.startswith(line.raw.strip()[: len(start)]) for start in _STARTS)
        if begins_like_ours or (follows_our_lines and line.is_cut):
            return None
    entry = line.value if isinstance(line.value, dict) else {}
    if not (entry.keys() >= {"version", "id", "hash"} and entry.keys() & {"value", "error"}):
        raise UsageError(
            f"{file_name}, line {line.number}, was not written by `nimkit generate`, so the file is left as it is. "
            "Name another --out."
        )
    if entry["version"] not in _VERSIONS:
        raise UsageError(
            f"{file_name} has format version {entry['version']!r}, and this nimkit reads up to {VERSION}. Upgrade it."
        )
    return entry


def _head(id: str | int) -> str:
    return f'{{"version":{VERSION},"id":{json.dumps(id)},'


def _line(id: str | int, hash: str, body: str) -> bytes:
    return f'{_head(id)}"hash":"{hash}",{body}}}\n'.encode()
