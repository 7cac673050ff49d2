"""Flags that several commands share."""

import json
from typing import Annotated, Any

import typer

Url = Annotated[str, typer.Option(envvar="NIM_BASE_URL", help="The server, with or without /v1.")]
Model = Annotated[str | None, typer.Option(envvar="NIM_MODEL", help="By default, the server's only base model.")]
ApiKey = Annotated[str | None, typer.Option(envvar="NIM_API_KEY", help="A bearer key, if the server wants one.")]
Encoding = Annotated[
    str | None, typer.Option(help="Of the input, if it is not UTF-8, UTF-16 or Windows-1252; such as cp1250.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


def json_object(text: str | None) -> Any:
    if text is None:
        return None
    try:
        return json.loads(text)
    except ValueError as error:
        raise typer.BadParameter(f"--extra-body must be JSON, such as '{{\"top_k\": 20}}': {error}") from None
