"""What surrounds the search for every answer: guardrails, the fallback, history and the report."""

from __future__ import annotations

from collections.abc import Callable
from inspect import isawaitable
from typing import Any, TypeAlias, TypeVar

from nimkit.engine.call import Answer, Call, Progress, Report
from nimkit.engine.guardrails import enforce
from nimkit.engine.loop import ask_until_valid
from nimkit.errors import NimkitError, OutputError, StepLimitExceeded, UsageError
from nimkit.reply import decode
from nimkit.schema import canonical_json
from nimkit.server.caller import Caller
from nimkit.types.guardrails import GuardedInput, GuardedOutput
from nimkit.types.messages import text_in
from nimkit.types.result import Result
from nimkit.types.steps import Await, Deadline, Flow, Partial

T = TypeVar("T")

Solver: TypeAlias = Callable[[Call[T], Caller, Progress], Flow[Answer[T] | None]]
"""Finds the answer to a call. None means that the model calls tools which are the caller's to run."""


def run_call(
    call: Call[T],
    caller: Caller,
    on_end: Callable[[Report[T]], None] | None = None,
    solve: Solver[T] = ask_until_valid,
) -> Flow[Report[T]]:
    """A `NimkitError` ends up in the report. Anything else, such as a cancellation, is raised.

    `on_end` gets the report however the call ends.
    """
    progress = Progress(call.deadline or Deadline(call.settings.deadline), call.settings.model, call.messages)
    try:
        result = yield from _run(call, caller, solve, progress)
        report = progress.report(result, None)
    except BaseException as error:
        _annotate(error, call, progress)
        if progress.tools:
            error.add_note(f"These tools ran before the turn ended: {', '.join(run.name for run in progress.tools)}")
        report = progress.report(None, error)
    if on_end:
        on_end(report)
    if report.error is not None and not isinstance(report.error, NimkitError):
        raise report.error
    return report


def _run(call: Call[T], caller: Caller, solve: Solver[T], progress: Progress) -> Flow[Result[T] | None]:
    settings, deadline = call.settings, progress.deadline
    if settings.input_guardrails:
        yield from _guard_input(call, deadline)
    failure: NimkitError | None = None
    try:
        answer = yield from solve(call, caller, progress)
    except (OutputError, StepLimitExceeded) as error:
        if settings.fallback is None:
            raise
        _annotate(error, call, progress)
        failure, deadline = error, Deadline(settings.deadline)  # the call's own may be what has passed
        answer = yield from _fall_back(call, error, deadline)
    if answer is None:
        return None
    if settings.output_guardrails:
        yield from _guard_output(call, answer, deadline)
    # Last of all, so that a turn which fails or is cancelled leaves history as it was.
    if call.history:
        said = {"role": "assistant", "content": canonical_json(answer.json)}
        yield from call.history.keep([*call.messages, *progress.tool_messages, said], progress.dropped_turns)
    return progress.result(answer, failure)


def _annotate(error: BaseException, call: Call[Any], progress: Progress) -> None:
    if isinstance(error, NimkitError):
        error.attempts = tuple(progress.attempts)
    if call.history:
        error.tools = tuple(progress.tools)  # type: ignore[attr-defined]  # also on CancelledError


def _fall_back(call: Call[T], error: NimkitError, deadline: Deadline) -> Flow[Answer[T]]:
    """The caller's fallback, held to the contract like any answer."""
    value = call.settings.fallback
    if callable(value):
        value = value(error)
        if isawaitable(value):
            value = yield Await(value, deadline)
    try:
        value, text = call.whole_contract.with_context(call.settings.context).adopt(value)
    except (OutputError, ValueError, TypeError) as flaw:
        raise UsageError(f"the fallback breaks the contract ({flaw}). It was needed for: {error}") from error
    return Answer(value, text, text)


def _guard_input(call: Call[Any], deadline: Deadline) -> Flow[None]:
    settings, messages = call.settings, call.messages
    subject = GuardedInput(text_in(messages), messages, call.spec, call.contract.name, settings.context, settings.role)
    yield from enforce(settings.input_guardrails, subject, deadline)


def _guard_output(call: Call[T], answer: Answer[T], deadline: Deadline) -> Flow[None]:
    settings = call.settings
    subject = GuardedOutput(answer.text, answer.value, call.contract.name, settings.context, settings.role)
    yield from enforce(settings.output_guardrails, subject, deadline)
    if call.stream:  # its partials were held back
        yield Partial(decode(answer.json), 1)
