"""Running each case several times, each run in a conversation of its own."""

from __future__ import annotations

import asyncio
import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import perf_counter

from nimkit import AccessDenied, AsyncClient, ModelNotFound, NimkitError, UsageError
from nimkit_jobs.evaluation.cases import Case
from nimkit_jobs.evaluation.expectations import differences, missing_calls


@dataclass
class Score:
    name: str
    runs: int
    failures: list[str] = field(default_factory=list)
    seconds: float = 0

    @property
    def passed(self) -> int:
        return self.runs - len(self.failures)

    def reaches(self, rate: float) -> bool:
        return self.passed / self.runs >= rate


async def run_cases(
    client: AsyncClient, cases: Sequence[Case], repeat: int, concurrency: int, on_run: Callable[[], None]
) -> list[Score]:
    scores = [Score(case.name, repeat) for case in cases]
    runs = ((case, score) for _ in range(repeat) for case, score in zip(cases, scores, strict=True))

    async def work() -> None:
        for case, score in runs:
            began = perf_counter()
            if failure := await _failure(client, case):
                score.failures.append(failure)
            score.seconds += perf_counter() - began
            on_run()

    async with client:
        await client.capabilities()  # a server that is down is one error, not a failure of every case
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(concurrency):
                    workers.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
    return scores


async def _failure(client: AsyncClient, case: Case) -> str | None:
    """What went wrong in the first turn that failed."""
    async with case.assistant(client, store=None, id=secrets.token_hex(16)) as session:
        for number, turn in enumerate(case.turns, 1):
            try:
                result = await session.chat(turn.prompt, extra_body=turn.extra_body)
            except (UsageError, AccessDenied, ModelNotFound):
                raise
            except NimkitError as error:
                return f"turn {number}: {error}"
            faults = list(differences(json.loads(result.json), turn.expect))
            if turn.called is not None:
                faults += missing_calls(result.tools, turn.called)
            if result.fallback:  # it may be just what the case expects, and still the model did not say it
                faults = [f"the fallback answered, after {result.error}"]
            if faults:
                return f"turn {number}: {'; '.join(faults)}"
    return None
