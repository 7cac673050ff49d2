"""Gives the rows of a data set their examples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nimkit import UsageError
from nimkit.schema import contract_for
from nimkit.types.messages import as_messages, text_in
from nimkit_jobs.batch.header import folded
from nimkit_jobs.evaluation.dataset import Dataset
from nimkit_jobs.examples import load_examples
from nimkit_jobs.records import json_in, read_records
from nimkit_jobs.schema_file import schema_in
from nimkit_jobs.text_file import TextFile


def with_examples(dataset: Dataset, path: Path, contract: Any) -> Dataset:
    """An example that has a `schema` is for the rows with that schema, unless `contract` replaces them all."""
    file = TextFile(path)  # it is read twice, and may be a pipe
    examples = load_examples(file.saved_path, contract)
    owners: list[str | None] = [None] * len(examples)
    if contract is None:
        owners = list(_fingerprints(file.saved_path))

    # A model that is shown a row's answer would score too well.
    shown = {folded(text_in(as_messages(prompt))) for prompt, _ in examples}
    kept = [row for row in dataset.rows if folded(row.text) not in shown]
    if not kept:
        raise UsageError(f"every row of {dataset.name} is also an example. Score other rows than the examples.")

    by_schema = {
        schema: [example for example, owner in zip(examples, owners, strict=True) if owner in (None, schema)]
        for schema in {row.labels.contract.fingerprint for row in kept}
    }
    rows = [replace(row, examples=by_schema[row.labels.contract.fingerprint]) for row in kept]
    notes = list(dataset.notes)
    if left_out := len(dataset.rows) - len(rows):
        notes.append(f"Rows that are also examples are left out: {left_out}.")
    if without := sum(1 for row in rows if not row.examples):
        notes.append(f"Rows for whose schema there is no example: {without}.")
    return replace(dataset, rows=rows, notes=notes)


def _fingerprints(path: Path) -> Iterator[str | None]:
    for line, record in read_records(path):
        where = f"the `schema` in {path}, line {line},"
        if cell := {folded(name): value for name, value in record.items()}.get("schema"):
            yield contract_for(schema_in(json_in(cell, where), where)).fingerprint
        else:
            yield None
