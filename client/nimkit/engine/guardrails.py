"""Rules that block a call. Unlike `checks`, they are never shown to the model, and never repaired."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import isawaitable
from typing import Generic

from nimkit.errors import GuardrailViolation
from nimkit.types.guardrails import GuardedInput, Guardrail, Subject
from nimkit.types.steps import Await, Deadline, Flow


class all_of(Generic[Subject]):
    """One guardrail that runs all of these and reports every failure, not only the first."""

    def __init__(self, *guardrails: Guardrail[Subject]) -> None:
        self.guardrails: Sequence[Guardrail[Subject]] = guardrails

    def __call__(self, subject: Subject) -> str | None:
        """For use outside a client, as in a test; a client also awaits members that are async."""
        try:
            next(enforce([self], subject, Deadline(0)))
        except StopIteration:
            return None
        except GuardrailViolation as violation:
            return violation.reason
        raise TypeError("only a client can run an async guardrail")


def enforce(guardrails: Sequence[Guardrail[Subject]], subject: Subject, deadline: Deadline) -> Flow[None]:
    for guardrail in guardrails:
        if isinstance(guardrail, all_of):
            yield from _enforce_all(guardrail.guardrails, subject, deadline)
        else:
            yield from _enforce_one(guardrail, subject, deadline)


def _enforce_all(guardrails: Sequence[Guardrail[Subject]], subject: Subject, deadline: Deadline) -> Flow[None]:
    violations = []
    for guardrail in guardrails:
        try:
            yield from enforce([guardrail], subject, deadline)
        except GuardrailViolation as violation:
            violations.append(violation)
    if violations:
        names = ", ".join(violation.name for violation in violations)
        reasons = "; ".join(f"{violation.name}: {violation.reason}" for violation in violations)
        raise _violation(subject, names, reasons)


def _enforce_one(guardrail: Guardrail[Subject], subject: Subject, deadline: Deadline) -> Flow[None]:
    name = getattr(guardrail, "__name__", type(guardrail).__name__)
    reason: object
    try:
        reason = guardrail(subject)
        if isawaitable(reason):
            reason = yield Await(reason, deadline)
    except Exception as error:  # a rule that could not be checked has not been passed
        raise _violation(subject, name, f"it raised {type(error).__name__}") from error
    if reason is None:
        return
    if not isinstance(reason, str) or not reason:
        reason = f"it returned {reason!r}; return None to pass, or a reason to block"
    raise _violation(subject, name, reason)


def _violation(subject: Subject, name: str, reason: str) -> GuardrailViolation:
    if isinstance(subject, GuardedInput):
        return GuardrailViolation("input", name, reason, subject.task, subject.role)
    return GuardrailViolation("output", name, reason, subject.task, subject.role)
