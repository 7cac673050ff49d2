"""Coverage: whether the server takes a schema, and whether its reply then conforms."""

from __future__ import annotations

import json
from dataclasses import replace

from nimkit_bench.plan import Trial
from nimkit_bench.records import Record
from nimkit_bench.sender import Sender

_TRAP_TOKENS = 64


async def try_schema(sender: Sender, trial: Trial, index: int) -> None:
    suite, mode, form_name, task = trial
    form = task.contract if form_name == "written" else sender.form(mode, task)
    greedy = {"temperature": sender.config.fields.get("temperature", 0)}
    if suite == "keywords":
        request = sender.request(
            mode, task.messages, form, max_tokens=sender.config.max_tokens or _TRAP_TOKENS, **greedy
        )
    else:
        request = sender.request(mode, sender.prompt(task, form), form, **greedy)
    if form_name == "written":
        request.schema = json.dumps(form.schema).encode()

    record = Record(suite, mode, form_name, index=index, schema=task.schema)
    if completion := await sender.send(record, request):
        sender.grade(record, completion, replace(task, checks=()), form)
    sender.keep(record)
    await sender.check_survived(record)
