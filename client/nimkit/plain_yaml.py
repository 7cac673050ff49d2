"""YAML with only JSON's values. PyYAML alone reads `no` as false, `010` as 8, `1e3` as text and a date as an object."""

from __future__ import annotations

import re
from typing import Any, ClassVar, TextIO

import yaml

from nimkit.errors import UsageError

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{pattern})\Z")) for tag, pattern in _SCALARS.items()]
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Keys are text, and none is repeated."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                raise yaml.MarkedYAMLError(problem="a key is repeated, or is not text", problem_mark=key.start_mark)
            seen.add(key.value)
            if key.value != "<<":
                key.tag = "tag:yaml.org,2002:str"
        return node


def load(file: TextIO) -> Any:
    try:
        return yaml.load(file, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{file.name} is not valid YAML: {' '.join(str(error).split())}") from None
