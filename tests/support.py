"""What tests in every folder need: outside data, other programs, and the command line."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("NIMKIT_TEST_DATA", ROOT.parent / "shared" / "data"))
NIMKIT = [sys.executable, "-m", "nimkit_cli"]


def rows(name):
    """The rows of a data file that is not distributed with the project. Call it inside a test."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{name} is outside data: set NIMKIT_TEST_DATA to the folder that holds it")
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def cli(*arguments, **options):
    """Run `nimkit` as a user would."""
    return subprocess.run([*NIMKIT, *map(str, arguments)], capture_output=True, text=True, **options)
