"""The progress bar and the summary of `nimkit generate --input`."""

from __future__ import annotations

import asyncio

import typer

from nimkit_cli.advice import with_flag
from nimkit_cli.terminal import note, progress
from nimkit_jobs.answers import safe_message
from nimkit_jobs.batch.job import Job, Tally

_INTERRUPTED = 130


def run_job(job: Job, flags: set[str]) -> None:
    """`flags` are all that the command has."""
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
    for remark in job.source.notes:
        note(remark)
    if tally.superseded:
        note(f"Earlier values that fit no row, type or flags of this run were moved to {tally.superseded}.")
    if error := tally.first_error:
        note(with_flag(f"First failure, id {tally.first_failed_id}: {safe_message(job.contract, error)}", error, flags))
        note("Run the same command again to retry only the failed rows.")
        raise typer.Exit(1)


async def _run_with_progress(job: Job) -> None:
    with progress() as bar:
        task = bar.add_task(job.source.path.name, total=None)
        async with job.client:
            await job.run(lambda tally: bar.update(task, total=tally.rows, completed=tally.done))


def _note_stop(job: Job) -> None:
    note(f"Stopped after {job.tally.done:,} of {_outcomes(job.tally)}.")
    for remark in job.source.notes:
        note(remark)
    note(f"The values so far are in {job.out}. Run the same command again to resume.")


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
