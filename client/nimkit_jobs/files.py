"""The files that commands are given: contracts, JSON or YAML documents, and JSON Lines."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nimkit.errors import OutputError, UsageError
from nimkit.reply import decode
from nimkit.reply.json_lines import json_lines
from nimkit_jobs.schema_file import schema_at, schema_in
from nimkit_jobs.text_file import FilePath, TextFile
from nimkit_jobs.user_code import is_reference, load_object

log = logging.getLogger("nimkit")

YAML_SUFFIXES = (".yaml", ".yml")


def load_contract(reference: str) -> Any:
    """The JSON Schema in a JSON or YAML file, or the type that `module:Type` or `file.py:Type` names."""
    path, pointer = split_pointer(reference)
    if is_reference(reference):
        contract = load_object(reference)
        if isinstance(contract, dict):
            return schema_in(contract, reference)
        return contract
    if reference.endswith(".py"):
        raise UsageError(f"name the type in {reference} too, as in {reference}:Order.")
    if not Path(path).exists():
        raise UsageError(f"there is no file {path}. Give a JSON or YAML schema file, or module:Type.")
    file = TextFile(path)
    warn_of_encoding(file)
    document = read_document(file)
    return schema_in(schema_at(document, pointer, path) if pointer else document, reference)


def split_pointer(reference: str) -> tuple[str, str]:
    """The file and the place in it, of `openapi.yaml#/components/schemas/Order`."""
    path, mark, pointer = reference.rpartition("#")
    if not mark or Path(reference).exists():
        return reference, ""
    return path, pointer


def warn_of_encoding(file: TextFile) -> None:
    if file.encoding_note:
        log.warning("%s", file.encoding_note)


def read_document(file: TextFile) -> Any:
    """The data in a JSON or YAML file. Where its name does not say which, as with a pipe, its first line does."""
    is_json = file.suffix == ".json" or file.first_line().startswith(("{", "["))
    if is_json and file.suffix not in YAML_SUFFIXES:
        return _read_json(file)
    from nimkit_jobs.plain_yaml import load  # slow to import

    return load(file.read(), file.name)


def _read_json(file: TextFile, advice: str = "") -> Any:
    try:
        return decode(file.read())
    except OutputError as error:
        raise UsageError(f"{file.name} is not valid JSON: {error.problems[0]}.{advice}") from None


def read_json_lines(path: FilePath, text_key: str | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """`json_objects`, for a file that is not open yet."""
    file = TextFile(path)
    warn_of_encoding(file)
    return json_objects(file, text_key)


def json_objects(file: TextFile, text_key: str | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a file, with its line number. With `text_key`, a bare string stands for {text_key: string}."""
    for number, row in _json_rows(file):
        if text_key and isinstance(row, str):
            row = {text_key: row}
        if not isinstance(row, dict):
            raise UsageError(f"{file.name}, line {number}, is not a JSON object. Write one object on each line.")
        yield number, row


def _json_rows(file: TextFile) -> Iterator[tuple[int, Any]]:
    """The value on each line or, where the file is one JSON array, its items, which then count as lines."""
    if file.first_line().startswith("["):
        yield from enumerate(_read_json(file, " Write one array, or one object on each line."), 1)
        return
    for line in json_lines((text.strip().encode() for text in file.lines()), decode):
        if line.fault:
            fault = line.fault.replace(" at line 1, column", " at column")
            raise UsageError(
                f"{file.name}, line {line.number}, is not valid JSON: {fault}. Write one whole object on each line."
            )
        yield line.number, line.value
