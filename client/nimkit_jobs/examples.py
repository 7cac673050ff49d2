"""The file that `--examples` names: prompts or texts, each with the answer that it should get."""

from __future__ import annotations

from typing import Any

from nimkit.errors import UsageError
from nimkit.schema import contract_for
from nimkit_jobs.batch.header import folded
from nimkit_jobs.records import json_in, read_records
from nimkit_jobs.text_file import FilePath

_PROMPT_COLUMNS = ("text", "prompt", "messages")
_ANSWER_COLUMNS = ("expected", "value")


def load_examples(path: FilePath, schema: Any = None) -> list[tuple[Any, Any]]:
    """Pairs for the option `examples`. With `schema`, an answer is read as JSON text only where it cannot be text."""
    examples = []
    for line, row in read_records(path):
        where = f"{path}, line {line},"
        record = {folded(name): value for name, value in row.items()}
        prompt_column = next((name for name in _PROMPT_COLUMNS if record.get(name)), None)
        answer_column = next((name for name in _ANSWER_COLUMNS if name in record), None)
        if prompt_column is None or answer_column is None:
            raise UsageError(f"{where} is no example. Give each a `text` or `prompt`, and its answer as `expected`.")
        prompt = record[prompt_column]
        if prompt_column == "messages":
            prompt = json_in(prompt, where)
        examples.append((prompt, _answer(record[answer_column], schema, where)))
    if not examples:
        raise UsageError(f"{path} holds no examples. Check the file.")
    return examples


def _answer(cell: Any, schema: Any, where: str) -> Any:
    if isinstance(cell, str) and schema is not None and contract_for(schema).declared.is_valid(cell):
        return cell
    return json_in(cell, where)
