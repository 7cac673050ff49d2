"""The files that commands are given: contracts, JSON or YAML documents, and JSON Lines."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache, reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO, TypeAlias

from nimkit.errors import OutputError, UsageError
from nimkit.reply import decode

FilePath: TypeAlias = str | PathLike[str]

_REFERENCE = re.compile(r"(.+\.py|[\w.]+):([\w.]+)")
_WRAPPERS = ("response_format", "json_schema", "schema", "function", "parameters", "input_schema", "format")
_CONSTRAINT = re.compile(
    r"type|enum|const|required|format|pattern|contains|if|not|multipleOf|propertyNames|\$(ref|\w+Ref)|(all|any|one)Of"
    r"|properties|items|[a-z]+(Properties|Items)|(min|max)(imum|Length)|exclusiveM..imum|dependen(cies|t[A-Z]\w+)"
)


def load_contract(reference: str) -> Any:
    """The JSON Schema in a JSON or YAML file, or the type that `module:Type` or `file.py:Type` names."""
    if _REFERENCE.fullmatch(reference):
        return load_object(reference)
    if reference.endswith(".py"):
        raise UsageError(f"name the type in {reference} too, as in {reference}:Order.")
    if not Path(reference).exists():
        raise UsageError(f"there is no file {reference}. Give a JSON or YAML schema file, or module:Type.")
    return _schema_in(read_document(reference), reference)


def read_document(path: FilePath) -> Any:
    """The data in a file: YAML if its name says so, and JSON otherwise."""
    with open_text(path) as file:
        if Path(path).suffix.lower() not in (".yaml", ".yml"):
            return _json(file.read(), f"{path}")
        from nimkit_jobs.plain_yaml import load

        return load(file)


def read_json_lines(path: FilePath, text_key: str | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a file, with its line number. With `text_key`, a bare string stands for {text_key: string}."""
    for number, row in _rows(path):
        if text_key and isinstance(row, str):
            row = {text_key: row}
        if not isinstance(row, dict):
            raise UsageError(f"{path}, line {number}, is not a JSON object. Write one object on each line.")
        yield number, row


def _rows(path: FilePath) -> Iterator[tuple[int, Any]]:
    """The value on each line or, where the file is one JSON array, its items, which then count as lines."""
    with open_text(path) as file:  # opened once, since it may be a pipe
        for index, (number, line) in enumerate(_filled(file)):
            if not index and line.startswith("["):
                text = "\n" * (number - 1) + f"{line}\n{file.read()}"
                yield from enumerate(_json(text, f"{path}", " Write one array, or one object on each line."), 1)
            else:
                yield number, _json(line, f"{path}, line {number},", " Write one whole JSON object on each line.")


def read_lines(path: FilePath) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    with open_text(path) as file:
        yield from _filled(file)


def _filled(file: TextIO) -> Iterator[tuple[int, str]]:
    return ((number, text) for number, line in enumerate(file, 1) if (text := line.strip()))


@contextmanager
def open_text(path: FilePath) -> Iterator[TextIO]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise UsageError(f"{path} is not UTF-8 text (near {near!r}). Save it as UTF-8.") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path.") from None


def _json(text: str, where: str, advice: str = "") -> Any:
    try:
        return decode(text)
    except OutputError as error:
        fault = str(error.problems[0]).replace(" at line 1, column", " at column")
        raise UsageError(f"{where} is not valid JSON: {fault}.{advice}") from None


def _schema_in(document: Any, path: str) -> dict[str, Any]:
    """JSON Schema ignores unknown keywords, so a wrapper or a sample answer would pass as accepting anything."""
    if not isinstance(document, dict):
        raise UsageError(f'{path} must hold a JSON Schema, which is an object such as {{"type": "object", ...}}.')
    for key in _WRAPPERS:
        if isinstance(document.get(key), dict) and "properties" not in document:
            schema = _schema_in(document[key], path)
            return {"title": document["name"], **schema} if isinstance(document.get("name"), str) else schema
    if any(map(_CONSTRAINT.fullmatch, document)):
        return document
    raise UsageError(
        f'{path} has no keyword such as "type" or "properties" at its top, so it would accept any answer. '
        "Give a JSON Schema, not a sample of the answer."
    )


def load_object(reference: str) -> Any:
    """What `module:name` or `file.py:name` names."""
    if not (named := _REFERENCE.fullmatch(reference)):
        raise UsageError(f"{reference!r} must name something in Python code, as module:name or file.py:name.")
    source, name = named.groups()
    for folder in (Path.cwd(), *([Path(source).parent.resolve()] if source.endswith(".py") else [])):
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):  # what the module prints is not the command's data
            module = _run_file(Path(source).resolve()) if source.endswith(".py") else import_module(source)
    except (Exception, SystemExit) as error:  # the user's own code, which may raise anything
        raise UsageError(
            f"cannot import {source}: {type(error).__name__}: {error}. Check that Python can import it from here."
        ) from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        types = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise UsageError(f"{source} has no {name}. It defines: {', '.join(types) or 'nothing'}.") from None


@cache
def _run_file(path: Path) -> ModuleType:
    """Under a name of its own, since a user's `types.py` or `schema.py` must not displace a loaded module."""
    spec = spec_from_file_location(f"_nimkit_contract_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)  # pydantic resolves annotations through sys.modules
    spec.loader.exec_module(module)
    return module
