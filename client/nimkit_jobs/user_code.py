"""The user's own Python code, named as `module:name` or `file.py:name`."""

from __future__ import annotations

import re
import sys
from contextlib import redirect_stdout
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from nimkit.errors import UsageError

_REFERENCE = re.compile(r"(.+\.py|[\w.]+):([\w.]+)")


def is_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def load_object(reference: str) -> Any:
    """What `module:name` or `file.py:name` names."""
    parts = _REFERENCE.fullmatch(reference)
    if not parts:
        raise UsageError(f"{reference!r} must name something in Python code, as module:name or file.py:name.")
    source, name = parts.groups()
    try:
        with redirect_stdout(sys.stderr):  # what the module prints is not the command's data
            module = _import(source)
    except (Exception, SystemExit) as error:  # the user's own code, which may raise anything
        raise UsageError(
            f"cannot import {source}: {type(error).__name__}: {error}. Check that Python can import it from here."
        ) from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        defined = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise UsageError(f"{source} has no {name}. It defines: {', '.join(defined) or 'nothing'}.") from None


def _import(source: str) -> ModuleType:
    _make_importable(Path.cwd())
    if not source.endswith(".py"):
        return import_module(source)
    _make_importable(Path(source).parent.resolve())
    return _run_file(Path(source).resolve())


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


@cache
def _run_file(path: Path) -> ModuleType:
    """Under a name of its own, since a user's `types.py` or `schema.py` must not displace a loaded module."""
    module = ModuleType(f"_nimkit_contract_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # pydantic resolves annotations through sys.modules
    # From the source: Python's cached bytecode misses an edit that keeps the file's size and second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
