"""`nimkit chat`."""

import json
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from nimkit_cli.conversing import AssistantName, Schema, System, Tools
from nimkit_cli.options import ApiKey, Model, Url
from nimkit_cli.terminal import fail, note, show

_PLAIN_ANSWER = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}


def chat(
    context: typer.Context,
    url: Url,
    assistant: AssistantName = None,
    schema: Schema = None,
    system: System = None,
    tools: Tools = None,
    store: Annotated[Path | None, typer.Option(help="An SQLite file that keeps the conversation.")] = None,
    id: Annotated[str | None, typer.Option(help="The conversation in --store to go on with.")] = None,
    trace: Annotated[Path | None, typer.Option(help="Add a record of each turn to this file.")] = None,
    trace_content: Annotated[bool, typer.Option("--trace-content", help="Put prompts and answers in it.")] = False,
    model: Model = None,
    api_key: ApiKey = None,
) -> None:
    """Hold a conversation: a message a line in, a validated JSON answer a line out."""
    from nimkit import Client, NimkitError, UsageError
    from nimkit.schema import canonical_json
    from nimkit_cli.advice import flags_of, with_flag
    from nimkit_jobs.answers import built_line, safe_message
    from nimkit_jobs.assistants import load_assistant

    if id and not store:
        raise UsageError("--id names a conversation in a store. Give --store too.")
    answer = schema if schema or assistant else _PLAIN_ANSWER
    start = load_assistant(assistant, answer, system, tools or ())
    failed = False
    with Client(url, model, api_key, trace=trace, trace_content=trace_content) as client:
        if store:
            session = start(client, store=store, id=id or secrets.token_hex(16))
            note(f"{len(session.history)} messages so far. Go on later with --store {store} --id {session.id}")
        else:
            session = start(client)
        contract = session.contract
        for message in _messages():
            try:
                result = session.chat(message)
            except NimkitError as error:
                fail(with_flag(safe_message(contract, error), error, flags_of(context.command)))
                failed = True
                continue
            for run in result.tools:
                note(f"tool: {run.name} {json.dumps(run.arguments, ensure_ascii=False)}")
            if result.error:
                note(f"this is the fallback, after: {safe_message(contract, result.error)}")
            show(canonical_json(built_line(contract, result)))
    if failed:
        raise typer.Exit(1)


def _messages() -> Iterator[str]:
    interactive = sys.stdin.isatty()
    if interactive:
        note("Type a message and press Enter. Ctrl-D ends the conversation.")
    while True:
        if interactive:
            print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            return
        if message := line.lstrip("\ufeff").strip():
            yield message
