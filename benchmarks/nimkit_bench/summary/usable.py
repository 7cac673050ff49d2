"""How requests end: at the first attempt, under lenient reading, and after each repair."""

from __future__ import annotations

from collections import Counter
from typing import Any

from nimkit_bench.records import OUTCOMES, VALID, Record
from nimkit_bench.stats import share


class Usable:
    def __init__(self) -> None:
        self.requests = self._fixable = self._correct = self._graded = 0
        self._outcomes: Counter[str] = Counter()
        self._mended: Counter[int] = Counter()
        self._tokens: Counter[int] = Counter()

    @property
    def valid(self) -> int:
        return sum(self._outcomes[kind] for kind in VALID)

    def add(self, record: Record) -> None:
        self._tokens[record.repair] += record.prompt_tokens + record.output_tokens
        if record.repair:
            self._mended[record.repair] += record.valid
            return
        self.requests += 1
        self._outcomes[record.outcome] += 1
        self._fixable += record.fixable
        self._graded += record.correct is not None
        self._correct += bool(record.correct)

    def figures(self, repairs: int) -> dict[str, Any]:
        return {
            "requests": self.requests,
            "valid": self.valid,
            "outcomes": {kind: self._outcomes[kind] for kind in OUTCOMES if self._outcomes[kind]},
            "failure_rate": share(self.requests - self.valid, self.requests),
            "valid_lenient": share(self.valid + self._fixable, self.requests),
            "correct": share(self._correct, self._graded),
            "after_repairs": [self._after(number) for number in range(repairs + 1)],
        }

    def _after(self, repairs: int) -> dict[str, Any]:
        """The tokens are those of every attempt so far, prompts and failures included."""
        usable = self.valid + sum(self._mended[number] for number in range(repairs + 1))
        tokens = sum(self._tokens[number] for number in range(repairs + 1))
        per_valid = round(tokens / usable, 1) if usable and tokens else None
        return {"repairs": repairs, "usable": share(usable, self.requests), "tokens_per_valid": per_valid}
