"""One request, timed and judged, with no retry and no downgrade."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from random import getrandbits
from time import perf_counter, time
from typing import Any, TypeVar

from nimkit import (
    ContextOverflow,
    DeadlineExceeded,
    Mode,
    NimkitError,
    OutputError,
    RequestRejected,
    SchemaError,
    ServerError,
    ServerUnreachable,
    Usage,
)
from nimkit.lowlevel import (
    AsyncDriver,
    AsyncPool,
    Budget,
    Call,
    ChatRequest,
    Completion,
    Contract,
    Deadline,
    Flow,
    Line,
    Response,
    Server,
    Settings,
    blame,
    judge,
    trouble,
    with_schema,
    with_text,
)
from nimkit_bench.config import Config
from nimkit_bench.records import Record
from nimkit_bench.target import Target
from nimkit_bench.workloads import NO_ANSWER, Task

T = TypeVar("T")
Messages = Sequence[Mapping[str, Any]]

_NO_REPLY = (ServerError, DeadlineExceeded, ContextOverflow)
_KEPT_CHARACTERS = 2000
_SETTLE_SECONDS = 0.3  # a dying engine still answers its health route for a moment


class ServerDown(NimkitError):
    """The server stopped answering in the middle of a run."""


class Stopwatch:
    """Notes when the first and the last piece of a streamed reply came."""

    __slots__ = ("first", "last", "pieces")

    def begin(self) -> None:
        self.first = self.last = 0.0
        self.pieces = 0

    def see(self, text: str) -> None:
        now = perf_counter()
        self.first = self.first or now
        if text:
            self.last = now
            self.pieces += 1

    def ms_per_token(self, completion: Completion) -> float | None:
        """The first piece ends the wait for the first token, so its tokens, about a piece's mean, are left out."""
        tokens = completion.usage.completion_tokens
        later = tokens - (1 if completion.reasoning else max(1, round(tokens / max(self.pieces, 1))))
        return _ms((self.last - self.first) / later) if later > 0 and self.last else None


