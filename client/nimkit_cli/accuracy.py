"""`nimkit eval` on a data set, and `nimkit eval compare`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nimkit_cli.terminal import fail, note, progress, show, table

if TYPE_CHECKING:
    from nimkit import AsyncClient
    from nimkit_jobs.evaluation.comparison import Comparison, Pair
    from nimkit_jobs.evaluation.dataset import Dataset
    from nimkit_jobs.evaluation.summary import Figures, Summary

_MOST_FIELDS = 30
_MOST_MISTAKES = 10
_VERDICTS = {"better": "B is clearly better", "worse": "B is clearly worse", "unclear": "No clear difference"}


def score_dataset(
    client: AsyncClient,
    dataset: Dataset,
    options: dict[str, Any],
    concurrency: int,
    out: Path | None,
    gates: dict[str, float],
) -> None:
    import asyncio

    from nimkit_jobs.evaluation.measure import measure
    from nimkit_jobs.evaluation.page import page
    from nimkit_jobs.evaluation.summary import FILE_NAME, read_summary, summarise
    from nimkit_jobs.pages import save

    if out:
        out.mkdir(parents=True, exist_ok=True)
        if (out / FILE_NAME).exists():
            read_summary(out)  # refuses to replace what another command wrote
    for text in dataset.notes:
        note(text)
    with progress() as bar:
        task = bar.add_task("rows", total=len(dataset.rows))
        summary = summarise(asyncio.run(measure(client, dataset, options, concurrency, lambda: bar.advance(task))))
    _show_summary(summary)
    if out:
        save(out / FILE_NAME, summary.as_json())
        save(out / "report.html", page(summary, dataset))
        note(f"Wrote {out / FILE_NAME} and {out / 'report.html'}.")
    if failures := list(_failures(summary, gates)):
        for failure in failures:
            fail(failure)
        raise typer.Exit(1)


def _show_summary(summary: Summary) -> None:
    from nimkit_jobs.evaluation.page import dropping_sentence, figure, interval

    header = ["Field", "Right", "Wrong", "Invented", "Missed", "F1", "95% interval"]
    if summary.saved is not None:
        header += ["Saved", "Cost"]

    def cells(name: str, of: Figures) -> list[object]:
        row: list[object] = [name, of.right, of.wrong, of.invented, of.missed, figure(of.f1), interval(of.f1_interval)]
        if of.saved is not None:
            row += [of.saved, of.cost]
        return row

    fields = summary.worst_fields_first
    rows = [cells(path, figures) for path, figures in fields[:_MOST_FIELDS]]
    if len(fields) > _MOST_FIELDS:
        rows.append([f"and {len(fields) - _MOST_FIELDS} more"])
    table(header, [*rows, cells("All values", summary)])
    show(
        f"\nPrecision {figure(summary.precision)} ({interval(summary.precision_interval)}), "
        f"recall {figure(summary.recall)} ({interval(summary.recall_interval)})."
    )
    wholly_right = f"{summary.wholly_right} of {summary.records}"
    show(f"Records wholly right: {wholly_right} ({interval(summary.wholly_right_interval)}).")
    if summary.saved is not None:
        show(dropping_sentence(summary))
    for name, tokens in [("Prompt", summary.prompt_tokens), ("Output", summary.output_tokens)]:
        show(
            f"{name} tokens: {figure(tokens.per_record, 1)} per record, {figure(tokens.per_right_value, 1)} per "
            f"right value, {figure(tokens.per_wholly_right_record, 1)} per wholly right record."
        )
    if first := next((row for row in summary.rows if row.error), None):
        show(f"Calls that ended in an error: {summary.failed}. The first is row {first.id}: {first.error}")
    if summary.simulated:
        note("The server is a mock, so these figures are simulated.")


def _failures(summary: Summary, gates: dict[str, float]) -> Iterator[str]:
    from nimkit_jobs.evaluation.page import unanswered_sentence

    if summary.unanswered:
        yield unanswered_sentence(summary)
    figures = {
        "min_f1": ("F1", summary.f1),
        "min_precision": ("precision", summary.precision),
        "min_recall": ("recall", summary.recall),
        "min_wholly_right": ("the share of wholly right records", summary.wholly_right_share),
    }
    for gate, least in gates.items():
        name, value = figures[gate]
        if value is None:
            yield f"{name} must reach {least}, and there are no values to measure it on."
        elif value < least:
            yield f"{name} is {value:.4f}, and must reach {least}."


def compare(
    a: Annotated[Path, typer.Argument(help="The --out folder of a run, or its summary.json.")],
    b: Annotated[Path, typer.Argument(help="The same of a later run on that data set.")],
    rows: Annotated[int, typer.Option(min=0, help="The most changed rows to show.")] = 20,
) -> None:
    """Compare two runs row by row, and exit with 1 if the second is clearly worse."""
    from nimkit_jobs.evaluation import comparison
    from nimkit_jobs.evaluation.summary import read_summary

    before, after = read_summary(a), read_summary(b)
    found = comparison.compare(before, after)
    _show_verdict(found)
    table(["", "A", "B"], [*_compared_figures(found, before, after), *_changed_settings(before, after)])
    if fields := list(found.mistakes_by_field.items()):
        show()
        table(["Wrong or missed", "A", "B"], [(path, *counts) for path, counts in fields[:_MOST_FIELDS]])
        if len(fields) > _MOST_FIELDS:
            show(f"and {len(fields) - _MOST_FIELDS} more fields")
    changed = found.changed
    for pair in changed[:rows]:
        _show_change(pair)
    if len(changed) > rows:
        note(f"\n{rows} of the {len(changed)} changed rows are shown. --rows shows more.")
    if found.left_out:
        note(f"Rows that only one run answered are left out: {found.left_out}.")
    if before.simulated or after.simulated:
        note("A run on a mock is simulated, and says nothing about a model.")
    if found.verdict == "worse":
        raise typer.Exit(1)


def _show_verdict(found: Comparison) -> None:
    from nimkit_jobs.evaluation.page import figure

    chance = "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.3f}"
    show(f"{_VERDICTS[found.verdict]}: F1 went from {figure(found.before.f1)} to {figure(found.after.f1)} ({chance}).")
    show(f"{len(found.changed)} of {len(found.pairs)} rows changed.\n")


def _compared_figures(found: Comparison, before: Summary, after: Summary) -> Iterator[list[object]]:
    from nimkit_jobs.evaluation.page import figure

    for name in ("right", "wrong", "invented", "missed"):
        yield [f"{name.capitalize()} values", getattr(found.before, name), getattr(found.after, name)]
    runs = zip(*found.pairs, strict=True)
    yield ["Wholly right records", *(sum(1 for row in rows if row.wholly_right) for rows in runs)]
    yield ["Prompt tokens per record", *(figure(run.prompt_tokens.per_record, 1) for run in (before, after))]
    yield ["Output tokens per record", *(figure(run.output_tokens.per_record, 1) for run in (before, after))]


def _changed_settings(before: Summary, after: Summary) -> Iterator[list[object]]:
    first, second = ({"model": run.model, "call": run.call} | run.settings for run in (before, after))
    for name in first | second:
        if first.get(name) != second.get(name):
            yield [f"Setting: {name}", first.get(name, "not set"), second.get(name, "not set")]


def _show_change(pair: Pair) -> None:
    show(f"\nRow {pair.before.id}: {pair.before.right} right in A, {pair.after.right} in B")
    for run, row, mistakes in [("A", pair.before, pair.gone), ("B", pair.after, pair.new)]:
        if row.error:
            show(f"  {run} failed: {row.error}")
        for mistake in mistakes[:_MOST_MISTAKES]:
            show(f"  only in {run}  {mistake.outcome:8}  {mistake.field}: {mistake.value}")
        if len(mistakes) > _MOST_MISTAKES:
            show(f"  only in {run}  {len(mistakes) - _MOST_MISTAKES} more")
