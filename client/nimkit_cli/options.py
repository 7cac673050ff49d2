"""Flags that several commands share."""

from typing import Annotated

import typer

Url = Annotated[str, typer.Option(envvar="NIM_BASE_URL", help="The server, with or without /v1.")]
Model = Annotated[str | None, typer.Option(envvar="NIM_MODEL", help="The model; by default, the server's only one.")]
ApiKey = Annotated[str | None, typer.Option(envvar="NIM_API_KEY", help="A bearer key, if the server wants one.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
