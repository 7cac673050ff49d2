"""Short ways to write the built-in schemas."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]
Example = tuple[str, Any]
"""A prompt and its one right answer."""

TEXT: Schema = {"type": "string"}
FLAG: Schema = {"type": "boolean"}


def record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def one_of(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(values)}


def whole(least: int, most: int) -> Schema:
    return {"type": "integer", "minimum": least, "maximum": most}


def list_of(items: Schema, **keywords: object) -> Schema:
    return {"type": "array", "items": items, **keywords}


def ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
