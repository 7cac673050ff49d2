"""The flags that say who answers, for `chat` and `eval`."""

from typing import Annotated

import typer

AssistantName = Annotated[
    str | None, typer.Option("--assistant", help="file.py:function that takes a client and returns a session.")
]
Schema = Annotated[str | None, typer.Option(help="The answer's contract: a schema file, or module:Type.")]
System = Annotated[str | None, typer.Option(help="The system message.")]
Tools = Annotated[list[str] | None, typer.Option("--tool", help="A tool, as module:function. May be repeated.")]
