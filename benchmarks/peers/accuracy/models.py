"""A row's JSON Schema as the pydantic model that a peer's user would write, with the same names and descriptions."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool}


def as_model(schema: dict[str, Any], name: str = "Answer") -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for key, member in schema["properties"].items():
        options: dict[str, Any] = {"description": member.get("description")}
        annotation = _annotation(member, key)
        if key not in schema.get("required", ()):
            annotation = annotation | None
            options["default"] = member.get("default")
        if key.startswith("_"):  # pydantic takes such a name for a private attribute
            options["alias"] = key
            key = f"field{key}"
        fields[key] = (annotation, Field(**options))
    config = ConfigDict()
    if schema.get("additionalProperties") is False:
        config["extra"] = "forbid"
    return create_model(schema.get("title", name), __doc__=schema.get("description"), __config__=config, **fields)


def as_data(value: BaseModel) -> Any:
    """What the model wrote. A default that pydantic filled in is not held for or against it."""
    return value.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _annotation(schema: dict[str, Any], name: str) -> Any:
    if "anyOf" in schema:
        (member,) = (member for member in schema["anyOf"] if member != {"type": "null"})
        return _annotation(member, name) | None
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    match schema.get("type"):
        case None:
            return Any
        case [kind, "null"]:
            return _annotation(schema | {"type": kind}, name) | None
        case "array":
            item = _annotation(schema.get("items", {}), name)
            return list[item]  # type: ignore[valid-type]
        case "object":
            return as_model(schema, name)
        case kind:
            return _SCALARS[kind]
