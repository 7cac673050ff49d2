"""Running each case several times, each run in a conversation of its own."""

from __future__ import annotations

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from nimkit import AccessDenied, AsyncClient, ModelNotFound, NimkitError, UsageError
from nimkit.schema import Contract
from nimkit_jobs.answers import built_line, rebuilt_line, safe_message
from nimkit_jobs.evaluation.cases import Case
from nimkit_jobs.evaluation.expectations import differences, missing_calls
from nimkit_jobs.evaluation.workers import for_each


@dataclass
class PassRate:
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
) -> list[PassRate]:
    scores = [PassRate(case.name, repeat) for case in cases]
    runs = ((case, score) for _ in range(repeat) for case, score in zip(cases, scores, strict=True))

    async def run(of: tuple[Case, PassRate]) -> None:
        case, score = of
        began = perf_counter()
        if failure := await _failure(client, case):
            score.failures.append(failure)
        score.seconds += perf_counter() - began
        on_run()

    async with client:
        await client.capabilities()  # a server that is down is one error, not a failure of every case
        await for_each(runs, run, concurrency)
    return scores


async def _failure(client: AsyncClient, case: Case) -> str | None:
    """What went wrong in the first turn that failed."""
    async with case.assistant(client, store=None, id=secrets.token_hex(16)) as session:
        contract = session.contract
        for number, turn in enumerate(case.turns, 1):
            try:
                result = await session.chat(turn.prompt, extra_body=turn.extra_body)
            except (UsageError, AccessDenied, ModelNotFound):
                raise
            except NimkitError as error:
                return f"turn {number}: {safe_message(contract, error)}"
            if result.error:  # its value may be just what the case expects, and still the model did not say it
                return f"turn {number}: the fallback answered, after {safe_message(contract, result.error)}"
            answer = json.loads(built_line(contract, result))
            if case.is_recorded:
                faults = _differences_from_record(answer, turn.expect["equals"], contract)
            else:
                faults = list(differences(answer, turn.expect))
            if turn.called is not None:
                faults += missing_calls(result.tools, turn.called)
            if faults:
                return f"turn {number}: {'; '.join(faults)}"
    return None


def _differences_from_record(answer: Any, recorded: Any, contract: Contract[Any]) -> list[str]:
    """A trace holds the model's reply, so the type must build that too."""
    if not contract.is_type:
        return list(differences(answer, {"equals": recorded}))
    built = rebuilt_line(contract, json.dumps(recorded))
    if built is None:
        return ["the type refuses the answer that was recorded"]
    return list(differences(answer, {"equals": json.loads(built)}))
