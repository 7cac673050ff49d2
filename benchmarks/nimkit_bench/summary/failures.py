"""Failures over all loads: by mode, by schema, and a few of the replies themselves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from nimkit_bench.records import NOT_THE_SCHEMAS, Record
from nimkit_bench.summary.usable import Usable

_SAMPLES_OF_A_KIND = 2
_SAMPLE_KEYS = ("mode", "schema", "outcome", "error", "reply")


class FailureTally:
    def __init__(self, repairs: int) -> None:
        self._repairs = repairs
        self._modes: dict[str, Usable] = defaultdict(Usable)
        self._schemas: dict[tuple[str, str], Usable] = defaultdict(Usable)
        self._dropped: set[tuple[str, str]] = set()
        self._samples: dict[tuple[str, str], dict[str, Record]] = defaultdict(dict)

    def add(self, record: Record) -> None:
        self._modes[record.mode].add(record)
        if record.outcome in NOT_THE_SCHEMAS and not record.repair:
            self._dropped.add((record.schema, record.mode))
        else:
            self._schemas[record.schema, record.mode].add(record)
        if not (record.valid or record.repair):
            samples = self._samples[record.mode, record.outcome]
            if len(samples) < _SAMPLES_OF_A_KIND:
                samples.setdefault(record.schema, record)

    def figures(self, enforcement: Mapping[str, str]) -> dict[str, Any]:
        modes = [
            {"mode": mode, "enforcement": enforcement[mode], **usable.figures(self._repairs)}
            for mode, usable in self._modes.items()
        ]
        failing = [
            {"schema": schema, "mode": mode, **usable.figures(self._repairs)}
            for (schema, mode), usable in self._schemas.items()
            if usable.valid < usable.requests
        ]
        unanswered = sorted(self._dropped - self._schemas.keys())
        samples = [record for _, records in sorted(self._samples.items()) for record in records.values()]
        return {
            "modes": modes,
            "failing_schemas": sorted(failing, key=lambda row: -row["failure_rate"]["share"]),
            "unanswered_schemas": [{"schema": schema, "mode": mode} for schema, mode in unanswered],
            "samples": [{key: getattr(record, key) for key in _SAMPLE_KEYS} for record in samples],
        }
