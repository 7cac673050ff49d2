"""A contract and its forms: validator, prompt text, wire schema and strict schema.

A type or a schema of any draft is first read into one normal form (`drafts`). Everything else is
derived from that: `validator` and `problems` judge a reply, `wire` and `strict` rewrite for servers,
`type_text` for a prompt, and `sparse` for an extraction.

A Python type adds `typed`, which joins these:

- `describe` writes its JSON Schema, `core` reads Pydantic's own schema, and `marks` ties the two together.
- `twins` refuses a union whose members no reply can tell apart.
- `digits` respells the reply's numbers, `builder` makes the value, and `refusals` words Pydantic's errors.
- `built` and `plain` turn a value back into JSON.
"""

from __future__ import annotations

import json
from typing import Any

from nimkit.schema.cache import contract_for
from nimkit.schema.contract import Contract
from nimkit.schema.numbers import canonical_json

__all__ = ["Contract", "canonical_json", "contract_for", "strict_schema", "wire_schema"]


def wire_schema(spec: Any) -> dict[str, Any]:
    """What is sent to a grammar engine: the contract, loosened until every engine compiles it."""
    schema: dict[str, Any] = json.loads(contract_for(spec).wire_json)
    return schema


def strict_schema(spec: Any) -> dict[str, Any]:
    """The OpenAI-strict form. Raises `SchemaError`, with the path, for a contract that has none."""
    return wire_schema(contract_for(spec).strict)
