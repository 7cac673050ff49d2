"""The ways to ask a server for a constraint."""

from __future__ import annotations

from typing import Any, Literal, get_args

Mode = Literal["json_schema", "structured_outputs", "guided_json", "nvext", "json_object", "prompt"]

MODES: tuple[Mode, ...] = get_args(Mode)
"""The rungs of the ladder, best first."""

SPELLINGS = MODES[:-1]
SCHEMA_SPELLINGS = MODES[:-2]

FIELDS: dict[Mode, str] = {
    "json_schema": "response_format.json_schema",
    "structured_outputs": "structured_outputs.json",
    "guided_json": "guided_json",
    "nvext": "nvext.guided_json",
    "json_object": "response_format.json_object",
}


def constraint(mode: Mode, name: str, schema: object) -> dict[str, Any]:
    """The fields of a request for one spelling. Never send two: that can hang a server."""
    match mode:
        case "json_schema":
            # OpenAI enforces nothing without `strict`; the others enforce the schema either way.
            wrapper = {"name": name, "schema": schema, "strict": True}
            return {"response_format": {"type": "json_schema", "json_schema": wrapper}}
        case "structured_outputs":
            return {"structured_outputs": {"json": schema}}
        case "guided_json":
            return {"guided_json": schema}
        case "nvext":
            return {"nvext": {"guided_json": schema}}
        case "json_object":
            return {"response_format": {"type": "json_object"}}
        case "prompt":
            return {}
