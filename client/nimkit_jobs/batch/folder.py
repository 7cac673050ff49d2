"""The files that a folder or a pattern stands for."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection, Iterator
from itertools import takewhile
from pathlib import Path

from nimkit.errors import UsageError
from nimkit_jobs.documents import DOCUMENT_SUFFIXES
from nimkit_jobs.parquet_file import is_parquet

_WILDCARD = re.compile(r"[*?[]")


def files_in(path: Path, leave_out: Collection[Path]) -> dict[str, Path] | None:
    """Each file by its path below the folder, in order. None if `path` is one file of text, whose lines are rows."""
    if path.is_dir():
        base, found = path, _below(path)
    elif not path.exists() and _WILDCARD.search(str(path)):
        base = Path(*takewhile(lambda part: not _WILDCARD.search(part), path.parts))
        found = map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207  # Path.glob takes hidden files too
    elif path.is_file() and (path.suffix.lower() in DOCUMENT_SUFFIXES or is_parquet(path)):
        return {path.name: path}
    else:
        return None
    own = {file.resolve() for file in leave_out}
    files = {_name(file, base): file for file in found if _is_file(file) and file.resolve() not in own}
    if not files:
        raise UsageError(f"there are no files in {path}. Check the path.")
    return dict(sorted(files.items()))


def parquet_parts(files: Collection[Path]) -> list[Path]:
    """The files, if they are the parts of one Parquet table. Spark also leaves marks such as _SUCCESS."""
    parts = [file for file in files if not file.name.startswith("_") or len(files) == 1]
    return parts if all(map(is_parquet, parts)) else []


def _below(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}. Check its permissions.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _is_file(path: Path) -> bool:
    """A broken link counts, so that its row says what is wrong."""
    return path.is_file() or not path.exists()


def _name(file: Path, base: Path) -> str:
    return os.fsencode(file.relative_to(base).as_posix()).decode(errors="backslashreplace")
