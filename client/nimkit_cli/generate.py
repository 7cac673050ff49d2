"""`nimkit generate`."""

from __future__ import annotations

import sys
from io import BytesIO
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from nimkit_cli.options import ApiKey, Encoding, Model, Url, json_object
from nimkit_cli.terminal import note, show

if TYPE_CHECKING:
    from nimkit import Client


def generate(
    context: typer.Context,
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
    encoding: Encoding = None,
    multiline: Annotated[bool, Option("--multiline", help="Trust quoted cells whose lines look like rows.")] = False,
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
    from nimkit_jobs.batch.rows import Source, with_system
    from nimkit_jobs.files import load_contract

    _check_usage(prompt, input, out, [prompt_column, id_column, template])
    _check_distinct({"--input": input, "--out": out, "--trace": trace, "--schema": Path(schema)})
    contract = load_contract(schema)
    given = {
        "mode": mode,
        "repairs": repairs,
        "retries": retries,
        "lenient": lenient or None,
        "max_tokens": max_tokens,
        "temperature": temperature,
        "top_p": top_p,
        "seed": seed,
        "deadline": deadline,
        "extra_body": json_object(extra_body),
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if input and out:
        from nimkit_cli.advice import flags_of
        from nimkit_cli.batch import run_job
        from nimkit_jobs.batch.job import Job

        source = Source(input, prompt_column, id_column, template, system, encoding, multiline=multiline)
        async_client = AsyncClient(url, model, api_key, trace=trace, trace_content=trace_content, **options)
        run_job(Job(async_client, contract, source, out, concurrency, options), flags_of(context.command))
    else:
        with Client(url, model, api_key, trace=trace, trace_content=trace_content, **options) as client:
            _answer(client, contract, with_system(_prompt_text(prompt, encoding), system))


def _answer(client: Client, schema: Any, prompt: Any) -> None:
    from nimkit import OutputError
    from nimkit.schema import contract_for
    from nimkit_jobs.answers import built_line, safe_message

    contract = contract_for(schema)
    try:
        result = client.generate(schema, prompt)
    except OutputError as error:
        error.args = (safe_message(contract, error),)
        raise
    show(built_line(contract, result))


def _check_usage(prompt: str | None, input: Path | None, out: Path | None, row_flags: list[str | None]) -> None:
    if (input is None) != (out is None):
        raise typer.BadParameter("--input and --out go together. For one prompt, redirect standard output.")
    if input and prompt is not None:
        raise typer.BadParameter("give a prompt or --input, not both. To instruct every row, use --system.")
    if not input and any(flag is not None for flag in row_flags):
        raise typer.BadParameter("--prompt-column, --id-column and --template need --input.")


def _check_distinct(flags: dict[str, Path | None]) -> None:
    given = [(flag, path) for flag, path in flags.items() if path]
    for (flag, path), (other_flag, other) in combinations(given, 2):
        if _is_same_file(path, other):
            raise typer.BadParameter(f"{flag} and {other_flag} are the same file, {path}. Name another.")


def _is_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()


def _prompt_text(prompt: str | None, encoding: str | None) -> str:
    if prompt == "-" or (prompt is None and not sys.stdin.isatty()):
        prompt = _standard_input(encoding)
    if not prompt or prompt.isspace():
        raise typer.BadParameter("there is no prompt. Give one as an argument or on standard input, or use --input.")
    return prompt


def _standard_input(encoding: str | None) -> str:
    from nimkit_jobs.text_file import decoded, encoding_note, encoding_of

    data = sys.stdin.buffer.read()
    encoding = encoding_of(BytesIO(data), "standard input", encoding)
    text = decoded(data, "standard input", encoding)
    if remark := encoding_note("Standard input", encoding):
        note(remark)
    return text.replace("\r\n", "\n").strip()
