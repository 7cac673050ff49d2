"""The figures of the suites that send one request at a time: cold start, coverage and keywords."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from nimkit_bench.records import Record
from nimkit_bench.stats import median_interval, share, spread

_NOT_TAKEN = ("schema_rejected", "http_4xx", "http_5xx", "transport")
_NOT_TRIED = ("context_overflow", "http_429")
_KEYWORD_VERDICTS = {
    "direct": "enforced",
    **dict.fromkeys(["shape", "no_json", "syntax", "fenced", "scanned"], "ignored"),
    **dict.fromkeys(["schema_rejected", "http_4xx"], "refused"),
    **dict.fromkeys(["http_5xx", "transport"], "crashed"),
}


def cold_starts(records: Sequence[Record]) -> list[dict[str, Any]]:
    firsts = {record.index: record.ttft_ms for record in records if record.workload == "first"}
    pairs: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for record in records:
        if record.workload == "repeat":
            first, found = firsts.get(record.index), pairs[record.schema, record.mode]
            if first and record.ttft_ms:
                found.append((first, record.ttft_ms))
    return [
        {
            "schema": schema,
            "mode": mode,
            "pairs": len(times),
            "first_ms": spread(first for first, _ in times)["p50"],
            "repeat_ms": spread(repeat for _, repeat in times)["p50"],
            "compile_ms": spread(first - repeat for first, repeat in times)["p50"],
            "compile_interval": median_interval(round(first - repeat, 3) for first, repeat in times),
        }
        for (schema, mode), times in pairs.items()
    ]


def coverage(records: Sequence[Record]) -> list[dict[str, Any]]:
    """A schema that does not fit the context says nothing of the grammar engine, and is counted apart."""
    groups: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for record in records:
        groups[record.mode, record.workload].append(record)
    rows = []
    for (mode, form), group in groups.items():
        tried = [record for record in group if record.outcome not in _NOT_TRIED]
        declared = [record for record in tried if record.outcome not in _NOT_TAKEN]
        conforming = [record for record in declared if record.valid]
        failures = [{"schema": r.schema, "outcome": r.outcome, "error": r.error} for r in group if not r.valid]
        rows.append(
            {
                "mode": mode,
                "form": form,
                "declared": share(len(declared), len(tried)),
                "empirical": share(len(conforming), len(tried)),
                "compliance": share(len(conforming), len(declared)),
                "not_tried": len(group) - len(tried),
                "failures": failures,
            }
        )
    return rows


def keywords(records: Sequence[Record]) -> list[dict[str, Any]]:
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for record in records:
        row = rows.setdefault((record.mode, record.schema), {"keyword": record.schema, "mode": record.mode})
        row[record.workload] = _KEYWORD_VERDICTS.get(record.outcome, "unknown")
    return list(rows.values())