class Sender:
    def __init__(self, config: Config, target: Target, keep: Callable[[Record], None]) -> None:
        self.config = config
        self.target = target
        self.keep = keep
        self._server = Server(config.endpoint, target.model)
        self._server.context = target.context
        self._pool = AsyncPool(self._server.endpoint)
        self._epoch = time() - perf_counter()

    async def close(self) -> None:
        await self._pool.close()

    async def run(self, flow: Flow[T]) -> T:
        return await AsyncDriver(self._pool, flow).run()

    def form(self, mode: Mode, task: Task) -> Contract[Any]:
        """The contract as the SDK would send it in this mode."""
        if mode == "json_schema" and self.target.strict:
            with suppress(SchemaError):  # with no strict form, the server's refusal is the measurement
                return task.contract.strict
        return task.contract

    def request(self, mode: Mode, messages: Messages, form: Contract[Any], **fields: Any) -> ChatRequest:
        fields = {"max_tokens": self._token_limit(messages), **self.config.fields, **fields}
        stream = self.config.streaming
        return ChatRequest(self.target.model, messages, fields, mode, form.wire_json, form.name, stream)

    def prompt(self, task: Task, form: Contract[Any]) -> Messages:
        messages = with_schema(task.messages, form.text)
        return messages if self.config.prefix_cache else marked(messages)

    async def send(self, record: Record, request: ChatRequest, due: float | None = None) -> Completion | None:
        """Fill in the record's times, and its outcome if no reply came. `due` is an open loop's scheduled send."""
        watch, line = Stopwatch(), Line(self._server.endpoint, Deadline(self.config.timeout), retries=0)
        stream, sent = request.stream, perf_counter()
        start = sent if due is None else due
        record.start, record.send_delay_ms = self._epoch + start, _ms(sent - start)
        try:
            completion = await self.run(self._server.quirks.complete(line, request, watch))
        except _NO_REPLY as error:
            record.latency_ms = _ms(perf_counter() - start)
            record.outcome, record.error = _outcome(error, request.mode), self._kept(str(error))
            return None
        record.latency_ms = _ms(perf_counter() - start)
        if stream and watch.first:
            record.ttft_ms, record.tpot_ms = _ms(watch.first - start), watch.ms_per_token(completion)
        _count(record, completion.usage)
        return completion

    def grade(self, record: Record, completion: Completion, task: Task, form: Contract[Any]) -> None:
        record.correct = None if task.expected is NO_ANSWER else False
        try:
            parsed = judge(completion, form, checks=task.checks)
        except OutputError as error:
            record.outcome, record.error, record.reply = error.kind, self._kept(str(error)), self._kept(completion.text)
            with suppress(OutputError):
                record.fixable = bool(judge(completion, form, lenient=True, checks=task.checks))
        else:
            record.outcome = parsed.how
            if task.expected is not NO_ANSWER:
                record.correct = task.contract.dump(parsed.value) == task.expected

    async def repair(self, failed: Record, completion: Completion, task: Task) -> None:
        """Hand the failed reply to the SDK's own ladder, and record each repair that it sends."""
        config, form = self.config, self.form(failed.mode, task)
        limit = self._token_limit(with_schema(task.messages, form.text))
        settings = Settings(
            failed.mode, config.repairs, 0, checks=task.checks, max_tokens=limit, deadline=config.timeout
        )
        call: Call[Any] = Call(self._server, form, replace(settings, fields=config.fields))
        blank = Record(failed.suite, failed.mode, failed.workload, failed.concurrency, failed.rate, failed.round)
        blank.index, blank.schema, blank.start = failed.index, failed.schema, time()
        fault = None
        try:
            await self.run(_answered_with(completion, call.climb(task.messages)))
        except NimkitError as error:
            fault = error if isinstance(error, _NO_REPLY) else error.__cause__
        for number, attempt in enumerate(call.attempts[1:], 1):
            record = replace(blank, repair=number, outcome=attempt.how or attempt.error or "")
            record.latency_ms = _ms(attempt.seconds)
            _count(record, attempt.usage)
            if attempt.error:
                record.error = self._kept("; ".join(map(str, attempt.problems)))
                record.reply = self._kept(attempt.text)
            self.keep(record)
        if isinstance(fault, _NO_REPLY):
            outcome = _outcome(fault, failed.mode)
            self.keep(replace(blank, repair=len(call.attempts), outcome=outcome, error=self._kept(str(fault))))

    async def check_alive(self, after: str) -> None:
        """Tell a failed request from a dead server."""
        down = await self.run(trouble(self._server.endpoint))
        if down and not isinstance(down, RequestRejected) and getattr(down, "status", None) != 429:
            raise ServerDown(f"the server stopped answering {after}: {down}")

    async def check_survived(self, record: Record) -> None:
        """The same after a request that ran alone, and so is the likely cause."""
        await asyncio.sleep(_SETTLE_SECONDS)
        after = f"right after it was sent the schema {record.schema} in the mode {record.mode}"
        await self.check_alive(after)
        if record.outcome == "timeout":  # an engine can hang while its health route answers
            ping = ChatRequest(self.target.model, [{"role": "user", "content": "Say hi."}], {"max_tokens": 1})
            await self.send(result := replace(record, outcome=""), ping)
            if result.outcome == "timeout":
                raise ServerDown(f"the server hangs {after}: even a plain request timed out. Restart it.")

    def _token_limit(self, messages: Messages) -> int:
        """By default half of what the SDK would allow, so that a repair, which quotes the reply, fits as well."""
        return self.config.max_tokens or Budget(self._server, None).tokens(messages) // 2

    def _kept(self, text: str) -> str:
        return self._server.endpoint.redact(text)[:_KEPT_CHARACTERS].encode(errors="replace").decode()


def marked(messages: Messages) -> Messages:
    """A start that no other request has, so that the prefix cache helps none. Digits make equally many tokens."""
    return [with_text(messages[0], f"{getrandbits(32):010}", before=True), *messages[1:]]


def _answered_with(completion: Completion, flow: Flow[T]) -> Flow[T]:
    """The flow, with its first request not sent, since its reply is at hand."""
    message = {"content": completion.text, "reasoning": completion.reasoning, "refusal": completion.refusal}
    body = json.dumps({"choices": [{"message": message, "finish_reason": completion.finish_reason}]})
    next(flow)
    try:
        step = flow.send(Response(200, {}, body.encode()))
        while True:
            try:
                outcome = yield step
            except NimkitError as error:
                step = flow.throw(error)
            else:
                step = flow.send(outcome)
    except StopIteration as end:
        value: T = end.value
        return value


def _outcome(error: ServerError | DeadlineExceeded | ContextOverflow, mode: Mode) -> str:
    if not isinstance(error, ServerError):
        return "timeout" if isinstance(error, DeadlineExceeded) else "context_overflow"
    if isinstance(error, ServerUnreachable) or error.status in (None, 200):
        return "transport"
    if blame(error, mode) == "schema":
        return "schema_rejected"
    return "http_429" if error.status == 429 else "http_5xx" if (error.status or 0) >= 500 else "http_4xx"


def _count(record: Record, usage: Usage) -> None:
    record.prompt_tokens, record.cached_tokens = usage.prompt_tokens, usage.cached_tokens
    record.output_tokens = usage.completion_tokens


def _ms(seconds: float) -> float:
    return round(seconds * 1000, 3)
