"""From the arguments that a model wrote to those that a tool takes."""

from __future__ import annotations

from collections.abc import Container
from contextlib import suppress
from typing import Any

from nimkit.errors import OutputError
from nimkit.reply import decode
from nimkit.schema import Contract
from nimkit.schema.numbers import read_exactly, write_exactly
from nimkit.schema.problems import json_path

_MOST_UNQUOTINGS = 20


def read_arguments(text: str, contract: Contract[dict[str, Any]], *, lenient: bool) -> tuple[Any, dict[str, Any]]:
    """The arguments as plain data, and as the tool's types. Raises `OutputError` if they are wrong.

    Some models and parsers encode the arguments, or some of them, twice. `lenient` decodes a string once more
    where the tool takes none.
    """
    text = text.strip() or "{}"
    unquotings_left = _MOST_UNQUOTINGS if lenient else 0
    while True:
        data = decode(text)
        try:
            return data, contract.validate(data, text)
        except OutputError as error:
            if not unquotings_left or error.kind != "shape":
                raise
            exact = read_exactly(text)
            unquoted = _unquoted(exact, [], {problem.path for problem in error.problems})
            if unquoted == exact:
                raise
        text = write_exactly(unquoted)
        unquotings_left -= 1


def _unquoted(data: Any, place: list[str | int], failing: Container[str]) -> Any:
    if isinstance(data, dict):
        return {key: _unquoted(value, [*place, key], failing) for key, value in data.items()}
    if isinstance(data, list):
        return [_unquoted(item, [*place, index], failing) for index, item in enumerate(data)]
    if isinstance(data, str) and json_path(place) in failing:
        with suppress(OutputError):
            decode(data)
            return read_exactly(data)
    return data
