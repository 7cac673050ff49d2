"""`nimkit gateway`: serve the authenticating gateway, and make its keys."""

import os
from pathlib import Path
from typing import Annotated

import typer

from nimkit_cli.terminal import note, show

gateway = typer.Typer(rich_markup_mode=None, subcommand_metavar="[COMMAND]")


@gateway.callback(invoke_without_command=True)
def serve(
    context: typer.Context,
    url: Annotated[
        list[str] | None, typer.Option(help="The one server, with or without /v1.  [env var: NIM_BASE_URL]")
    ] = None,
    routes: Annotated[
        Path | None, typer.Option(help="YAML that maps models' names to servers. It may change any time.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8080,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serves /metrics, with no key. Do not publish it.")
    ] = None,
    keys_file: Annotated[Path | None, typer.Option(help="Callers' keys, one a line. It may change any time.")] = None,
    open_to_all: Annotated[bool, typer.Option("--open", help="Run with no keys, and let everyone in.")] = False,
    limit_store: Annotated[
        str | None,
        typer.Option(envvar="NIMKIT_GATEWAY_LIMIT_STORE", help="A Redis or Valkey URL, for limits across replicas."),
    ] = None,
    check_tools: Annotated[bool, typer.Option(help="Hold tool calls to their schemas.")] = True,
    max_body_mib: Annotated[int, typer.Option(min=1, max=32, help="The largest request body.")] = 8,
    max_calls_per_key: Annotated[int, typer.Option(min=1, help="Calls in flight for one key.")] = 256,
    max_calls: Annotated[int, typer.Option(min=1, help="Calls in flight in all.")] = 1024,
    deadline: Annotated[float, typer.Option(min=0.1, max=86400, help="Seconds for a call, repairs included.")] = 600,
) -> None:
    """Serve NIM to callers with keys, in any language, with every constrained answer validated.

    Callers' keys come from NIMKIT_GATEWAY_KEYS (comma-separated) or --keys-file; the server's own, from NIM_API_KEY.
    """
    if context.invoked_subcommand:
        return
    from nimkit_gateway import Gateway, Keys, Limits, log_as_json, run

    servers = _servers(url or [], routes)
    listed = os.environ.get("NIMKIT_GATEWAY_KEYS", "")
    if open_to_all and (listed.strip() or keys_file):
        raise typer.BadParameter("--open would make the keys pointless. Give keys or --open, not both.")
    log_as_json()
    keys = None if open_to_all else Keys(listed, keys_file)
    limits = Limits(
        body_bytes=max_body_mib * 2**20, calls_per_key=max_calls_per_key, calls=max_calls, deadline=deadline
    )
    api_key = os.environ.get("NIM_API_KEY")
    served = Gateway(servers, api_key, keys, limits, checks_tools=check_tools, store_url=limit_store)
    run(served, host, port, metrics_port, announce=show)


def _servers(urls: list[str], routes: Path | None) -> str | Path:
    if len(urls) > 1:
        raise typer.BadParameter("--url names one server. List several in a file, and give it as --routes.")
    if urls and routes:
        raise typer.BadParameter("Give --url or --routes, not both.")
    if urls:
        return urls[0]
    servers = routes or os.environ.get("NIM_BASE_URL")
    if not servers:
        raise typer.BadParameter("Name the server with --url or NIM_BASE_URL, or several with --routes.")
    return servers


@gateway.command()
def new_key(
    name: Annotated[str, typer.Argument(help="The team, as the log and the metrics will show it.")],
    models: Annotated[
        list[str] | None, typer.Option(help="The models that it may use, comma-separated. By default, all.")
    ] = None,
    requests_per_minute: Annotated[int | None, typer.Option(min=1, help="By default, no limit.")] = None,
    tokens_per_minute: Annotated[int | None, typer.Option(min=1, help="By default, no limit.")] = None,
    keys_file: Annotated[Path | None, typer.Option(help="Add the entry to this file, and print only the key.")] = None,
) -> None:
    """Make a key. Prints the key for its team, and then the entry for the keys file, which holds only a hash."""
    from nimkit_gateway import new_entry

    settings = {
        "name": name,
        "models": ",".join(models) if models else None,
        "requests_per_minute": requests_per_minute,
        "tokens_per_minute": tokens_per_minute,
    }
    secret, entry = new_entry(settings)
    if keys_file:
        _append_line(keys_file, entry)
        show(secret)
        note(f"Give this key to {name}; it cannot be shown again. Its entry is in {keys_file}.")
    else:
        show(f"{secret}\n{entry}")
        note(f"Give the first line to {name}; it cannot be shown again. Add the second to the gateway's keys.")


def _append_line(path: Path, line: str) -> None:
    with path.open("a+b") as file:
        file.seek(0)
        before = file.read()
        if before and not before.endswith(b"\n"):
            file.write(b"\n")
        file.write(f"{line}\n".encode())
