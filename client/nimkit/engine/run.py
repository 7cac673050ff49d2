"""One call from start to end, written once and without I/O.

input guardrails -> ask -> judge -> output guardrails
                    ^ |      |
                    tools    +-> repair, and ask again -> fallback, or an error
"""

from __future__ import annotations

from collections.abc import Callable
from inspect import isawaitable
from typing import Any, Generic, TypeVar

from nimkit.engine import advice
from nimkit.engine.call import Call, Report, Tools
from nimkit.engine.guardrails import enforce
from nimkit.engine.judge import Judgement, Submission, judge
from nimkit.engine.repairs import Repairs
from nimkit.engine.requester import Reply, Requester
from nimkit.engine.transcript import Transcript, check_examples
from nimkit.errors import (
    ContextOverflow,
    DeadlineExceeded,
    NimkitError,
    OutputError,
    ServerError,
    StepLimitExceeded,
    UsageError,
)
from nimkit.protocol.history import tool_round
from nimkit.reply import decode
from nimkit.schema import canonical_json
from nimkit.server.caller import Caller
from nimkit.server.context import RequestContext
from nimkit.types.guardrails import GuardedInput, GuardedOutput
from nimkit.types.messages import text_in
from nimkit.types.result import Attempt, Result, ToolRun
from nimkit.types.steps import Await, Deadline, Flow, Partial

T = TypeVar("T")


def run_call(call: Call[T], caller: Caller, on_end: Callable[[Report[T]], None] | None = None) -> Flow[Report[T]]:
    """A `NimkitError` ends up in the report. Anything else, such as a cancellation, is raised.

    `on_end` gets the report however the call ends.
    """
    run = _Run(call, caller)
    try:
        report = run.report(result=(yield from run.to_the_end()))
    except BaseException as error:
        report = run.report(error=error)
    if on_end:
        on_end(report)
    if report.error is not None and not isinstance(report.error, NimkitError):
        raise report.error
    return report


