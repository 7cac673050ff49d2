"""How requests end: at the first attempt, under lenient reading, and after each repair."""

from __future__ import annotations

from collections import Counter
from typing import Any

from nimkit.observe import Stats
from nimkit_bench.records import OUTCOMES, Record
from nimkit_bench.stats import share


class Usable:
    def __init__(self) -> None:
        self._first_attempts = Stats()
        self._fixable = self._correct = self._graded = 0
        self._valid_by_repair: Counter[int] = Counter()
        self._tokens_by_repair: Counter[int] = Counter()

    @property
    def requests(self) -> int:
        return self._first_attempts.calls

    @property
    def valid(self) -> int:
        return self._first_attempts.usable

    def add(self, record: Record) -> None:
        self._tokens_by_repair[record.repair] += record.prompt_tokens + record.output_tokens
        is_valid = record.valid
        if record.repair:
            if is_valid:
                self._valid_by_repair[record.repair] += 1
            return
        if is_valid:
            self._first_attempts.count_value(record.outcome)
        else:
            self._first_attempts.count_failure(record.outcome)
        if record.fixable:
            self._fixable += 1
        if record.correct is not None:
            self._graded += 1
        if record.correct:
            self._correct += 1

    def figures(self, repairs: int) -> dict[str, Any]:
        first = self._first_attempts
        outcomes = {"direct": first.direct, "fenced": first.fenced, "scanned": first.scanned, **first.failed}
        return {
            "requests": self.requests,
            "valid": self.valid,
            "outcomes": {kind: outcomes[kind] for kind in OUTCOMES if outcomes.get(kind)},
            "failure_rate": share(self.requests - self.valid, self.requests),
            "valid_lenient": share(self.valid + self._fixable, self.requests),
            "correct": share(self._correct, self._graded),
            "after_repairs": [self._after(number) for number in range(repairs + 1)],
        }

    def _after(self, repairs: int) -> dict[str, Any]:
        """The tokens are those of every attempt so far, prompts and failures included."""
        usable = self.valid + sum(self._valid_by_repair[number] for number in range(repairs + 1))
        tokens = sum(self._tokens_by_repair[number] for number in range(repairs + 1))
        per_valid = round(tokens / usable, 1) if usable and tokens else None
        return {"repairs": repairs, "usable": share(usable, self.requests), "tokens_per_valid": per_valid}
