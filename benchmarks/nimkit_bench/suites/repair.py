"""Repairs are the SDK's own: a failed reply is handed to its ladder, and what the ladder then sends is recorded."""

from __future__ import annotations

import json
from dataclasses import replace
from time import time
from typing import Any, TypeVar

from nimkit import NimkitError
from nimkit.engine.call import Call
from nimkit.engine.prompts import with_schema
from nimkit.engine.settings import Settings
from nimkit.protocol.completion import Completion
from nimkit.types.steps import Flow, Response
from nimkit_bench.records import NO_REPLY, Record, outcome_of
from nimkit_bench.sender import Sender
from nimkit_bench.stopwatch import milliseconds
from nimkit_bench.workloads import Task

T = TypeVar("T")


async def repair(sender: Sender, failed: Record, completion: Completion, task: Task) -> None:
    config, form = sender.config, sender.form(failed.mode, task)
    settings = Settings(
        mode=failed.mode,
        repairs=config.repairs,
        retries=0,
        checks=task.checks,
        max_tokens=sender.token_limit(with_schema(task.messages, form.text)),
        deadline=config.timeout,
        fields=config.fields,
    )
    call: Call[Any] = Call(sender.server, form, settings)
    blank = Record(failed.suite, failed.mode, failed.workload, failed.concurrency, failed.rate, failed.round)
    blank.index, blank.schema, blank.start = failed.index, failed.schema, time()
    fault = None
    try:
        await sender.run(_answered_with(completion, call.climb(task.messages)))
    except NimkitError as error:
        fault = error if isinstance(error, NO_REPLY) else error.__cause__

    for number, attempt in enumerate(call.attempts[1:], 1):
        record = replace(blank, repair=number, outcome=attempt.how or "", latency_ms=milliseconds(attempt.seconds))
        record.count(attempt.usage)
        if attempt.error:
            sender.fail(record, attempt.error, "; ".join(map(str, attempt.problems)), attempt.text)
        sender.keep(record)
    if isinstance(fault, NO_REPLY):
        record = replace(blank, repair=len(call.attempts))
        sender.fail(record, outcome_of(fault, failed.mode), str(fault))
        sender.keep(record)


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
