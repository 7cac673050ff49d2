"""`nimkit eval`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from nimkit_cli.conversing import AssistantName, Schema, System, Tools
from nimkit_cli.options import ApiKey, Encoding, Model, Url
from nimkit_cli.terminal import note, progress, show, table


def evaluate(
    cases: Annotated[Path, typer.Argument(help="YAML, JSON Lines, or a trace that has content. May be a pipe.")],
    url: Url,
    assistant: AssistantName = None,
    schema: Schema = None,
    system: System = None,
    tools: Tools = None,
    repeat: Annotated[int, typer.Option(min=1, help="Runs of each case.")] = 1,
    min_pass_rate: Annotated[float, typer.Option(min=0, max=1, help="What each case must reach.")] = 1.0,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Runs at once.")] = 4,
    encoding: Encoding = None,
    model: Model = None,
    api_key: ApiKey = None,
) -> None:
    """Replay cases, and check the answers and the tools called."""
    import asyncio

    from nimkit_bench.stats import wilson
    from nimkit_jobs.assistants import AsyncAssistantClient
    from nimkit_jobs.evaluation import junit_xml, read_cases, run_cases

    def rate(passed: int, runs: int) -> tuple[str, str]:
        low, high = wilson(passed, runs)
        return f"{passed}/{runs}", f"{low:.0%} to {high:.0%}"

    loaded = read_cases(cases, encoding, function=assistant, schema=schema, system=system, tools=tools)
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
    with progress() as bar:
        task = bar.add_task("runs", total=len(loaded) * repeat)
        client = AsyncAssistantClient(url, model, api_key)
        scores = asyncio.run(run_cases(client, loaded, repeat, concurrency, lambda: bar.advance(task)))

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
        junit.write_bytes(junit_xml(cases.stem, scores, min_pass_rate))
    if failed := [score for score in scores if not score.reaches(min_pass_rate)]:
        note(f"{len(failed)} of {len(scores)} cases failed.")
        raise typer.Exit(1)
