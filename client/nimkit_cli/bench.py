"""`nimkit bench`, with `merge` and `compare`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from nimkit_cli.options import ApiKey, Model
from nimkit_cli.terminal import fail, note, progress, show, table

if TYPE_CHECKING:
    from nimkit_bench.config import Config
    from nimkit_bench.gates import Thresholds

bench = typer.Typer(rich_markup_mode=None, subcommand_metavar="[merge | compare]")

Texts = list[str] | None  # a flag whose uses add up
MaxFailureRate = Annotated[
    float | None, Option(metavar="SHARE", help="Exit with 1 if more of a cell's first attempts fail, such as 0.01.")
]
MinGoodput = Annotated[
    float | None, Option(metavar="N", help="Exit with 1 if a mode's best load within the limits has less goodput.")
]


@bench.callback(invoke_without_command=True)
def run(
    context: typer.Context,
    url: Annotated[str | None, Option(envvar="NIM_BASE_URL", help="The server, with or without /v1.")] = None,
    out: Annotated[Path | None, Option("--out", "--artifact-dir", help="The folder for the results.")] = None,
    model: Model = None,
    api_key: ApiKey = None,
    suites: Annotated[
        Texts, Option("--suites", "--suite", help="Of throughput, failures (the default two), cold-start and coverage.")
    ] = None,
    modes: Annotated[Texts, Option(metavar="A,B", help="By default all that are enforced, and prompt.")] = None,
    workloads: Annotated[
        Texts, Option(metavar="A,B", help="Of flat, nested, enums, long-list, recursive, non-english, document.")
    ] = None,
    schema: Annotated[Texts, Option(help="Your own: a file, a folder, JSON Lines or module:Type.")] = None,
    prompt: Annotated[Texts, Option(help="A prompt for your schemas. Repeat it for several.")] = None,
    inputs: Annotated[
        list[Path] | None, Option("--input", help="JSON Lines of prompt or messages, schema, expected.")
    ] = None,
    concurrency: Annotated[Texts, Option(metavar="N[,N]", help="Closed loops; by default 1,4,8.")] = None,
    rate: Annotated[
        Texts, Option("--request-rate", "--rate", metavar="N[,N]", help="Open loops, in requests a second.")
    ] = None,
    arrival_pattern: Annotated[str, Option(help="Of an open loop: poisson or constant.")] = "poisson",
    requests: Annotated[int | None, Option("--requests", "--request-count", min=1, help="In each cell.")] = None,
    warmup: Annotated[int, Option("--warmup", "--warmup-request-count", min=0, help="For each schema and mode.")] = 1,
    repairs: Annotated[int, Option(min=0, max=10, help="At most, for a failed reply.")] = 2,
    goodput: Annotated[Texts, Option(help="Limits in ms, such as ttft:500,tpot:50,latency:3000.")] = None,
    max_tokens: Annotated[int | None, Option(min=1, help="By default 2,048, or half the room left.")] = None,
    temperature: Annotated[float | None, Option(min=0, help="By default the server's.")] = None,
    extra_body: Annotated[Texts, Option(metavar="JSON", help="More fields for each request.")] = None,
    streaming: Annotated[bool, Option(help="With no stream there are no token times.")] = True,
    prefix_cache: Annotated[bool, Option(help="Let prompts share their start, as in production.")] = False,
    timeout: Annotated[float, Option(help="Seconds for each request.")] = 300,
    seed: Annotated[int, Option("--seed", "--random-seed", help="Of the prompts and the arrivals.")] = 0,
    processes: Annotated[int, Option(min=1, max=256, help="Share the load among this many.")] = 1,
    shards: Annotated[int | None, Option(min=1, max=1024, help="Share it among this many machines.")] = None,
    shard: Annotated[int | None, Option(help="Which of the shards this is, from 0.")] = None,
    start_at: Annotated[str | None, Option(metavar="TIME", help="Such as 2030-01-31T12:00:00Z.")] = None,
    max_failure_rate: MaxFailureRate = None,
    min_goodput: MinGoodput = None,
) -> None:
    """Measure what each mode costs on a server, and how often it fails."""
    has_threshold = max_failure_rate is not None or min_goodput is not None
    if has_threshold and (context.invoked_subcommand or shards):
        raise typer.BadParameter("a threshold is for the whole run: give it after `nimkit bench merge`.")
    if context.invoked_subcommand:
        return
    if not url or not out:
        raise typer.BadParameter("give the server as --url (or NIM_BASE_URL), and a folder as --out.")
    if (shards is None) != (shard is None) or (shards and processes > 1):
        raise typer.BadParameter("give --shard and --shards together, and neither with --processes.")
    from nimkit.types.modes import MODES
    from nimkit_bench import config
    from nimkit_bench.gates import Thresholds
    from nimkit_bench.workloads import NAMES

    asked = config.Config(
        url,
        out,
        model,
        api_key,
        suites=config.choices("--suites", suites, config.SUITES) or config.Config.suites,
        modes=config.choices("--modes", modes, MODES),
        workloads=config.choices("--workloads", workloads, NAMES),
        schemas=schema or (),
        prompts=prompt or (),
        inputs=inputs or (),
        concurrency=config.counts("--concurrency", concurrency),
        rates=config.numbers("--request-rate", rate),
        arrival=config.choices("--arrival-pattern", [arrival_pattern], config.ARRIVALS)[0],
        requests=requests,
        warmup=warmup,
        repairs=repairs,
        limits=config.limits(goodput),
        max_tokens=max_tokens,
        fields=config.body_fields(extra_body, temperature),
        streaming=streaming,
        prefix_cache=prefix_cache,
        timeout=timeout,
        seed=seed,
        shards=shards or processes,
        shard=shard,
        start_at=config.moment(start_at) if start_at else None,
    )
    _measure(asked, Thresholds(max_failure_rate, min_goodput))


@bench.command()
def merge(
    folder: Annotated[Path, Argument(help="The folder that the shards wrote to.")],
    max_failure_rate: MaxFailureRate = None,
    min_goodput: MinGoodput = None,
) -> None:
    """Make one report from the records of a run's shards."""
    from nimkit_bench.folder import locked
    from nimkit_bench.gates import Thresholds
    from nimkit_bench.stored import check_has_shards

    check_has_shards(folder)
    with locked(folder, alone=False):
        _report(folder, Thresholds(max_failure_rate, min_goodput))


