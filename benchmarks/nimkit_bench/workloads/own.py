"""The user's own workload: a schema, a folder of them, or JSON Lines of schemas and prompts."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from nimkit import OutputError, UsageError
from nimkit.schema import Contract, contract_for
from nimkit.types.messages import as_messages
from nimkit_bench.workloads.task import NO_ANSWER, Task, Workload
from nimkit_jobs.files import load_contract, read_json_lines

ANY_EXAMPLE = "Write a realistic example."
_SCHEMA_FILES = (".json", ".yaml", ".yml")
_LINE_FILES = (".jsonl", ".ndjson")

Named = tuple[str, Contract[Any]]


def own_workload(schemas: Sequence[str], prompts: Sequence[str] = (), inputs: Sequence[Path] = ()) -> Workload:
    """All the sources make one workload, whose entries take turns."""
    if inputs:
        shared = [named for reference in schemas for named in _schemas(reference)]
        sources = {path: list(_row_tasks(path, shared, prompts)) for path in inputs}
    else:
        sources = {Path(reference): list(_schema_tasks(reference, prompts)) for reference in schemas}
    tasks, taken = [], dict[str, str]()
    for source, own in sources.items():
        if not own:
            raise UsageError(f"{source} holds no schema or prompt.")
        for task in own:
            fingerprint = task.contract.fingerprint
            if taken.setdefault(task.schema, fingerprint) == fingerprint:
                tasks.append(task)
            else:  # another schema has that name
                tasks.append(replace(task, schema=f"{task.schema} ({source})"))
    name = "+".join(source.resolve().name for source in sources)
    return Workload(name, lambda index: tasks[index % len(tasks)], len(tasks))


def _schema_tasks(reference: str, prompts: Sequence[str]) -> Iterator[Task]:
    if Path(reference).suffix.lower() in _LINE_FILES:
        yield from _row_tasks(Path(reference), [], prompts)
        return
    for name, contract in _schemas(reference):
        yield from (Task(name, contract, as_messages(prompt)) for prompt in prompts or [ANY_EXAMPLE])


def _schemas(reference: str) -> list[Named]:
    folder = Path(reference)
    if not folder.is_dir():
        return [_named(folder.name, reference)]
    files = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.suffix.lower() in _SCHEMA_FILES]
    shown = [path for path in files if not any(part.startswith(".") for part in path.parts)]
    if not shown:
        raise UsageError(f"{folder} holds no schema file ({', '.join(_SCHEMA_FILES)}).")
    return [_named(path.as_posix(), str(folder / path)) for path in shown]


def _named(name: str, reference: str) -> Named:
    spec = load_contract(reference)
    with _naming(reference):
        return name, contract_for(spec)


def _row_tasks(path: Path, schemas: list[Named], prompts: Sequence[str]) -> Iterator[Task]:
    rows = {number: _tidy(row) for number, row in read_json_lines(path, text_key="prompt")}
    if not prompts and not schemas and not any("prompt" in row or "messages" in row for row in rows.values()):
        prompts = [ANY_EXAMPLE]  # a set of schemas. Among rows with prompts, a missing one is a mistake.
    names = _Names()
    for number, row in rows.items():
        place = f"{path}, line {number}"
        written = row.get("messages", row.get("prompt"))
        asked = prompts if written is None else [written]
        if "schema" not in row and not schemas:
            raise _missing("schema", row, place)
        if not asked:
            raise _missing("prompt", row, place)
        with _naming(place):
            own = schemas
            if "schema" in row:
                own = [names.of(contract_for(row["schema"]), row.get("id"), number)]
            for name, contract in own:
                yield from (Task(name, contract, as_messages(each), _answer(row, contract)) for each in asked)


def _missing(key: str, row: dict[str, Any], place: str) -> UsageError:
    filled = ", ".join(row) or "nothing"
    return UsageError(f'{place}, has no "{key}", and there is no --{key}. It gives {filled}.')


def _tidy(row: dict[str, Any]) -> dict[str, Any]:
    """An exported table has null in its empty cells. Only as an answer is null a value."""
    named = {key.strip().lower(): value for key, value in row.items()}
    return {key: value for key, value in named.items() if value is not None or key == "expected"}


def _answer(row: dict[str, Any], contract: Contract[Any]) -> Any:
    if "expected" not in row:
        return NO_ANSWER
    try:
        return contract.validate(row["expected"], json.dumps(row["expected"], default=str))
    except OutputError as error:
        raise UsageError(f'"expected" breaks the schema, so no reply could be correct ({error}).') from error


class _Names:
    """A row's id names its schema. Rows with no id share a name if they share a schema; two schemas never do."""

    def __init__(self) -> None:
        self._unnamed: dict[str, str] = {}
        self._taken: dict[str, str] = {}

    def of(self, contract: Contract[Any], row_id: object, line: int) -> Named:
        fingerprint = contract.fingerprint
        if row_id is None:
            name = self._unnamed.setdefault(fingerprint, f"line {line}")
        else:
            name = str(row_id)
        if self._taken.setdefault(name, fingerprint) != fingerprint:
            name = f"{name} (line {line})"
        return name, contract


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from error
