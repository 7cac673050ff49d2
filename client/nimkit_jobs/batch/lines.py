"""The lines of an output file. Version 1 holds the model's reply, and version 2 the value that the type built."""

from __future__ import annotations

import json
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import Any

from nimkit.errors import UsageError
from nimkit.reply.json_lines import JsonLine
from nimkit.schema.nodes import compact
from nimkit.schema.numbers import read_exactly, write_exactly
from nimkit_jobs.answers import one_line

VERSION = 2

_VERSIONS = (1, VERSION)
_STARTS = [b'{"version":%d,"id":' % version for version in _VERSIONS]
_WHOLE_HEAD = re.compile(rb'\{"version":\d+,"id":.{1,999}?,"hash":"[0-9a-f]{32}",')


def value_line(
    id: str | int, hash: str, value_json: str, repairs: int = 0, findings: Mapping[str, Any] | None = None
) -> bytes:
    body = f'"value":{value_json}'
    if repairs:
        body += f',"repairs":{repairs}'
    for key, found in (findings or {}).items():
        body += f',"{key}":{one_line(compact(found))}'
    return _line(id, hash, body)


def error_line(id: str | int, hash: str, kind: str, message: str) -> bytes:
    error = json.dumps({"kind": kind, "message": message}, separators=(",", ":"))
    return _line(id, hash, f'"error":{error}')


def value_json_of(line: bytes) -> str:
    """With every digit."""
    return write_exactly(read_exactly(line.decode())["value"])


def final_line(line: bytes, id: str | int, input_json: str | None, *, dropped_values: bool) -> bytes:
    """The line of an answer, for the row that now has its prompt, and with only what this run was asked to write."""
    may_have_unwanted = b'"input":' in line or (not dropped_values and b'"dropped_values":' in line)
    if may_have_unwanted or not line.startswith(_head(id).encode()):
        unwanted = ["input"] if dropped_values else ["input", "dropped_values"]
        entry = {key: held for key, held in read_exactly(line.decode()).items() if key not in unwanted}
        line = f"{one_line(write_exactly({**entry, 'id': id}))}\n".encode()
    if input_json is None:
        return line
    return line.removesuffix(b"}\n") + f',"input":{one_line(input_json)}}}\n'.encode()


def begins_like_a_line(start: bytes) -> bool:
    return start.removeprefix(BOM_UTF8).lstrip().startswith(b"{")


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
            f"{file_name}, line {line.number}, was not written by nimkit, so the file is left as it is. "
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
