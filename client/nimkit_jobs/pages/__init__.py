"""What nimkit's HTML pages share: one style, and one file each, with no script and nothing to fetch."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from nimkit.errors import UsageError


def render(package: str, template: str, context: Mapping[str, Any]) -> str:
    """`template` lies in the package's folder `templates`, and extends `page.html`."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__name__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["thousands"] = "{:,}".format
    return templates.get_template(template).render(context)


def save(path: Path, text: str) -> None:
    """The file appears whole or not at all."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")  # a text may hold a lone surrogate
        draft.replace(path)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}. Choose another place for it.") from None


def shorten(value: Any, length: int = 300) -> str:
    """A value as a page shows it: a string as it is, and anything else as JSON."""
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, default=str)
    if len(value) > length:
        return f"{value[:length]}…"
    return str(value)
