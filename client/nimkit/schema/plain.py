"""Python values as plain JSON data, part by part and with no coercion."""

from __future__ import annotations

import dataclasses
import math
from collections import deque
from collections.abc import Mapping
from enum import Enum
from typing import Any

from nimkit.errors import OutputError
from nimkit.schema.nodes import compact

_SCALARS = frozenset({type(None), str, int, float, bool})


def plain_data(value: Any) -> Any:
    """Fields go under the keys that they are read from, whatever keys they are serialised under."""
    if isinstance(value, float) and not math.isfinite(value):
        raise OutputError("shape", f"{value} is not a JSON number")
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Mapping):
        return {_key(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset, deque)):
        return [plain_data(item) for item in value]
    if isinstance(value, Enum):
        return plain_data(value.value)
    return _plain_object(value)


def _key(key: Any) -> str:
    plain = plain_data(key)
    return plain if isinstance(plain, str) else compact(plain)


def _plain_object(value: Any) -> Any:
    from pydantic import BaseModel, RootModel
    from pydantic_core import PydanticSerializationError, to_jsonable_python

    if isinstance(value, RootModel):
        return plain_data(value.root)
    if hasattr(value, "get_secret_value"):
        return plain_data(value.get_secret_value())
    if isinstance(value, BaseModel):
        return {_read_from(type(value), name): plain_data(item) for name, item in value}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {_read_from(type(value), name): plain_data(getattr(value, name)) for name in names}
    try:
        return to_jsonable_python(value)
    except (PydanticSerializationError, UnicodeDecodeError):
        raise OutputError("shape", f"a {type(value).__name__} cannot be written as JSON") from None


def _read_from(owner: type, name: str) -> str:
    field = getattr(owner, "__pydantic_fields__", {}).get(name)
    alias = field.validation_alias if field else None
    if not alias or not getattr(owner, "model_config", {}).get("validate_by_alias", True):
        return name
    if isinstance(alias, str):
        return alias
    keys = alias_keys(alias.convert_to_aliases())
    return keys[0] if keys else name


def alias_keys(alias: str | list[Any]) -> list[str]:
    """The plain keys in a validation alias, which is a key, a path or a list of paths."""
    if isinstance(alias, str):
        return [alias]
    paths = alias if isinstance(alias[0], list) else [alias]
    return [path[0] for path in paths if len(path) == 1]
