"""`nimkit eval`: its flags, and the run of a file of cases."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option
from typer.core import TyperCommand

from nimkit_cli.accuracy import compare, score_dataset
from nimkit_cli.conversing import AssistantName, Schema, System, Tools
from nimkit_cli.options import ApiKey, Encoding, Model, Url, json_object
from nimkit_cli.terminal import note, progress, show, table

if TYPE_CHECKING:
    from nimkit import AsyncClient
    from nimkit_jobs.evaluation.cases import Case


class EvalCommand(TyperCommand):
    """It takes a file where a group would take a subcommand, so it looks for `compare` itself."""

    def make_context(self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any) -> Any:
        if args[:1] != ["compare"]:
            return super().make_context(info_name, args, parent, **extra)
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command()(compare)
        return typer.main.get_command(app).make_context(f"{info_name} compare", args[1:], parent, **extra)


def _gate(figure: str) -> Any:
    return Option(min=0, max=1, help=f"Data sets: exit with 1 if {figure} is lower.")


def evaluate(
    file: Annotated[Path, typer.Argument(help="A data set, cases, or a trace that has content. May be a pipe.")],
    url: Url,
    schema: Schema = None,
    system: System = None,
    out: Annotated[
        Path | None, Option(file_okay=False, help="Data sets: a folder for summary.json and report.html.")
    ] = None,
    call: Annotated[
        Literal["extract", "generate"] | None, Option(help="Data sets: by default, extract for a `text`.")
    ] = None,
    examples: Annotated[Path | None, Option(help="Data sets: rows with answers, to show the model.")] = None,
    text_column: Annotated[str | None, Option(help="Data sets: the column of the text, if not `text`.")] = None,
    multiline: Annotated[bool, Option("--multiline", help="Data sets: trust cells that look like rows.")] = False,
    min_f1: Annotated[float | None, _gate("F1")] = None,
    min_precision: Annotated[float | None, _gate("precision")] = None,
    min_recall: Annotated[float | None, _gate("recall")] = None,
    min_wholly_right: Annotated[float | None, _gate("the share of wholly right records")] = None,
    unstated: Annotated[
        Literal["drop", "keep"] | None, Option(help="For extract: what the text does not state; by default drop.")
    ] = None,
    locale: Annotated[str | None, Option(help="For extract: how to read 03/04/2025 and 1.250, such as de.")] = None,
    chunk_size: Annotated[int | None, Option(min=1, help="For extract: the most characters in one request.")] = None,
    assistant: AssistantName = None,
    tools: Tools = None,
    repeat: Annotated[int | None, Option(min=1, help="Cases: runs of each; by default 1.")] = None,
    min_pass_rate: Annotated[
        float | None, Option(min=0, max=1, help="Cases: what each must reach; by default 1.")
    ] = None,
    junit: Annotated[Path | None, Option(help="Cases: write JUnit XML to this file.")] = None,
    concurrency: Annotated[
        int | None, Option(min=1, help="Calls at once; by default 16 for a data set and 4 for cases.")
    ] = None,
    temperature: Annotated[float | None, Option(help="By default the server's.")] = None,
    seed: Annotated[int | None, Option(help="For repeatable sampling.")] = None,
    max_tokens: Annotated[int | None, Option(help="A hard cap on each reply.")] = None,
    repairs: Annotated[int | None, Option(help="The most repair requests for one call; by default 2.")] = None,
    deadline: Annotated[float | None, Option(help="Seconds for one call, in all; by default 600.")] = None,
    extra_body: Annotated[str | None, Option(help="More fields for each request, as a JSON object.")] = None,
    encoding: Encoding = None,
    model: Model = None,
    api_key: ApiKey = None,
) -> None:
    """Score a data set of known answers, or replay cases.

    `nimkit eval compare A B` says whether two runs of a data set clearly differ.
    """
    from nimkit import AsyncClient
    from nimkit_jobs.evaluation.cases import read_cases
    from nimkit_jobs.evaluation.dataset import is_dataset, read_dataset
    from nimkit_jobs.evaluation.examples import with_examples
    from nimkit_jobs.files import load_contract
    from nimkit_jobs.text_file import TextFile

    common = _given(temperature=temperature, seed=seed, max_tokens=max_tokens, repairs=repairs, deadline=deadline)
    common |= _given(extra_body=json_object(extra_body))
    extraction = _given(unstated=unstated, locale=locale, chunk_size=chunk_size)
    gates = _given(min_f1=min_f1, min_precision=min_precision, min_recall=min_recall, min_wholly_right=min_wholly_right)
    client = AsyncClient(url, model, api_key, **common)
    source = TextFile(file, encoding)

    if not text_column and not is_dataset(source):
        cases = read_cases(source, function=assistant, schema=schema, system=system, tools=tools)
        others = _given(out=out, call=call, examples=examples, multiline=multiline or None)
        _refuse(others | gates | extraction, f"a data set, whose rows have `expected`, and {file} holds cases")
        least = 1.0 if min_pass_rate is None else min_pass_rate
        _replay(client, cases, repeat or 1, concurrency or 4, least, junit, suite=file.stem)
        return

    others = _given(assistant=assistant, tool=tools or None, repeat=repeat, min_pass_rate=min_pass_rate, junit=junit)
    _refuse(others, f"cases, and {file} is a data set, for which --min-f1 sets a gate")
    contract = load_contract(schema) if schema else None
    dataset = read_dataset(source, contract, system=system, call=call, text_column=text_column, multiline=multiline)
    if dataset.call == "generate":
        _refuse(extraction, "extract, and these rows go through generate")
    if examples:
        dataset = with_examples(dataset, examples, contract)
    score_dataset(client, dataset, common | extraction, concurrency or 16, out, gates)


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _refuse(flags: dict[str, Any], purpose: str) -> None:
    """A gate that was ignored in silence would always pass."""
    from nimkit import UsageError

    if name := next(iter(flags), None):
        raise UsageError(f"--{name.replace('_', '-')} is for {purpose}. Leave it out.")


def _replay(
    client: AsyncClient,
    cases: list[Case],
    repeat: int,
    concurrency: int,
    min_pass_rate: float,
    junit: Path | None,
    suite: str,
) -> None:
    import asyncio

    from nimkit_jobs.evaluation.junit import junit_xml
    from nimkit_jobs.evaluation.run import run_cases
    from nimkit_jobs.intervals import wilson

    def rate(passed: int, runs: int) -> tuple[str, str]:
        low, high = wilson(passed, runs)
        return f"{passed}/{runs}", f"{low:.0%} to {high:.0%}"

    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
    with progress() as bar:
        task = bar.add_task("runs", total=len(cases) * repeat)
        scores = asyncio.run(run_cases(client, cases, repeat, concurrency, lambda: bar.advance(task)))

    rows = []
    for score in scores:
        verdict = "pass" if score.reaches(min_pass_rate) else "FAIL"
        rows.append((score.name, *rate(score.passed, score.runs), verdict))
    table(["Case", "Passed", "95% interval", "Verdict"], rows)
    for score in scores:
        for failure, count in Counter(score.failures).most_common(3):
            show(f"\n{score.name} ({count} of {score.runs}): {failure}")
    passed, interval = rate(sum(score.passed for score in scores), len(scores) * repeat)
    show(f"\n{passed} runs passed ({interval})")
    if junit:
        junit.write_bytes(junit_xml(suite, scores, min_pass_rate))
    if failed := [score for score in scores if not score.reaches(min_pass_rate)]:
        note(f"{len(failed)} of {len(scores)} cases failed.")
        raise typer.Exit(1)
