"""Takes a schema in: as JSON, within the size limit, and apart from the caller's own dict."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from nimkit.errors import SchemaError
from nimkit.schema import limits
from nimkit.schema.nodes import Schema


def read_schema(source: Mapping[str, Any]) -> Schema:
    try:
        text = json.dumps(source, allow_nan=False, ensure_ascii=False, separators=(",", ":"), default=_mapping)
        size = len(text.encode())
    except RecursionError:
        raise SchemaError(f"the schema is nested deeper than the limit of {limits.MAX_DEPTH} levels") from None
    except (TypeError, ValueError) as error:
        raise SchemaError(f"the schema is not JSON: {error}") from None
    if size > limits.MAX_BYTES:
        raise SchemaError(f"the schema has {size:,} bytes, past the limit of {limits.MAX_BYTES:,}")
    schema: Schema = json.loads(text)
    return schema


def _mapping(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds {value!r:.60}")
