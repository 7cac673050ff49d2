"""The strings that a schema offers as choices, which a model may write without quotes."""

from typing import Any


def string_choices(schema: dict[str, Any]) -> set[str]:
    """Every string under an `enum` or `const`, anywhere in a schema."""
    values: list[Any] = []
    nodes: list[Any] = [schema]
    for node in nodes:
        if isinstance(node, list):
            nodes.extend(node)
        elif isinstance(node, dict):
            values.append(node.get("const"))
            if isinstance(node.get("enum"), list):
                values += node["enum"]
            nodes.extend(node.values())
    return {value for value in values if isinstance(value, str)}
