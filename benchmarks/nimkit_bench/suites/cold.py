"""Cold start: the first token of a schema that the server has never seen, against that of its repeat."""

from __future__ import annotations

import json
import secrets
from typing import Any

from nimkit import Mode
from nimkit.types.messages import as_messages
from nimkit_bench.records import Record
from nimkit_bench.sender import Sender, with_random_start
from nimkit_bench.workloads import Task

_TOKENS = 16  # the first may not be streamed: half of a character, or a code fence that llama.cpp removes


async def cold_start(sender: Sender, mode: Mode, task: Task, index: int) -> None:
    """The prompt is short and new both times, so that only the grammar's cache tells the two apart."""
    form = sender.form(mode, task)
    schema = json.dumps(_never_seen(form.wire)).encode()
    for use in ("first", "repeat"):
        request = sender.request(mode, with_random_start(as_messages("Write an example.")), form, max_tokens=_TOKENS)
        request.schema, request.stream = schema, True
        record = Record("cold-start", mode, use, index=index, schema=task.schema)
        if await sender.send(record, request):
            record.outcome = "truncated"  # by design
        sender.keep(record)
        await sender.check_survived(record)


def _never_seen(schema: dict[str, Any]) -> dict[str, Any]:
    """A grammar cache outlives the run, so the change is random and not seeded."""
    name = f"x{secrets.token_hex(6)}"
    if "properties" not in schema:
        return {**schema, "description": name}
    properties = {**schema["properties"], name: {"type": "boolean"}}
    return {**schema, "properties": properties, "required": [*schema.get("required", []), name]}
