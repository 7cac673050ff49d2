"""A run of `generate` or `extract` over many rows: its job, its progress bar and its summary."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from nimkit import OutputError
from nimkit.schema import contract_for
from nimkit.types.options import Options
from nimkit_cli.advice import flags_of, with_flag
from nimkit_cli.terminal import note, progress
from nimkit_jobs.answers import safe_message

if TYPE_CHECKING:
    from nimkit_jobs.batch.fields import FieldCounts
    from nimkit_jobs.batch.job import Job, Tally

_INTERRUPTED = 130


@contextmanager
def safe_errors(schema: Any) -> Iterator[None]:
    """An error that leaves this does not give away what the type masks."""
    try:
        yield
    except OutputError as error:
        error.args = (safe_message(contract_for(schema), error),)
        raise


def run_job(
    context: typer.Context,
    schema: Any,
    options: dict[str, Any],
    own_files: list[Path],
    *,
    column: str | None,
    system: str | None = None,
    is_extraction: bool = False,
) -> None:
    """`system` goes into each row's messages. The other flags are read from `context`."""
    from nimkit import AsyncClient  # a single prompt needs none of these
    from nimkit_jobs.batch.job import Job
    from nimkit_jobs.batch.rows import Source
    from nimkit_jobs.batch.table_file import is_parquet_name

    given = context.params
    out = Path(given["out"])
    source = Source(
        Path(given["input"]),
        prompt_column=column,
        id_column=given["id_column"],
        template=given["template"],
        system=system,
        encoding=given["encoding"],
        multiline=given["multiline"],
        keep=given["keep_column"] or (),
        is_extraction=is_extraction,
        to_parquet=is_parquet_name(out),
        own_files=own_files,
    )
    # As the client's defaults, the options are checked at once, and also hold while it looks for the model.
    defaults = {name: value for name, value in options.items() if name in Options.__optional_keys__}
    tracing = {name: given[name] for name in ("trace", "trace_content")}
    client = AsyncClient(given["url"], given["model"], given["api_key"], **tracing, **defaults)
    job = Job(client, schema, source, out, given["concurrency"], options, given.get("dropped_values", False))
    if given.get("report"):
        job.report = Path(given["report"])
    _run(job, flags_of(context.command))


def _run(job: Job, flags: set[str]) -> None:
    """`flags` are all that the command has."""
    import asyncio

    tally = job.tally
    try:
        asyncio.run(_run_with_progress(job))
    except KeyboardInterrupt:
        _note_stop(job)
        raise typer.Exit(_INTERRUPTED) from None
    except BaseException:
        if tally.done:
            _note_stop(job)
        raise
    note(f"{_outcomes(tally)}. Written to {job.out}.")
    if tally.fields and tally.valid + tally.kept:
        _note_fields(tally.fields, is_type=job.contract.is_type)
    for remark in [*job.source.notes, *tally.notes]:
        note(remark)
    if job.report:
        note(f"The page for review is {job.report}. It holds the source texts.")
    if tally.kept and job.journal != job.out:
        note(f"The earlier values came from {job.journal}. Delete it and {job.out.name} to start again.")
    if tally.superseded:
        note(f"Earlier values that fit no row, type or flags of this run were moved to {tally.superseded}.")
    if error := tally.first_error:
        note(with_flag(f"First failure, id {tally.first_failed_id}: {safe_message(job.contract, error)}", error, flags))
        note("Run the same command again to retry only the failed rows.")
        raise typer.Exit(1)


def _note_fields(counts: FieldCounts, *, is_type: bool) -> None:
    names = {path: path.removeprefix("$.") for path in counts.by_path}
    width = max(map(len, ["field", *names.values()]))
    note(f"{'field':<{width}}     filled     absent    dropped")
    for path, count in counts.by_path.items():
        note(f"{names[path]:<{width}} {count.filled:>10,} {count.absent:>10,} {count.dropped:>10,}")
    mark = "Annotated[..., nimkit.Inferred]" if is_type else 'Inferred, with "x-inferred": true'
    for path, count in counts.by_path.items():
        if count.is_mostly_dropped:
            note(f"{names[path]} was mostly dropped. If it is judged or worked out, and not quoted, mark it as {mark}.")
    if counts.ambiguous:
        note(f"Numbers and dates that can be read in two ways: {counts.ambiguous:,}. Say which with --locale.")


async def _run_with_progress(job: Job) -> None:
    with progress() as bar:
        task = bar.add_task(job.source.path.name, total=None)
        async with job.client:
            await job.run(lambda tally: bar.update(task, total=tally.rows, completed=tally.done))


def _note_stop(job: Job) -> None:
    note(f"Stopped after {job.tally.done:,} of {_outcomes(job.tally)}.")
    for remark in job.source.notes:
        note(remark)
    note(f"The values so far are in {job.journal}. Run the same command again to resume.")


def _outcomes(tally: Tally) -> str:
    """As in "3 rows: 2 valid, 1 failed (shape 1)"."""
    rows = "1 row" if tally.rows == 1 else f"{tally.rows:,} rows"
    text = f"{rows}: {tally.valid:,} valid"
    if tally.repaired:
        text += f" ({tally.repaired:,} after a repair)"
    if tally.kept:
        text += f", {tally.kept:,} kept from an earlier run"
    text += f", {tally.failed.total():,} failed"
    if tally.failed:
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in tally.failed.most_common())
        text += f" ({kinds})"
    return text
