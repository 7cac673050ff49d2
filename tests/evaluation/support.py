"""Runs `nimkit eval` in this process, on a mock whose reply to each text is given."""

import json
import sys
from types import SimpleNamespace

from typer.testing import CliRunner

from nimkit_cli.app import app


def run(*arguments):
    """A UsageError is raised, where the real command would print it and exit with 2."""
    path = list(sys.path)
    try:
        return CliRunner().invoke(app, ["eval", *map(str, arguments)], catch_exceptions=False)
    finally:
        sys.path[:] = path


def write_lines(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def evaluate(mock, file, replies, *flags, out="out"):
    """`replies` has the answer to each text. A repair gets the same again."""

    def reply(body):
        texts = [message["content"].partition("\n\n")[0] for message in body["messages"] if message["role"] == "user"]
        return next(replies[text] for text in reversed(texts) if text in replies)

    mock.respond(reply)
    folder = file.parent / out
    done = run(file, "--url", mock.url, "--out", folder, *flags)
    summary = json.loads((folder / "summary.json").read_text())
    return SimpleNamespace(status=done.exit_code, output=done.output, summary=summary, folder=folder)


def counts(figures, names="right wrong invented missed"):
    return tuple(figures[name] for name in names.split())
