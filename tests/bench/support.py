"""Running `nimkit bench` in this process, with the flags that a user would type."""

import json
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from nimkit_cli.app import app

ORDER = {
    "type": "object",
    "properties": {"item": {"type": "string"}, "quantity": {"type": "integer"}},
    "required": ["item", "quantity"],
    "additionalProperties": False,
}
GOOD = '{"customer": "Ada", "part": "bolt", "quantity": 14, "urgent": true}'
"""A valid reply for the workload flat."""


def one_cell(workloads="flat", modes="prompt", concurrency=1):
    return f"--workloads {workloads} --modes {modes} --concurrency {concurrency} --warmup 0 --repairs 0"


ONE_CELL = one_cell()


@dataclass
class Run:
    folder: Path
    status: int
    stdout: str
    stderr: str

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def cell(self):
        (only,) = self.summary["cells"]
        return only

    @property
    def records(self):
        return records_in(self.folder)


def records_in(folder):
    return [
        json.loads(line) for path in sorted(folder.glob("records-*.jsonl")) for line in path.read_bytes().splitlines()
    ]


def invoke(folder, *arguments):
    result = CliRunner().invoke(app, ["bench", *map(str, arguments)], catch_exceptions=False)
    return Run(folder, result.exit_code, result.stdout, result.stderr)


def bench(mock, folder, flags="", *more):
    return invoke(folder, "--url", mock.url, "--out", folder, *flags.split(), *more)
