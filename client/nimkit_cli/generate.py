"""`nimkit generate`."""

from __future__ import annotations

import json
import sys
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from nimkit_cli.options import ApiKey, Model, Url
from nimkit_cli.terminal import note, progress, show

if TYPE_CHECKING:
    from nimkit_jobs.batch.job import Job, Tally

_INTERRUPTED = 130


def generate(
    url: Url,
    schema: Annotated[str, Option(help="A JSON or YAML schema file, module:Type or file.py:Type.")],
    prompt: Annotated[str | None, typer.Argument(help="One prompt; by default, standard input.")] = None,
    model: Model = None,
    api_key: ApiKey = None,
    input: Annotated[Path | None, Option(help="Many prompts: JSON Lines, CSV, or one on each line.")] = None,
    out: Annotated[Path | None, Option(help="JSON Lines, one for each row of --input. A rerun resumes it.")] = None,
    concurrency: Annotated[int, Option(min=1, help="Rows in flight.")] = 32,
    prompt_column: Annotated[str | None, Option(help="The column or key of the prompt, if not `prompt`.")] = None,
    id_column: Annotated[str | None, Option(help="The column or key of the id, if not `id`.")] = None,
    template: Annotated[str | None, Option(help="Each row's prompt, with {column} for a column's value.")] = None,
    system: Annotated[str | None, Option(help="A system message.")] = None,
    mode: Annotated[str | None, Option(help="Skip detection, and use this mode of `nimkit probe`.")] = None,
    repairs: Annotated[int | None, Option(help="The most repair requests for one prompt; by default 2.")] = None,
    retries: Annotated[int | None, Option(help="The most retries after a transport fault; by default 3.")] = None,
    lenient: Annotated[bool, Option("--lenient", help="Allow lossless fixes, such as a trailing comma.")] = False,
    max_tokens: Annotated[int | None, Option(help="A hard cap on each reply.")] = None,
    temperature: Annotated[float | None, Option(help="By default the server's.")] = None,
    top_p: Annotated[float | None, Option(help="By default the server's.")] = None,
    seed: Annotated[int | None, Option(help="For repeatable sampling.")] = None,
    deadline: Annotated[float | None, Option(help="Seconds for one prompt, in all; by default 600.")] = None,
    extra_body: Annotated[str | None, Option(help="More fields for each request, as a JSON object.")] = None,
    trace: Annotated[Path | None, Option(help="Append a record of each call to this file.")] = None,
    trace_content: Annotated[bool, Option("--trace-content", help="Also trace prompts, replies and values.")] = False,
) -> None:
    """Get a validated value for one prompt, or for each row of a file."""
    from nimkit import AsyncClient, Client
    from nimkit_jobs.batch.output import one_line
    from nimkit_jobs.batch.rows import Source, with_system
    from nimkit_jobs.files import load_contract

    _check_usage(prompt, input, out, [prompt_column, id_column, template])
    _check_distinct({"--input": input, "--out": out, "--trace": trace, "--schema": Path(schema)})
    contract = load_contract(schema)
    given = {
        "mode": mode,
        "repairs": repairs,
        "retries": retries,
        "lenient": lenient,
        "max_tokens": max_tokens,
        "temperature": temperature,
        "top_p": top_p,
        "seed": seed,
        "deadline": deadline,
        "extra_body": _json_object(extra_body),
        "trace": trace,
        "trace_content": trace_content,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if input and out:
        from nimkit_jobs.batch.job import Job

        source = Source(input, prompt_column, id_column, template, system)
        _run(Job(AsyncClient(url, model, api_key, **options), contract, source, out, concurrency))
    else:
        with Client(url, model, api_key, **options) as client:
            result = client.generate(contract, with_system(_text(prompt), system))
        show(one_line(result.json))


def _check_usage(prompt: str | None, input: Path | None, out: Path | None, row_flags: list[str | None]) -> None:
    if (input is None) != (out is None):
        raise typer.BadParameter("--input and --out go together. For one prompt, redirect standard output.")
    if input and prompt is not None:
        raise typer.BadParameter("give a prompt or --input, not both. To instruct every row, use --system.")
    if not input and any(flag is not None for flag in row_flags):
        raise typer.BadParameter("--prompt-column, --id-column and --template need --input.")


def _check_distinct(flags: dict[str, Path | None]) -> None:
    for (flag, path), (other_flag, other) in combinations([item for item in flags.items() if item[1]], 2):
        assert path and other
        if path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve():
            raise typer.BadParameter(f"{flag} and {other_flag} are the same file, {path}. Name another.")


def _json_object(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except ValueError as error:
        raise typer.BadParameter(f"--extra-body must be JSON, such as '{{\"top_k\": 20}}': {error}") from None


def _text(prompt: str | None) -> str:
    if prompt == "-" or (prompt is None and not sys.stdin.isatty()):
        try:
            prompt = sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n").strip()
        except UnicodeDecodeError:
            raise typer.BadParameter("standard input is not UTF-8 text. Convert it to UTF-8.") from None
    if not prompt or prompt.isspace():
        raise typer.BadParameter("there is no prompt. Give one as an argument or on standard input, or use --input.")
    return prompt


def _run(job: Job) -> None:
    import asyncio

    async def run() -> None:
        with progress() as bar:
            task = bar.add_task(job.source.path.name, total=None)
            async with job.client:
                await job.run(lambda tally: bar.update(task, total=tally.rows, completed=tally.done))

    tally = job.tally
    try:
        asyncio.run(run())
    except BaseException as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        if tally.done or interrupted:
            note(f"Stopped after {tally.done:,} of {_outcomes(tally)}.")
            note(f"The values so far are in {job.out}. Run the same command again to resume.")
        if interrupted:
            raise typer.Exit(_INTERRUPTED) from None
        raise
    note(f"{_outcomes(tally)}. Written to {job.out}.")
    if tally.superseded:
        note(f"Earlier values that fit no row now were moved to {tally.superseded}.")
    if tally.failed:
        note(f"First failure, {tally.first_error}\nRun the same command again to retry only the failed rows.")
        raise typer.Exit(1)


def _outcomes(tally: Tally) -> str:
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in tally.failed.most_common())
    parts = [
        f"{tally.valid:,} valid" + (f" ({tally.repaired:,} after a repair)" if tally.repaired else ""),
        *([f"{tally.kept:,} kept from an earlier run"] if tally.kept else []),
        f"{tally.failed.total():,} failed" + (f" ({kinds})" if kinds else ""),
    ]
    return f"{tally.rows:,} row{'s' * (tally.rows != 1)}: {', '.join(parts)}"
