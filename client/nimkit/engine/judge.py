"""The verdict on one reply: stop reason, syntax, shape, and then the caller's checks."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import iscoroutine
from typing import Any, TypeVar

from nimkit.engine.settings import Check
from nimkit.errors import OutputError, UsageError
from nimkit.protocol.completion import Completion
from nimkit.reply import Parsed, decode, parse, without_thought
from nimkit.schema import Contract

T = TypeVar("T")


def judge(
    completion: Completion, contract: Contract[T], lenient: bool = False, checks: Sequence[Check] = ()
) -> Parsed[T]:
    """The value in a reply. Raises the OutputError of the first layer that fails."""
    if completion.refusal:
        raise OutputError("refused", f"the model refused: {completion.refusal}")
    if completion.reasoning and not completion.text.strip():
        if completion.finish_reason == "length":
            raise OutputError("truncated", "the model spent all its tokens on thought")
        if completion.finish_reason == "stop":  # a value in the thought may be a draft
            raise OutputError("no_json", "the reply holds thought and no answer")
    parsed: Parsed[T] = parse(completion.text, contract, completion.finish_reason, lenient)
    if checks and (reasons := [reason for check in checks if (reason := _objection(check, parsed.value))]):
        raise OutputError("semantic", *reasons)
    return parsed


def _objection(check: Check, value: Any) -> str | None:
    name = getattr(check, "__name__", type(check).__name__)
    outcome: object
    try:
        outcome = check(value)
    except (ValueError, AssertionError) as error:
        outcome = str(error) or False
    if iscoroutine(outcome):
        outcome.close()
        raise UsageError(f"the check {name} is async. Checks are plain functions; guardrails may be async.")
    if outcome is None or outcome is True or isinstance(outcome, str):
        return outcome if isinstance(outcome, str) else None
    if outcome is False:
        return f"the value fails the check {name}"
    raise UsageError(f"the check {name} returned a {type(outcome).__name__}. Return None to pass, or a reason.")


def looks_unconstrained(completion: Completion, contract: Contract[Any] | None) -> bool:
    """Whether a finished reply breaks what every engine enforces: JSON alone, and the contract's outline."""
    answer = without_thought(completion.text).strip()
    if completion.finish_reason != "stop" or completion.refusal or not answer:
        return False
    try:
        data = decode(answer)
    except OutputError as error:
        return error.kind != "ambiguous"  # grammars let a key repeat in a map
    return contract is not None and contract.breaks_grammar(data)
