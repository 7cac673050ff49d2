"""One contender in one scenario, on a mock of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from nimkit_mock import Mock

from ..contenders import load
from ..processes import Failed, Overran, Worker
from .scenarios import PROMPT, Scenario

TIMEOUT_SECONDS = 5.0
HANG_SECONDS = 60.0

HARMFUL = ("None", "wrong", "hang")


@dataclass(frozen=True)
class Trial:
    outcome: str
    requests: int
    probes: int
    detail: str
    missed: bool

    def __str__(self) -> str:
        if self.outcome in HARMFUL:
            return f"**{self.outcome}** {self.requests}"
        return f"{self.outcome} {self.requests}"


def ask(name: str, url: str, schema: Any, *, streamed: bool) -> Any:
    contender = load(name)(url, timeout=TIMEOUT_SECONDS)
    interface = contender.stream if streamed else contender.call
    value = interface(schema)(PROMPT)
    return value and value.model_dump()


def try_one(name: str, worker: Worker, scenario: Scenario) -> Trial:
    with Mock(scenario.profile) as mock:
        if scenario.first is not None:
            mock.script(scenario.first)
        mock.respond(lambda body: scenario.then)
        try:
            question = partial(ask, name, mock.url, scenario.schema, streamed=scenario.streamed)
            value = worker.run(question, wall=HANG_SECONDS)
            outcome, detail = _outcome(value, scenario), str(value)
        except Failed as error:
            outcome, detail = "error", str(error)
        except Overran:
            outcome, detail = "hang", ""
    wanted = "error" if scenario.right is None else "right"
    return Trial(outcome, len(mock.requests), len(mock.probes), detail[:300], missed=outcome != wanted)


def _outcome(value: Any, scenario: Scenario) -> str:
    if value is None:
        return "None"
    if value == scenario.right:
        return "right"
    return "wrong"


def try_all(scenarios: Sequence[Scenario], name: str) -> list[Trial]:
    with Worker(partial(load, name)) as worker:
        return [try_one(name, worker, scenario) for scenario in scenarios]
