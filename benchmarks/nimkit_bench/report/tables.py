"""The report's tables, as plain text, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nimkit_bench.summary.cells import TIMES, Figures, sweeps
from nimkit_bench.wording import NOTHING, difference, fraction, kinds, load, mode, number, percent, rate, short_load


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    legend: str = ""


def for_terminal(summary: Figures) -> list[Table]:
    """Fewer columns than the page has, to fit in 80."""
    tables = [*map(_sweep, sweeps(summary["cells"])), _validity(summary), cold_start(summary)]
    return [table for table in [*tables, coverage(summary, fraction), keywords(summary)] if table.rows]


def _sweep(cells: Sequence[Figures]) -> Table:
    """Under limits, goodput takes the place of the plain rates."""
    if cells[0]["within_limits"] is None:
        rates, rate_titles = ["valid", "output_tokens"], ["Valid/s", "Tokens/s"]
    else:
        rates, rate_titles = ["goodput"], ["In limits", "Goodput/s"]
    rows = [
        [
            short_load(cell),
            mode(cell),
            fraction(cell["after_repairs"][0]["usable"]),
            *_in_limits(cell),
            *(number(cell[f"{name}_per_second"]) for name in rates),
            *map(number, [cell["ttft_ms"]["p50"], cell["latency_ms"]["p95"]]),
        ]
        for cell in cells
    ]
    header = ["Load", "Mode", "Valid", *rate_titles, "TTFT ms", "p95 ms"]
    return Table(f"Throughput on {cells[0]['workload']}", header, rows)


def _validity(summary: Figures) -> Table:
    rows = [
        [
            mode(row),
            rate(row["after_repairs"][0]["usable"]),
            percent(row["valid_lenient"]["share"]),
            _after_repair(row),
            percent(row["correct"]["share"]),
        ]
        for row in summary["modes"]
    ]
    return Table("Valid replies on all workloads", ["Mode", "At once", "Lenient", "Repaired", "Correct"], rows)


def throughput(summary: Figures) -> Table:
    limited = ["In limits"] if summary["settings"]["limits"] else []
    header = ["Workload", "Load", "Mode", "Valid", *limited, "Valid/s", "Goodput/s", "Tokens/s", "TTFT p50", "TPOT p50"]
    rows = [
        [
            *_names(cell),
            fraction(cell["after_repairs"][0]["usable"]),
            *_in_limits(cell),
            *(number(cell[f"{name}_per_second"]) for name in ("valid", "goodput", "output_tokens")),
            *(number(cell[name]["p50"]) for name in TIMES),
            *(number(cell["latency_ms"][rank]) for rank in ("p95", "p99")),
        ]
        for cell in summary["cells"]
    ]
    legend = (
        "First attempts only; times in ms. TTFT is the time to the first token. TPOT is (last token - first token) / "
        "(tokens - 1), with the server's token count. Goodput counts the valid replies that meet every latency limit."
    )
    return Table("Every cell", [*header, "Latency p50", "p95", "p99"], rows, legend)


def overhead(summary: Figures) -> Table:
    rows = [
        [*_names(cell), *(difference(cell["overhead"][name]) for name in TIMES), number(cell["mean_output_tokens"])]
        for cell in summary["cells"]
        if cell["overhead"]
    ]
    legend = (
        "The change of each median against the mode prompt, on the same messages. It is not clear where the two "
        "95% intervals overlap. A constraint also changes a reply's length, so time per token is the fairest."
    )
    header = ["Workload", "Load", "Mode", "First token", "Time per token", "Latency", "Tokens a reply"]
    return Table("What each constraint costs", header, rows, legend)


def machines(summary: Figures) -> Table:
    rows = [
        [
            *_names(cell),
            *(number(cell["server"][name]) for name in ("queue", "running")),
            percent(cell["server"]["kv_cache"]),
            percent(cell["client"]["cpu_share"]),
            number(cell["client"]["send_delay_ms"]["p99"] if cell["rate"] else None),
            "saturated" if cell["client"]["saturated"] else "ok",
        ]
        for cell in summary["cells"]
    ]
    header = ["Workload", "Load", "Mode", "Queue", "Running", "KV cache", "Client CPU", "Send delay p99", "Client"]
    return Table("Server and client", header, rows, "The server's gauges are peaks, where it offers metrics.")


def failures(summary: Figures) -> Table:
    repairs = range(1, summary["settings"]["repairs"] + 1)
    rows = [
        [
            mode(row),
            rate(row["after_repairs"][0]["usable"]),
            percent(row["valid_lenient"]["share"]),
            *(percent(row["after_repairs"][count]["usable"]["share"]) for count in repairs),
            " / ".join(number(step["tokens_per_valid"]) for step in row["after_repairs"]),
            percent(row["correct"]["share"]),
        ]
        for row in summary["modes"]
    ]
    header = ["Mode", "Valid at once", "Lenient", *(f"Repair {count}" for count in repairs), "Tokens/valid", "Correct"]
    legend = (
        "Over all workloads and loads, with 95% Wilson intervals. Tokens per valid object count the prompts and every "
        "failed attempt, before and after each repair. Correct means that a first reply equals the known answer."
    )
    return Table("Valid replies", header, rows, legend)


def failing_schemas(summary: Figures) -> Table:
    rows = [
        [
            row["schema"],
            _mode(summary, row),
            rate(row["failure_rate"]),
            _after_repair(row),
            kinds(row["outcomes"]),
        ]
        for row in summary["failing_schemas"]
    ]
    header = ["Schema", "Mode", "Failed at once", "Valid after repair", "How"]
    return Table("Schemas that failed", header, rows, "Time-outs, broken connections, 429 and 5xx are left out.")


def cold_start(summary: Figures) -> Table:
    rows = [
        [
            row["schema"],
            _mode(summary, row),
            *(number(row[name]) for name in ("first_ms", "repeat_ms", "compile_ms")),
            " to ".join(map(number, row["compile_interval"] or [None])),
            str(row["pairs"]),
        ]
        for row in summary["cold_start"]
    ]
    legend = "Median first-token times in ms. Their difference is a lower bound on the grammar's compile time."
    return Table("Cold start", ["Schema", "Mode", "First use", "Repeat", "Compile", "Interval", "Pairs"], rows, legend)


def coverage(summary: Figures, shown: Callable[[Figures], str] = rate) -> Table:
    rows = [
        [
            _mode(summary, row),
            f"as {row['form']}",
            *(shown(row[name]) for name in ("declared", "empirical", "compliance")),
            f"{row['declared']['of']} of {row['declared']['of'] + row['not_tried']}",
        ]
        for row in summary["coverage"]
    ]
    legend = (
        "Declared: the server took the schema. Empirical: its reply conforms. Compliance: empirical over declared. "
        "A schema goes out as the SDK has it sent, or as written. One that does not fit the context is not tried."
    )
    return Table("Coverage", ["Mode", "Schemas", "Declared", "Empirical", "Compliance", "Tried"], rows, legend)


def uncovered(summary: Figures) -> Table:
    rows = [
        [failure["schema"], _mode(summary, row), f"as {row['form']}", failure["outcome"], failure["error"][:200]]
        for row in summary["coverage"]
        for failure in row["failures"]
    ]
    return Table("Schemas that are not covered", ["Schema", "Mode", "Form", "Outcome", "Error"], rows)


def keywords(summary: Figures) -> Table:
    rows = [
        [row["keyword"], _mode(summary, row), row.get("written", NOTHING), row.get("sent", NOTHING)]
        for row in summary["keywords"]
    ]
    legend = "The model is told to break the keyword. Where it is ignored, the SDK's validation still catches it."
    return Table("Keywords", ["Keyword", "Mode", "As written", "As sent"], rows, legend)


def _in_limits(cell: Figures) -> list[str]:
    if not cell["within_limits"]:
        return []
    return [percent(cell["within_limits"]["share"])]


def _after_repair(row: Figures) -> str:
    _, *repairs = row["after_repairs"]
    if not repairs:
        return NOTHING
    return percent(repairs[-1]["usable"]["share"])


def _names(cell: Figures) -> list[str]:
    return [cell["workload"], load(cell), mode(cell)]


def _mode(summary: Figures, row: Figures) -> str:
    return mode({**row, "enforcement": summary["target"]["enforcement"].get(row["mode"], "unknown")})
