"""The ladder itself, written once and without I/O.

input guardrails -> best proven mode -> request -> judge -> output guardrails
                                           ^         |
                                           +- repair +-> fallback, or OutputError
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from inspect import isawaitable
from typing import Any, Generic, TypeVar

from nimkit.engine import prompts
from nimkit.engine.guardrails import GuardedInput, GuardedOutput, enforce
from nimkit.engine.judge import judge, looks_unconstrained
from nimkit.engine.rungs import Reply, Rungs
from nimkit.engine.settings import Settings
from nimkit.errors import (
    ContextOverflow,
    DeadlineExceeded,
    NimkitError,
    OutputError,
    SchemaError,
    ServerError,
    UsageError,
)
from nimkit.protocol.completion import Completion
from nimkit.protocol.request import Message
from nimkit.reply import Parsed, decode, is_runaway
from nimkit.schema import Contract, contract_for
from nimkit.server.retries import Line
from nimkit.server.server import Server
from nimkit.server.throttle import Throttle
from nimkit.types.messages import text_in
from nimkit.types.result import Attempt, Result
from nimkit.types.steps import Await, Deadline, Flow, Partial

T = TypeVar("T")


class Call(Generic[T]):
    """One call, or one turn of a conversation: one deadline, and one list of attempts."""

    def __init__(
        self,
        server: Server,
        spec: Any,
        settings: Settings,
        stream: bool = False,
        throttle: Throttle | None = None,
    ) -> None:
        self.server = server
        self.spec = spec
        self.contract: Contract[T] = contract_for(spec)
        if field := self.contract.stray_field:
            advice = 'Write {"type": "object", "properties": {...}} around the fields'
            raise SchemaError(f"the schema allows any answer, since {field!r:.60} is no keyword. {advice}")
        self.settings = settings
        self.stream = stream
        self.line = Line(server.endpoint, Deadline(settings.deadline), settings.retries, throttle)
        self.rungs = Rungs(server, self.line, self.contract, settings, stream)
        self.attempts: list[Attempt] = []

    def generate(self, messages: Sequence[Message]) -> Flow[Result[T]]:
        yield from self.admit(messages)
        result = yield from self.climb(messages)
        assert isinstance(result, Result)
        return result

    def admit(self, messages: Sequence[Message]) -> Flow[None]:
        settings = self.settings
        if settings.input_guardrails:
            subject = GuardedInput(
                text_in(messages), messages, self.spec, self.contract.name, settings.context, settings.role
            )
            yield from enforce(settings.input_guardrails, subject, self.line.deadline)

    def climb(
        self, messages: Sequence[Message], tools: Mapping[str, Any] | None = None
    ) -> Flow[Result[T] | Completion]:
        """The result or, if `tools` (the request's fields for them) were offered and used, the reply that did."""
        try:
            return (yield from self._climb(messages, tools))
        except NimkitError as error:
            error.attempts = tuple(self.attempts)
            raise

    def _climb(self, messages: Sequence[Message], tools: Mapping[str, Any] | None) -> Flow[Result[T] | Completion]:
        self.rungs.budget.new_prompt()
        prompt = messages
        repairs: list[Sequence[Message]] = []
        failure: OutputError | None = None
        while True:
            try:
                reply = yield from self.rungs.ask(prompt, bool(repairs), None if repairs else tools)
                completion = reply.completion
                if tools and not repairs and completion.calls_tools:
                    self._record(reply, repair=False)
                    return completion
                verdict = yield from self._judge(reply, bool(repairs))
                if isinstance(verdict, Parsed):
                    return (yield from self._accept(reply, verdict))
                failure = verdict
                if (yield from self._worth_resending(reply, failure)):
                    continue
            except (ServerError, DeadlineExceeded, ContextOverflow) as error:
                if failure is None or (isinstance(error, ContextOverflow) and self.rungs.budget.can_trim):
                    raise
                if self.settings.fallback is None and not isinstance(error, ContextOverflow):
                    raise error from failure
                failure.__cause__ = error
                break
            if len(repairs) == self.settings.repairs or not _is_repairable(failure, completion):
                break
            fresh = (p for p in prompts.repairs(messages, completion.text, failure) if p not in repairs)
            if not (prompt := next(fresh, [])):
                break
            repairs.append(prompt)
            self.rungs.budget.new_prompt()
        return (yield from self.fall_back(self._explained(failure)))

    def examine(
        self, test: Callable[..., Any], completion: Completion, form: Contract[T] | None, *options: Any
    ) -> Flow[Any]:
        """Hold a reply against the contract. A server that trusts neither overrides this, to do it elsewhere."""
        yield from ()
        return test(completion, form, *options)

    def _judge(self, reply: Reply[T], repair: bool) -> Flow[Parsed[T] | OutputError]:
        try:
            parsed: Parsed[T] = yield from self.examine(
                judge, reply.completion, reply.rung.form, self.settings.lenient, self.settings.checks
            )
        except OutputError as error:
            self._record(reply, repair, error=error.kind, problems=error.problems)
            return error
        self._record(reply, repair, how=parsed.how, fixes=parsed.fixes)
        return parsed

    def _record(self, reply: Reply[T], repair: bool, **verdict: Any) -> None:
        said = reply.completion
        self.attempts.append(
            Attempt(
                said.text,
                reply.rung.mode,
                said.finish_reason,
                said.usage,
                reply.seconds,
                repair,
                reasoning=said.reasoning,
                tool_calls=said.tool_calls,
                **verdict,
            )
        )

    def _worth_resending(self, reply: Reply[T], failure: OutputError) -> Flow[bool]:
        """Whether the same prompt may do with more tokens, or on another rung. Neither spends a repair."""
        completion, rung = reply.completion, reply.rung
        if completion.finish_reason == "length" and failure.kind == "truncated":
            runaway = is_runaway(completion.text or completion.reasoning)
            if runaway or self.rungs.budget.grow(completion.usage):
                return not runaway
            if self.rungs.budget.crowded(completion.usage):
                raise ContextOverflow("the conversation leaves too little room for the answer.")
            return False
        if rung.mode == "prompt" or not rung.proof or failure.kind == "semantic":
            return False
        form = None if rung.mode == "json_object" else rung.form
        if not (yield from self.examine(looks_unconstrained, completion, form)):
            return False
        return (yield from self.rungs.recheck(rung, f"a reply broke the constraint ({failure.kind})"))

    def _accept(self, reply: Reply[T], parsed: Parsed[T]) -> Flow[Result[T]]:
        rung = reply.rung
        if parsed.how != "direct":
            self.rungs.suspect(rung, f"a reply had text around its JSON ({parsed.how})")
        text = rung.form.answer_json(parsed.json)
        return (yield from self._release(reply.completion.text, parsed.value, text, None))

    def fall_back(self, error: NimkitError) -> Flow[Result[T]]:
        """The caller's fallback, held to the contract like any answer; without one, the error."""
        error.attempts = tuple(self.attempts)
        value = self.settings.fallback
        if value is None:
            raise error
        if callable(value):
            value = value(error)
            if isawaitable(value):
                value = yield Await(value, Deadline(self.settings.deadline))
        try:
            value, text = self.contract.adopt(value)
        except (OutputError, ValueError, TypeError) as flaw:
            raise UsageError(f"the fallback breaks the contract ({flaw}). It was needed for: {error}") from error
        return (yield from self._release(text, value, text, error))

    def _release(self, raw: str, value: T, text: str, error: NimkitError | None) -> Flow[Result[T]]:
        settings = self.settings
        if settings.output_guardrails:
            subject = GuardedOutput(raw, value, self.contract.name, settings.context, settings.role)
            # A fallback may be the answer to a deadline that has passed.
            deadline = Deadline(settings.deadline) if error else self.line.deadline
            yield from enforce(settings.output_guardrails, subject, deadline)
            if self.stream:
                yield Partial(decode(text), 1)
        mode = self.attempts[-1].mode if self.attempts else "prompt"
        return Result(value, text, mode, tuple(self.attempts), tuple(self.rungs.downgrades), error)

    def _explained(self, failure: OutputError) -> OutputError:
        """The last failure, with what the caller can do about it."""
        count, first = len(self.attempts), next(attempt.error for attempt in self.attempts if attempt.error)
        advice = _ADVICE.get(failure.kind, "A clearer prompt, described fields or a stronger model may help.")
        history = f"{count} attempts, the first: {first}" if count > 1 else "1 attempt"
        failure.args = (f"{str(failure).rstrip('.')} ({history}). {advice}",)
        return failure


_ADVICE = {
    "refused": "Change the prompt; a refusal is not asked again.",
    "truncated": "Raise max_tokens or the server's context, or bound the answer's lists and strings.",
}


def _is_repairable(failure: OutputError, completion: Completion) -> bool:
    """A reply that is merely too long would be too long again; one that ran away may not."""
    if failure.kind == "truncated" and completion.finish_reason == "length":
        return is_runaway(completion.text)
    return failure.kind != "refused"
