"""The wheel as a user gets it: built from the checkout, and run from an environment of its own."""

import os
import subprocess
import sys
from zipfile import ZipFile

import pytest

from tests.support import ROOT

# pip fetches the build backend and the dependencies, so these tests need a package index.
pytestmark = [pytest.mark.external, pytest.mark.timeout(600), pytest.mark.xdist_group("install")]

PACKAGES = sorted(marker.parent for marker in ROOT.glob("*/nimkit*/__init__.py"))


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder outside the checkout, with an empty environment in it."""
    folder = tmp_path_factory.mktemp("install")
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(home):
    run(home / "env/bin/pip", "wheel", "--no-deps", ROOT, cwd=home)
    (built,) = home.glob("nimkit-*.whl")
    return built


def test_the_wheel_holds_every_package_with_its_marker_and_data_and_nothing_else(wheel):
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == sources
    assert {f"{package.name}/py.typed" for package in PACKAGES} <= shipped


def test_the_demo_runs_from_the_wheel(home, wheel):
    run(home / "env/bin/pip", "install", "--no-compile", wheel, cwd=home)
    assert "Order(customer='Ada', item='bolt', quantity=14)" in run(home / "env/bin/nimkit", "demo", cwd=home)
