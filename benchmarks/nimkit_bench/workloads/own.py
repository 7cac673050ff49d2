"""The user's own workload: a schema, a folder of them, or JSON Lines of schemas and prompts."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nimkit import OutputError, UsageError
from nimkit.lowlevel import Contract, as_messages, contract_for, load_contract, read_json_lines
from nimkit_bench.workloads.task import NO_ANSWER, Task, Workload

ANY_EXAMPLE = "Write a realistic example."
_SCHEMA_FILES = (".json", ".yaml", ".yml")
_LINE_FILES = (".jsonl", ".ndjson")

Named = tuple[str, Contract[Any]]


def own_workload(schema: str | None, prompt: str | None, rows: Path | None) -> Workload:
    if schema and not rows and Path(schema).suffix.lower() in _LINE_FILES:
        return own_workload(None, prompt, Path(schema))
    schemas = _schemas(schema) if schema else []
    if rows:
        tasks = list(_row_tasks(rows, schemas, prompt))
    else:
        messages = as_messages(ANY_EXAMPLE if prompt is None else prompt)
        tasks = [Task(name, contract, messages) for name, contract in schemas]
    source = rows or Path(schema or "")
    if not tasks:
        raise UsageError(f"{source} holds no schema or prompt.")
    return Workload(source.resolve().name, lambda index: tasks[index % len(tasks)], len(tasks))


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


def _row_tasks(path: Path, schemas: list[Named], prompt: str | None) -> Iterator[Task]:
    lines = read_json_lines(path, text_key="prompt")
    rows = {number: {key.strip().lower(): value for key, value in row.items()} for number, row in lines}
    if prompt is None and not schemas and not any("prompt" in row or "messages" in row for row in rows.values()):
        prompt = ANY_EXAMPLE  # a set of schemas. Among rows with prompts, a missing one is a mistake.
    names = _Names()
    for number, row in rows.items():
        place = f"{path}, line {number}"
        asked: Any = row.get("messages", row.get("prompt", prompt))
        for key, missing in (("schema", "schema" not in row and not schemas), ("prompt", asked is None)):
            if missing:
                raise UsageError(f'{place}, has no "{key}", and there is no --{key}. Its keys: {", ".join(row)}.')
        with _naming(place):
            own = [names.of(contract_for(row["schema"]), row.get("id"), number)] if "schema" in row else schemas
            yield from (Task(name, contract, as_messages(asked), _answer(row, contract)) for name, contract in own)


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
        name = self._unnamed.setdefault(fingerprint, f"line {line}") if row_id is None else str(row_id)
        return name if self._taken.setdefault(name, fingerprint) == fingerprint else f"{name} (line {line})", contract


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from error