class _Run(Generic[T]):
    def __init__(self, call: Call[T], caller: Caller) -> None:
        settings = call.settings
        self._call = call
        self._settings = settings
        self._deadline = Deadline(settings.deadline)
        self._transcript = Transcript(call)
        context = RequestContext(caller.server.endpoint, self._deadline, settings.retries, call.throttle)
        self._requester = Requester(call, caller, context, self._transcript)
        self._repairs = Repairs(settings.repairs)
        self._prompt = call.messages
        self._attempts: list[Attempt] = []
        self._rejections: list[Judgement[T]] = []
        self._failure: OutputError | None = None
        """Of the reply that is being asked for again."""
        self._tools_run: list[ToolRun] = []
        self._tool_steps = 0
        self._tool_problems: list[str] = []

    def to_the_end(self) -> Flow[Result[T] | None]:
        """History changes only at the very end, so a turn that fails or is cancelled leaves it as it was."""
        call, transcript = self._call, self._transcript
        if self._settings.examples:
            check_examples(self._settings.examples, call.whole_contract, self._settings.context)
        if call.history:
            transcript.earlier_turns = yield from call.history.recall(self._deadline)
        self._prompt = transcript.prompt()
        if self._settings.input_guardrails:
            yield from self._guard_input()
        result = yield from self._answer_or_fallback()
        if call.history and result:
            answer = {"role": "assistant", "content": canonical_json(result.json)}
            yield from call.history.keep([*transcript.turn, answer], transcript.dropped)
        return result

    def report(self, result: Result[T] | None = None, error: BaseException | None = None) -> Report[T]:
        if error is not None:
            self._annotate(error)
            if self._tools_run:
                names = ", ".join(run.name for run in self._tools_run)
                error.add_note(f"These tools ran before the turn ended: {names}")
        model = self._requester.model
        return Report(
            result,
            error,
            model.name if model else self._settings.model,
            self._prompt,
            tuple(self._attempts),
            tuple(self._requester.modes.downgrades),
            tuple(self._tools_run),
        )

    def _annotate(self, error: BaseException) -> None:
        if isinstance(error, NimkitError):
            error.attempts = tuple(self._attempts)
        if self._call.history:
            error.tools = tuple(self._tools_run)  # type: ignore[attr-defined]  # also on CancelledError

    def _answer_or_fallback(self) -> Flow[Result[T] | None]:
        try:
            return (yield from self._answer())
        except (OutputError, StepLimitExceeded) as error:
            return (yield from self._fall_back(error))
        except (ServerError, DeadlineExceeded, ContextOverflow) as error:
            if self._failure is None:
                raise
            # A bad reply came, and its repair could not be sent.
            if self._settings.fallback is None and not isinstance(error, ContextOverflow):
                raise error from self._failure
            self._failure.__cause__ = error
            return (yield from self._fall_back(self._explained(self._failure)))

    def _answer(self) -> Flow[Result[T] | None]:
        """None if the model calls tools that are the caller's to run."""
        tools = self._call.tools
        while True:
            reply = yield from self._requester.ask(self._repairs.current)
            if tools and reply.was_offered_tools and reply.completion.calls_tools:
                self._record(reply, Judgement())
                if tools.run is None:
                    return None
                yield from self._run_tools(tools, reply)
                continue
            judgement = yield from self._judge(reply)
            self._record(reply, judgement)
            if judgement.error is None:
                return (yield from self._accept(reply, judgement))
            self._failure = judgement.error
            self._rejections.append(judgement)
            if not (yield from self._prepare_another_try(reply, judgement, judgement.error)):
                raise self._explained(judgement.error)

    def _run_tools(self, tools: Tools, reply: Reply) -> Flow[None]:
        assert tools.run
        self._failure = self._repairs.current = None
        if self._tool_steps == tools.max_steps:
            raise advice.step_limit(self._tool_steps, self._tool_problems)
        self._tool_steps += 1
        outcomes = yield from tools.run(reply.completion, self._settings, self._deadline, self._tools_run)
        self._tool_problems = [outcome.problem for outcome in outcomes if outcome.problem]
        self._transcript.turn += tool_round(reply.completion, [outcome.message for outcome in outcomes])
        self._requester.budget.new_prompt()

    def _judge(self, reply: Reply) -> Flow[Judgement[T]]:
        call, settings, choice = self._call, self._settings, reply.choice
        submission = Submission(reply.completion, choice.is_strict, settings.lenient, settings.checks, settings.context)
        if choice.proof:
            submission.proven_mode = choice.mode
        if reply.repair and reply.repair.kind == "respell":
            submission.respelling_of = reply.repair.reply
        if call.tools:
            submission.tool_names = call.tools.names
            submission.has_tool_results = self._transcript.has_tool_results
        if call.judge:
            return (yield from call.judge(submission))
        return judge(submission, call.whole_contract)

    def _prepare_another_try(self, reply: Reply, judgement: Judgement[T], failure: OutputError) -> Flow[bool]:
        """More tokens or another mode come first, since neither counts as a repair."""
        completion, requester = reply.completion, self._requester
        if completion.finish_reason == "length" and requester.make_room(completion):
            return True
        if judgement.is_tool_call:  # repaired into an answer, it would hold what no tool has looked up
            return False
        if judgement.breaks_constraint:
            detail = f"a reply broke the constraint ({failure.kind})"
            if (yield from requester.modes.recheck(reply.choice, detail)):
                return True
        requester.budget.new_prompt()
        return self._repairs.plan(completion, failure, may_need_tool=self._may_need_tool(reply))

    def _may_need_tool(self, reply: Reply) -> bool:
        """Whether the model was offered tools, and has had no result or was cut off while it asked for one."""
        if not reply.was_offered_tools:
            return False
        return bool(reply.completion.tool_calls) or not self._transcript.has_tool_results

    def _record(self, reply: Reply, judgement: Judgement[T]) -> None:
        completion, parsed, error = reply.completion, judgement.parsed, judgement.error
        attempt = Attempt(
            completion.text,
            reply.choice.mode,
            completion.finish_reason,
            completion.usage,
            reply.seconds,
            repair=reply.repair is not None,
            how=parsed.how if parsed else None,
            fixes=parsed.fixes if parsed else (),
            error=error.kind if error else None,
            problems=error.problems if error else (),
            reasoning=completion.reasoning,
            tool_calls=completion.tool_calls,
            request_json=completion.request.decode(),
        )
        self._attempts.append(attempt)

    def _explained(self, failure: OutputError) -> OutputError:
        may_need_tool = self._call.tools is not None and not self._transcript.has_tool_results
        return advice.explained(failure, self._attempts, self._rejections, may_need_tool=may_need_tool)

    def _accept(self, reply: Reply, judgement: Judgement[T]) -> Flow[Result[T]]:
        parsed = judgement.parsed
        assert parsed
        if parsed.how != "direct":
            self._requester.modes.suspect(reply.choice, f"a reply had text around its JSON ({parsed.how})")
        if self._settings.output_guardrails:
            yield from self._guard_output(reply.completion.text, parsed.value, judgement.json, self._deadline)
        return self._result(parsed.value, judgement.json)

    def _fall_back(self, error: NimkitError) -> Flow[Result[T]]:
        """The caller's fallback, held to the contract like any answer; without one, the error."""
        value = self._settings.fallback
        if value is None:
            raise error
        self._annotate(error)
        deadline = Deadline(self._settings.deadline)  # the call's own may be what has passed
        if callable(value):
            value = value(error)
            if isawaitable(value):
                value = yield Await(value, deadline)
        try:
            value, text = self._call.whole_contract.with_context(self._settings.context).adopt(value)
        except (OutputError, ValueError, TypeError) as flaw:
            raise UsageError(f"the fallback breaks the contract ({flaw}). It was needed for: {error}") from error
        if self._settings.output_guardrails:
            yield from self._guard_output(text, value, text, deadline)
        return self._result(value, text, error)

    def _guard_input(self) -> Flow[None]:
        call, settings = self._call, self._settings
        messages = call.messages
        subject = GuardedInput(
            text_in(messages), messages, call.spec, call.contract.name, settings.context, settings.role
        )
        yield from enforce(settings.input_guardrails, subject, self._deadline)

    def _guard_output(self, raw: str, value: Any, json: str, deadline: Deadline) -> Flow[None]:
        settings = self._settings
        subject = GuardedOutput(raw, value, self._call.contract.name, settings.context, settings.role)
        yield from enforce(settings.output_guardrails, subject, deadline)
        if self._call.stream:  # its partials were held back
            yield Partial(decode(json), 1)

    def _result(self, value: T, json: str, error: NimkitError | None = None) -> Result[T]:
        attempts, downgrades = tuple(self._attempts), tuple(self._requester.modes.downgrades)
        return Result(value, json, attempts[-1].mode, attempts, downgrades, error, tuple(self._tools_run))
