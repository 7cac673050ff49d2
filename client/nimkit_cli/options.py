"""Flags that several commands share."""

from typing import Annotated

import typer

Url = Annotated[str, typer.Option(envvar="NIM_BASE_URL", help="The server, with or without /v1.")]
Model = Annotated[str | None, typer.Option(envvar="NIM_MODEL", help="By default, the server's only base model.")]
ApiKey = Annotated[str | None, typer.Option(envvar="NIM_API_KEY", help="A bearer key, if the server wants one.")]
Encoding = Annotated[
    str | None, typer.Option(help="Of the input, if it is not UTF-8, UTF-16 or Windows-1252; such as cp1250.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
