"""Libraries that only an extra installs."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from nimkit.errors import UsageError


def pyarrow(module: str = "pyarrow") -> Any:
    return _imported(module, "Parquet and Arrow need pyarrow", "parquet")


def pypdf() -> Any:
    return _imported("pypdf", "reading a PDF needs pypdf", "pdf")


def _imported(module: str, reason: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise UsageError(
            f"{reason}. Install nimkit with the extra [{extra}], as in pip install '.[{extra}]'."
        ) from None
