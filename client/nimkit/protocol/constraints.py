"""The fields of a request that carry a constraint."""

from __future__ import annotations

from typing import Any

from nimkit.types.modes import Mode

CONSTRAINT_KINDS = {
    "json": ("json", "guided_json", "json_schema"),
    "json_object": ("json_object", "guided_json_object"),
    "choice": ("choice", "guided_choice"),
    "regex": ("regex", "guided_regex"),
    "grammar": ("grammar", "guided_grammar", "ebnf", "structural_tag"),
    "foreign": ("format", "output_format", "guided_decoding"),  # of Ollama, Anthropic and the engines' Python
}
"""Every name that some server reads as a constraint, at the top of a request or inside another field."""

CONSTRAINT_CONTAINERS = ("response_format", "structured_outputs")
"""Fields that hold nothing but a constraint."""

CONSTRAINT_PARENTS = ("nvext", "extra_body", "text", "output_config")
"""Objects that may hold a constraint beside other settings."""

CONSTRAINT_OPTIONS = ("guided_decoding_backend", "guided_whitespace_pattern")
"""Fields that tune a constraint in one kind of server."""

MODE_FIELDS: dict[Mode, str] = {
    "json_schema": "response_format.json_schema",
    "structured_outputs": "structured_outputs.json",
    "guided_json": "guided_json",
    "nvext": "nvext.guided_json",
    "json_object": "response_format.json_object",
}
"""Which of them each mode uses."""


def constraint(mode: Mode, name: str, schema: object) -> dict[str, Any]:
    """The fields of a request for one mode. Never send two: that can hang a server."""
    if mode == "prompt":
        return {}
    field, _, inner = MODE_FIELDS[mode].partition(".")
    if mode == "json_schema":
        # OpenAI enforces nothing without `strict`; the others enforce the schema either way.
        return {field: {"type": inner, inner: {"name": name, "schema": schema, "strict": True}}}
    if mode == "json_object":
        return {field: {"type": inner}}
    if inner:
        return {field: {inner: schema}}
    return {field: schema}
