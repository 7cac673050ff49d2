"""One run over an input file."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nimkit.clients.async_client import AsyncClient
from nimkit.engine.batch import Outcome
from nimkit.errors import ModelNotFound, NimkitError
from nimkit.observe import kind_of
from nimkit.schema import contract_for
from nimkit.types.messages import Prompt
from nimkit_jobs.batch.output import Output, line_for, with_id
from nimkit_jobs.batch.plan import Plan
from nimkit_jobs.batch.rows import Source


@dataclass(slots=True)
class Tally:
    """How far a run is. It is kept up to date, so it also holds after an error or an interrupt."""

    rows: int = 0
    kept: int = 0
    """Values from an earlier run."""
    valid: int = 0
    repaired: int = 0
    """Those of `valid` that needed a repair."""
    failed: Counter[str] = field(default_factory=Counter)
    first_error: str | None = None
    superseded: Path | None = None

    @property
    def done(self) -> int:
        return self.kept + self.valid + self.failed.total()

    def count(self, id: str | int, outcome: Outcome[Any]) -> None:
        if isinstance(outcome, NimkitError):
            self.failed[kind_of(outcome)] += 1
            self.first_error = self.first_error or f"id {id}: {outcome}"
        else:
            self.valid += 1
            self.repaired += bool(outcome.repairs)


@dataclass(slots=True)
class Job:
    client: AsyncClient
    schema: Any
    source: Source
    out: Path
    concurrency: int = 32
    tally: Tally = field(default_factory=Tally)

    async def run(self, advanced: Callable[[Tally], object]) -> None:
        """Nothing is sent until the contract, the input and the output are all known to be good."""
        fingerprint = contract_for(self.schema).fingerprint
        try:
            with closing(Plan()) as plan:
                self.tally.rows = plan.load(self.source)
                with Output.locked(self.out) as output:
                    plan.remember(output.successes())
                    model = await self.client.find_model()
                    self.tally.kept = plan.match(fingerprint, model)
                    advanced(self.tally)
                    await self._ask(plan, output, model, advanced)
                    self.tally.superseded = output.set_aside(plan.unwanted())
                    output.replace(with_id(output.line_at(offset), id) for id, offset in plan.placed())
        except sqlite3.OperationalError as error:
            raise OSError(f"the run's temporary file failed: {error}. Point TMPDIR at a disk with room.") from error

    async def _ask(self, plan: Plan, output: Output, model: str, advanced: Callable[[Tally], object]) -> None:
        in_flight: dict[int, tuple[int, str | int, str]] = {}

        def prompts() -> Iterator[Prompt]:
            for index, (number, id, hash, prompt) in enumerate(plan.pending()):
                in_flight[index] = number, id, hash
                yield prompt

        async with aclosing(self.client.as_completed(self.schema, prompts(), self.concurrency)) as outcomes:
            async for index, outcome in outcomes:
                if self.client.model != model:  # its answers would be filed under the wrong hash
                    raise ModelNotFound(f"the server stopped serving {model} during the run.")
                number, id, hash = in_flight.pop(index)
                plan.place(number, output.append(line_for(id, hash, outcome)))
                self.tally.count(id, outcome)
                advanced(self.tally)
