"""Repairs are the SDK's own: a failed reply is handed to its engine, and what the engine then sends is recorded."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from nimkit import OutputError
from nimkit.engine import Call, Settings, run_call
from nimkit.engine.prompts import with_schema
from nimkit.types.completion import Completion
from nimkit_bench.records import NO_REPLY, Record, outcome_of
from nimkit_bench.sender import Sender
from nimkit_bench.stopwatch import milliseconds
from nimkit_bench.workloads import Task


async def repair(sender: Sender, failed: Record, completion: Completion, task: Task) -> None:
    config = sender.config
    form = sender.form(failed.mode, task)  # with no probe, the engine would not know that the reply is in strict form
    settings = Settings(
        model=sender.target.model,
        mode=failed.mode,
        repairs=config.repairs,
        retries=0,
        checks=task.checks,
        max_tokens=sender.token_limit(with_schema(task.messages, form.text)),
        deadline=config.timeout,
        fields=config.fields,
    )
    call: Call[Any] = Call(form, task.messages, settings, first_reply=completion)
    blank = Record(
        failed.suite,
        failed.mode,
        failed.workload,
        failed.concurrency,
        failed.rate,
        failed.round,
        failed.index,
        failed.schema,
        start=sender.now(),
    )
    report = await sender.run(run_call(call, sender.caller))

    # The first attempt is the failed reply, which has its record.
    for number, attempt in enumerate(report.attempts[1:], 1):
        record = replace(blank, repair=number, outcome=attempt.how or "", latency_ms=milliseconds(attempt.seconds))
        record.count(attempt.usage)
        if attempt.error:
            sender.fail(record, attempt.error, "; ".join(map(str, attempt.problems)), attempt.text)
        sender.keep(record)

    fault = report.error
    if isinstance(fault, OutputError):
        fault = fault.__cause__  # set if the repair did not fit the context
    if isinstance(fault, NO_REPLY):
        record = replace(blank, repair=len(report.attempts))
        sender.fail(record, outcome_of(fault, failed.mode), str(fault))
        sender.keep(record)