@bench.command()
def compare(
    before: Annotated[Path, Argument(help="A run's folder, or its summary.json.")],
    after: Annotated[Path, Argument(help="The same of a later run.")],
    tolerance: Annotated[float, Option(min=0, max=1, help="The share by which speed may change.")] = 0.1,
) -> None:
    """Compare two runs, and exit with 1 if the second is clearly worse."""
    from nimkit_bench import gates
    from nimkit_bench.stored import read_summary

    changes, regressions = gates.compare(read_summary(before), read_summary(after), tolerance)
    table(changes.header, changes.rows)
    _finish(regressions)


def _measure(config: Config, thresholds: Thresholds) -> None:
    from nimkit_bench.interruption import catching_signals
    from nimkit_bench.runner import claim_folder, execute, prepare

    plan = prepare(config)
    # Signals are caught to the very end, so that a second Ctrl-C cannot lose the report.
    with claim_folder(plan) as aside, catching_signals() as interruption:
        if aside:
            note(f"The earlier results in {config.out} were moved to {aside}.")
        note(plan.announcement())
        with progress() as bar:
            task = bar.add_task("Measuring", total=plan.requests)
            stopped = execute(plan, interruption, lambda sent: bar.update(task, completed=sent))
        if config.shard is None:
            _report(config.out, thresholds)
        else:
            note(f"Shard {config.shard} has ended. When all have, run: nimkit bench merge {config.out}")
            _finish([stopped] if stopped else [])


def _report(folder: Path, thresholds: Thresholds) -> None:
    from nimkit_bench.report import write_report
    from nimkit_bench.report.tables import for_terminal

    summary = write_report(folder)
    for part in for_terminal(summary):
        show(f"{part.title} (simulated)" if summary["simulated"] else part.title)
        table(part.header, part.rows)
        show()
    show(summary["recommendation"]["headline"])
    for reason in summary["recommendation"]["reasons"]:
        show(f"  {reason}")
    for text in summary["notes"]:
        note(f"note: {text}")
    note(f"The report is {folder / 'report.html'}, with the records beside it.")
    _finish([*summary["gaps"], *thresholds.breaches(summary)])


def _finish(faults: Iterable[str]) -> None:
    status = 0
    for fault in faults:
        fail(fault)
        status = 1
    raise typer.Exit(status)
