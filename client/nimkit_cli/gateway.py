"""`nimkit gateway`: serve the authenticating gateway."""

import os
from pathlib import Path
from typing import Annotated

import typer

from nimkit_cli.options import Url
from nimkit_cli.terminal import show


def gateway(
    url: Url,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8080,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serves /metrics, with no key. Do not publish it.")
    ] = None,
    keys_file: Annotated[Path | None, typer.Option(help="Callers' keys, one a line. It may change any time.")] = None,
    open_to_all: Annotated[bool, typer.Option("--open", help="Run with no keys, and let everyone in.")] = False,
    max_body_mib: Annotated[int, typer.Option(min=1, max=32, help="The largest request body.")] = 8,
    max_calls_per_key: Annotated[int, typer.Option(min=1, help="Calls in flight for one key.")] = 256,
    max_calls: Annotated[int, typer.Option(min=1, help="Calls in flight in all.")] = 1024,
    deadline: Annotated[float, typer.Option(min=0.1, max=86400, help="Seconds for a call, repairs included.")] = 600,
) -> None:
    """Serve NIM to callers with keys, in any language, with every constrained answer validated.

    Callers' keys come from NIMKIT_GATEWAY_KEYS (comma-separated) or --keys-file; the server's own, from NIM_API_KEY.
    """
    from nimkit_gateway import Gateway, Keys, Limits, run

    listed = os.environ.get("NIMKIT_GATEWAY_KEYS", "")
    if open_to_all and (listed.strip() or keys_file):
        raise typer.BadParameter("--open would make the keys pointless. Give keys or --open, not both.")
    keys = None if open_to_all else Keys(listed, keys_file)
    limits = Limits(
        body_bytes=max_body_mib * 2**20, calls_per_key=max_calls_per_key, calls=max_calls, deadline=deadline
    )
    run(Gateway(url, os.environ.get("NIM_API_KEY"), keys, limits), host, port, metrics_port, announce=show)
