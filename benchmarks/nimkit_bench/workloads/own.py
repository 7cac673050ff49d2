"""The user's own workload: a schema, a folder of them, or JSON Lines of schemas and prompts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nimkit import PromptError, SchemaError, UsageError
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
    with _naming(reference):
        return name, contract_for(load_contract(reference))


def _row_tasks(path: Path, schemas: list[Named], prompt: str | None) -> Iterator[Task]:
    names = _Names()
    for number, written in read_json_lines(path, text_key="prompt"):
        row, place = {key.strip().lower(): value for key, value in written.items()}, f"{path}, line {number}"
        asked = row.get("messages", row.get("prompt", prompt))
        if "schema" not in row and not (schemas and asked is not None):
            wanted = '"prompt" or "messages"' if schemas else '"schema", and no --schema was given'
            raise UsageError(f"{place}, has no {wanted}. Its keys: {', '.join(written) or 'none'}.")
        with _naming(place):
            messages = as_messages(ANY_EXAMPLE if asked is None else asked)
            own = [names.of(contract_for(row["schema"]), row.get("id"), number)] if "schema" in row else schemas
        yield from (Task(name, contract, messages, row.get("expected", NO_ANSWER)) for name, contract in own)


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
    except (SchemaError, PromptError) as error:
        raise UsageError(f"{place}: {error}") from error
