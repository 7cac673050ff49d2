"""`nimkit extract`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from nimkit_cli import job_flags as flags
from nimkit_cli.options import ApiKey, Encoding, Model, Url
from nimkit_cli.terminal import note, show


class Unstated(StrEnum):
    DROP = "drop"
    KEEP = "keep"


def extract(
    context: typer.Context,
    url: Url,
    schema: flags.Schema,
    text: Annotated[str | None, typer.Argument(help="One text; by default, standard input.")] = None,
    model: Model = None,
    api_key: ApiKey = None,
    input: flags.Input = None,
    out: flags.Out = None,
    concurrency: flags.Concurrency = 32,
    text_column: Annotated[
        str | None, Option("--text-column", "--prompt-column", help="The column or key of the text, if not `text`.")
    ] = None,
    report: Annotated[Path | None, Option(help="Draw an HTML page for review. It holds the source texts.")] = None,
    locale: Annotated[str | None, Option(help="How the texts write numbers and dates, such as de or en_US.")] = None,
    unstated: Annotated[Unstated, Option(help="What becomes of a value that the text does not state.")] = Unstated.DROP,
    confidence: Annotated[bool, Option("--confidence", help="Write how likely the model found each value.")] = False,
    chunk_size: Annotated[int | None, Option(min=1, help="Read a text in parts of so many characters.")] = None,
    dropped_values: Annotated[
        bool, Option("--dropped-values", help="Write what was dropped too, which no validator has masked.")
    ] = False,
    id_column: flags.IdColumn = None,
    keep_column: flags.KeepColumn = None,
    template: flags.Template = None,
    encoding: Encoding = None,
    multiline: flags.Multiline = False,
    system: flags.System = None,
    examples: flags.Examples = None,
    mode: flags.Mode = None,
    repairs: flags.Repairs = None,
    retries: flags.Retries = None,
    lenient: flags.Lenient = False,
    max_tokens: flags.MaxTokens = None,
    temperature: flags.Sampling = None,
    top_p: flags.Sampling = None,
    seed: flags.Seed = None,
    deadline: flags.Deadline = None,
    extra_body: flags.ExtraBody = None,
    trace: flags.Trace = None,
    trace_content: flags.TraceContent = False,
) -> None:
    """Get the values that a text really states, for one text or for each row or file."""
    from nimkit import Client
    from nimkit.extraction.options import split_options
    from nimkit_cli.batch import run_job, safe_errors
    from nimkit_jobs.files import load_contract

    flags.check_usage(text, context.params)
    own_files = flags.own_files(context.params)
    if report:
        _check_report(report)
    contract = load_contract(schema)
    # A default is left out, so that naming it changes no hash.
    own: dict[str, Any] = {"system": system, "locale": locale, "confidence": confidence, "chunk_size": chunk_size}
    if unstated != Unstated.DROP:
        own["unstated"] = unstated.value
    options = flags.call_options(context.params, contract) | {name: value for name, value in own.items() if value}
    split_options(options)  # refuses a bad one before any file is made
    if input:
        run_job(context, contract, options, own_files, column=text_column, is_extraction=True)
        return
    source = flags.prompt_text(text, encoding)
    with Client(url, model, api_key, trace=trace, trace_content=trace_content) as client, safe_errors(contract):
        _show_result(contract, client.extract(contract, source, **options), dropped_values=dropped_values)


def _check_report(report: Path) -> None:
    """It is written at the end, which may be hours away."""
    if report.is_dir() or not report.parent.is_dir():
        raise typer.BadParameter(f"--report must name a file in a folder that exists, not {report}.")


def _show_result(schema: Any, result: Any, *, dropped_values: bool) -> None:
    from nimkit.schema import contract_for
    from nimkit.schema.nodes import compact
    from nimkit_jobs.answers import built_line, findings_of

    contract = contract_for(schema)
    line = built_line(contract, result)
    show(line)
    findings = findings_of(contract, result, line)
    for path, dropped in zip(findings["dropped"], result.dropped, strict=True):
        value = f" = {compact(dropped.value)}" if dropped_values else ""
        note(f"Dropped, since the text does not state it: {path}{value}")
    for path in findings.get("ambiguous", ()):
        note(f"The text of {path} can be read in two ways. Say which with --locale.")
    for path, share in findings.get("confidence", {}).items():
        note(f"Confidence in {path}: {share:.2f}")
