"""Rules that block a call. Unlike `checks`, they are never shown to the model, and never repaired."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any, Generic, TypeAlias, TypeVar

from nimkit.errors import GuardrailViolation
from nimkit.protocol.request import Message
from nimkit.types.steps import Await, Deadline, Flow


@dataclass(frozen=True, slots=True)
class GuardedInput:
    """What is about to be sent. `prompt` is the text of all its `messages`; `contract` is as the caller gave it."""

    prompt: str
    messages: Sequence[Message]
    contract: Any
    task: str
    context: Any
    role: str | None


@dataclass(frozen=True, slots=True)
class GuardedOutput:
    """What is about to be returned: the model's raw text, and the value that passed the contract."""

    text: str
    value: Any
    task: str
    context: Any
    role: str | None


S = TypeVar("S", GuardedInput, GuardedOutput)

Guardrail: TypeAlias = Callable[[S], str | Awaitable[str | None] | None]
"""Returns None to pass, or the reason to block."""

InputGuardrail: TypeAlias = Guardrail[GuardedInput]
OutputGuardrail: TypeAlias = Guardrail[GuardedOutput]


class all_of(Generic[S]):
    """One guardrail that runs all of these and reports every failure, not only the first."""

    def __init__(self, *guardrails: Guardrail[S]) -> None:
        self.guardrails: Sequence[Guardrail[S]] = guardrails

    def __call__(self, subject: S) -> str | None:
        """For use outside a client, as in a test; a client also awaits members that are async."""
        flow = _violation(self, subject, Deadline(0))
        try:
            next(flow)
        except StopIteration as end:
            return end.value and str(end.value.reason)
        raise TypeError("only a client can run an async guardrail")


def enforce(guardrails: Sequence[Guardrail[S]], subject: S, deadline: Deadline) -> Flow[None]:
    for guardrail in guardrails:
        if violation := (yield from _violation(guardrail, subject, deadline)):
            raise violation


def _violation(guardrail: Guardrail[S], subject: S, deadline: Deadline) -> Flow[GuardrailViolation | None]:
    name, cause = getattr(guardrail, "__name__", type(guardrail).__name__), None
    reason: object
    if isinstance(guardrail, all_of):
        found = []
        for member in guardrail.guardrails:
            if violation := (yield from _violation(member, subject, deadline)):
                found.append(violation)
        name = ", ".join(violation.name for violation in found)
        reason = "; ".join(f"{violation.name}: {violation.reason}" for violation in found) or None
    else:
        try:
            reason = guardrail(subject)
            if isawaitable(reason):
                reason = yield Await(reason, deadline)
        except Exception as error:  # a rule that could not be checked has not been passed
            reason, cause = f"it raised {type(error).__name__}", error
    if reason is None:
        return None
    if not isinstance(reason, str) or not reason:
        reason = f"it returned {reason!r}; return None to pass, or a reason to block"
    violation = GuardrailViolation(
        "input" if isinstance(subject, GuardedInput) else "output", name, reason, subject.task, subject.role
    )
    violation.__cause__ = cause
    return violation
