"""Asks the model for each row of a data set, and scores what comes back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nimkit import (
    AsyncClient,
    ContextOverflow,
    ModelNotFound,
    NimkitError,
    OutputError,
    RequestRejected,
    Result,
    ServerError,
    Usage,
    UsageError,
)
from nimkit.types.capabilities import Capabilities
from nimkit_jobs.answers import built_line, safe_message
from nimkit_jobs.evaluation.dataset import Dataset, Row
from nimkit_jobs.evaluation.dropping import Dropping, dropping_in
from nimkit_jobs.evaluation.marking import mark_answer, mark_failure
from nimkit_jobs.evaluation.workers import for_each
from nimkit_jobs.scoring import Score

_FAILURES_BEFORE_STOPPING = 16  # in a row, each after all its retries


@dataclass(frozen=True, slots=True)
class Outcome:
    row: Row
    score: Score
    usage: Usage = field(default_factory=Usage)
    dropping: Dropping = field(default_factory=Dropping)
    error: str | None = None
    unanswered: bool = False
    """The server failed, so the row says nothing about the model."""


@dataclass(frozen=True, slots=True)
class Measurement:
    dataset: Dataset
    options: Mapping[str, Any]
    server: Capabilities
    outcomes: list[Outcome]


async def measure(
    client: AsyncClient, dataset: Dataset, options: Mapping[str, Any], concurrency: int, on_row: Callable[[], None]
) -> Measurement:
    """`options` are those of each call."""
    asker = _Asker(client, dataset, options)
    outcomes: dict[str, Outcome] = {}

    async def ask(row: Row) -> None:
        outcomes[row.id] = await asker.outcome_of(row)
        on_row()

    async with client:
        # A server that is down is one error, not a failure of every row. Only a full probe says if it is a mock.
        server = await client.capabilities(full=True)
        await for_each(dataset.rows, ask, concurrency)
    return Measurement(dataset, options, server, [outcomes[row.id] for row in dataset.rows])


class _Asker:
    def __init__(self, client: AsyncClient, dataset: Dataset, options: Mapping[str, Any]) -> None:
        self._client = client
        self._call = dataset.call
        self._options = options
        self._failures_in_a_row = 0

    async def outcome_of(self, row: Row) -> Outcome:
        if self._failures_in_a_row >= _FAILURES_BEFORE_STOPPING:
            return Outcome(row, mark_failure(row), error="not asked, since the server kept failing", unanswered=True)
        try:
            result = await self._ask(row)
        except UsageError as error:
            raise UsageError(f"row {row.id}: {error}") from error
        except NimkitError as error:
            if isinstance(error, ModelNotFound) or (isinstance(error, ServerError) and error.status == 401):
                raise
            return self._failed(row, error)
        self._failures_in_a_row = 0
        marked = mark_answer(row, built_line(row.labels.contract, result), self._options.get("locale"))
        return Outcome(row, marked, result.usage, dropping_in(row, marked, result.attempts, result.dropped))

    async def _ask(self, row: Row) -> Result[Any]:
        contract: Any = row.labels.contract
        options: dict[str, Any] = {**self._options, "system": row.system, "examples": row.examples}
        if self._call == "extract":
            return await self._client.extract(contract, row.text, **options)
        return await self._client.generate(contract, row.prompt, **options)

    def _failed(self, row: Row, error: NimkitError) -> Outcome:
        unanswered = not isinstance(error, OutputError | ContextOverflow)
        if unanswered and not isinstance(error, RequestRejected):  # which may be about this row alone
            self._failures_in_a_row += 1
        else:
            self._failures_in_a_row = 0
        marked = mark_failure(row)
        usage = sum((attempt.usage for attempt in error.attempts), Usage())
        dropping = dropping_in(row, marked, error.attempts, dropped=())
        return Outcome(row, marked, usage, dropping, safe_message(row.labels.contract, error), unanswered)
