"""One run over an input file."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nimkit import AccessDenied, AsyncClient, DeadlineExceeded, ModelNotFound, NimkitError, Result, ServerError
from nimkit.engine.settings import Settings
from nimkit.observe import kind_of
from nimkit.schema import Contract, contract_for
from nimkit.types.messages import Prompt
from nimkit_jobs.answers import built_line, rebuilt_line, safe_message
from nimkit_jobs.batch.hashes import Hashes
from nimkit_jobs.batch.lines import error_line, value_json_of, value_line, with_id
from nimkit_jobs.batch.output import Output
from nimkit_jobs.batch.plan import Pending, Placed, Plan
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
    first_error: NimkitError | None = None
    first_failed_id: str | int | None = None
    superseded: Path | None = None

    @property
    def done(self) -> int:
        return self.kept + self.valid + self.failed.total()

    def count(self, id: str | int, outcome: Result[Any] | NimkitError) -> None:
        if isinstance(outcome, Result):
            self.valid += 1
            if outcome.repairs:
                self.repaired += 1
            return
        self.failed[kind_of(outcome)] += 1
        if self.first_error is None:
            self.first_error = outcome
            self.first_failed_id = id


@dataclass(slots=True)
class Job:
    client: AsyncClient
    schema: Any
    source: Source
    out: Path
    concurrency: int = 32
    options: Mapping[str, Any] = field(default_factory=dict)
    """Of each call. The hashes cover these, and not the client's defaults."""
    tally: Tally = field(default_factory=Tally)

    @property
    def contract(self) -> Contract[Any]:
        return contract_for(self.schema)

    async def run(self, advanced: Callable[[Tally], object]) -> None:
        """Nothing is sent until the contract, the input and the output are all known to be good."""
        contract_for(self.schema)
        try:
            with closing(Plan()) as plan:
                self.tally.rows = plan.load(self.source)
                with Output.locked(self.out) as output:
                    plan.remember(output.stored())
                    model = await self.client.find_model()
                    self.tally.kept = self._keep_earlier_values(plan, output, model)
                    advanced(self.tally)
                    await self._ask(plan, output, model, advanced)
                    self.tally.superseded = output.set_aside(plan.unwanted())
                    output.replace(_final_line(placed, output) for placed in plan.placed())
        except sqlite3.OperationalError as error:
            raise OSError(f"the run's temporary file failed: {error}. Point TMPDIR at a disk with room.") from error

    def _keep_earlier_values(self, plan: Plan, output: Output, model: str) -> int:
        contract = self.contract

        def rebuild(offset: int) -> str | None:
            return rebuilt_line(contract, value_json_of(output.line_at(offset)))

        most_repairs = self.options.get("repairs", Settings().repairs)
        return plan.match(Hashes(self.schema, model, self.options), most_repairs, rebuild)

    async def _ask(self, plan: Plan, output: Output, model: str, advanced: Callable[[Tally], object]) -> None:
        contract = self.contract
        in_flight: dict[int, Pending] = {}

        def prompts() -> Iterator[Prompt]:
            for index, row in enumerate(plan.pending()):
                in_flight[index] = row
                yield row.prompt

        outcomes = self.client.as_completed(self.schema, prompts(), self.concurrency, **self.options)
        try:
            async with aclosing(outcomes):
                async for index, outcome in outcomes:
                    if self.client.model != model:  # its answers would be filed under the wrong hash
                        raise ModelNotFound(f"the server stopped serving {model} during the run.")
                    row = in_flight.pop(index)
                    plan.place(row.number, output.append(_line_for(row, outcome, contract)))
                    self.tally.count(row.id, outcome)
                    advanced(self.tally)
        except (AccessDenied, ModelNotFound):
            raise
        except (ServerError, DeadlineExceeded) as error:
            # One of these rows may be what brought the server down. As failures, they are asked last next time.
            for row in in_flight.values():
                output.append(_line_for(row, error, contract))
            raise


def _line_for(row: Pending, outcome: Result[Any] | NimkitError, contract: Contract[Any]) -> bytes:
    if isinstance(outcome, Result):
        return value_line(row.id, row.hash, built_line(contract, outcome), outcome.repairs)
    return error_line(row.id, row.hash, kind_of(outcome), safe_message(contract, outcome))


def _final_line(placed: Placed, output: Output) -> bytes:
    if placed.rebuilt is not None:
        return value_line(placed.id, placed.hash, placed.rebuilt)
    return with_id(output.line_at(placed.offset), placed.id)
