"""The table of commands. Each loads its package only when it runs, so that `--help` is quick."""

import sys
from io import TextIOWrapper

import typer

from nimkit_cli.bench import bench
from nimkit_cli.chat import chat
from nimkit_cli.demo import demo
from nimkit_cli.doctor import doctor
from nimkit_cli.evaluate import EvalCommand, evaluate
from nimkit_cli.extract import extract
from nimkit_cli.gateway import gateway
from nimkit_cli.generate import generate
from nimkit_cli.mock import mock
from nimkit_cli.probe import probe
from nimkit_cli.terminal import fail
from nimkit_cli.trace import trace

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback()
def nimkit() -> None:
    """JSON you can trust from self-hosted NVIDIA NIM."""


app.command()(demo)
app.command()(mock)
app.command()(probe)
app.command()(generate)
app.command()(extract)
app.command()(chat)
app.command("eval", cls=EvalCommand)(evaluate)
app.command()(trace)
app.command()(doctor)
app.add_typer(gateway, name="gateway")
app.add_typer(bench, name="bench")


def main() -> None:
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")  # JSON's encoding, whatever the locale's
    try:
        app(prog_name="nimkit")
    except Exception as error:
        from nimkit.errors import NimkitError, UsageError
        from nimkit_cli.advice import command_named, flags_of, with_flag

        if not isinstance(error, NimkitError | OSError):
            raise
        fail(with_flag(str(error), error, flags_of(command_named(app, sys.argv[1:]))))
        if isinstance(error, UsageError):
            sys.exit(2)
        sys.exit(1)
