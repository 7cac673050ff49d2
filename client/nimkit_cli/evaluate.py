"""`nimkit eval`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from nimkit_cli.conversing import AssistantName, Schema, System, Tools
from nimkit_cli.options import ApiKey, Model, Url
from nimkit_cli.terminal import note, progress, show, table


def evaluate(
    cases: Annotated[Path, typer.Argument(help="YAML, JSON Lines, or a trace that has content.")],
    url: Url,
    assistant: AssistantName = None,
    schema: Schema = None,
    system: System = None,
    tools: Tools = None,
    repeat: Annotated[int, typer.Option(min=1, help="Runs of each case.")] = 1,
    min_pass_rate: Annotated[float, typer.Option(min=0, max=1, help="What each case must reach.")] = 1.0,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Runs at once.")] = 4,
    model: Model = None,
    api_key: ApiKey = None,
) -> None:
    """Replay cases, and check the answers and the tools called."""
    import asyncio

    from nimkit import AsyncClient
    from nimkit_bench.stats import wilson
    from nimkit_jobs.evaluation import junit_xml, read_cases, run_cases

    def rate(passed: int, runs: int) -> tuple[str, str]:
        return f"{passed}/{runs}", "{:.0%} to {:.0%}".format(*wilson(passed, runs))

    loaded = read_cases(cases, function=assistant, schema=schema, system=system, tools=tools)
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
    with progress() as bar:
        task = bar.add_task("runs", total=len(loaded) * repeat)
        client = AsyncClient(url, model, api_key)
        scores = asyncio.run(run_cases(client, loaded, repeat, concurrency, lambda: bar.advance(task)))

    table(
        ["Case", "Passed", "95% interval", "Verdict"],
        [(s.name, *rate(s.passed, s.runs), "pass" if s.reaches(min_pass_rate) else "FAIL") for s in scores],
    )
    for score in scores:
        for failure, count in Counter(score.failures).most_common(3):
            show(f"\n{score.name} ({count} of {score.runs}): {failure}")
    show("\n{} runs passed ({})".format(*rate(sum(s.passed for s in scores), len(scores) * repeat)))
    if junit:
        junit.write_bytes(junit_xml(cases.stem, scores, min_pass_rate))
    if failed := sum(not score.reaches(min_pass_rate) for score in scores):
        note(f"{failed} of {len(scores)} cases failed.")
        raise typer.Exit(1)
