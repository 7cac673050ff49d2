"""Pydantic's errors as an `OutputError`."""

from __future__ import annotations

import json
from itertools import pairwise
from typing import Any, get_args

from pydantic_core import ErrorDetails, core_schema

from nimkit.errors import ErrorKind, OutputError, Problem
from nimkit.schema import core, marks
from nimkit.schema.builder import BY_TAG, EQUAL_KEYS, OTHER_MEMBER
from nimkit.schema.nodes import Node, in_place, neighbours
from nimkit.schema.problems import MAX_PROBLEMS, InputMessage, UndeclaredInputMessage, clip, json_path
from nimkit.schema.validator import Validator

_SHAPE_ERRORS = frozenset(get_args(core_schema.ErrorType)) - {"value_error", "assertion_error"} | {OTHER_MEMBER}
_MISMATCHES = frozenset({"missing", "extra_forbidden", "literal_error", "enum", OTHER_MEMBER})
_MAX_MESSAGE = 500


class Refusals:
    def __init__(self, marked: Validator, tree: core.CoreSchema) -> None:
        self._marked = marked
        functions = [core.function_of(node) for node in tree.nodes if core.kind(node) == "function-after"]
        self._after_validators = {getattr(function, "__code__", None) for function in functions}

    def error(self, errors: list[ErrorDetails], data: Any) -> OutputError:
        kind, chosen = _most_telling(errors)
        problems = [self._problem(error, data) for error in chosen[:MAX_PROBLEMS]]
        return OutputError(kind, *dict.fromkeys(problems))

    def _problem(self, error: ErrorDetails, data: Any) -> Problem:
        steps = _steps(error, data)
        message = _message(error)
        if self._is_about_input(error):
            found = self._keywords_at(steps)
            if marks.NO_INPUT_TYPE in found:
                message = UndeclaredInputMessage(message)
            elif marks.OWN_VALIDATOR in found:
                message = InputMessage(message)
        return Problem(json_path(steps), message)

    def _is_about_input(self, error: ErrorDetails) -> bool:
        """A bound, or an after validator, refuses a value that has been read well."""
        kind = error["type"]
        if kind in _SHAPE_ERRORS:
            return kind in _MISMATCHES or kind.endswith(("_type", "_parsing"))
        traceback = getattr(error.get("ctx", {}).get("error"), "__traceback__", None)
        return traceback is None or traceback.tb_frame.f_code not in self._after_validators

    def _keywords_at(self, steps: list[str | int]) -> set[str]:
        root = self._marked.root

        def with_neighbours(nodes: list[Node]) -> list[dict[str, Any]]:
            return in_place({"allOf": nodes}, lambda node: neighbours(root, node))

        nodes = with_neighbours([root])
        for step in steps:
            nodes = with_neighbours([member for node in nodes for member in self._marked.members(node, step)])
        return {keyword for node in nodes for keyword in node}


def _most_telling(errors: list[ErrorDetails]) -> tuple[ErrorKind, list[ErrorDetails]]:
    """A union reports the errors of all its members, and most come from those that were not meant."""
    if equal_keys := [error for error in errors if error["type"] == EQUAL_KEYS]:
        return "ambiguous", equal_keys
    if semantic := [error for error in errors if error["type"] not in _SHAPE_ERRORS]:
        return "semantic", semantic
    if telling := [error for error in errors if not _is_mismatch(error)]:
        return "shape", telling
    return "shape", [error for error in errors if error["type"] != OTHER_MEMBER] or errors


def _is_mismatch(error: ErrorDetails) -> bool:
    return error["type"] in _MISMATCHES or error["type"].endswith("_type")


def _message(error: ErrorDetails) -> str:
    if error["type"] == "int_type" and isinstance(error["input"], float):
        return f"must be written with no decimal point; got {json.dumps(error['input'])}"
    message = error["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
    return clip(message.strip(), _MAX_MESSAGE) or "a validator refuses this value"  # a bare `assert` says nothing


def _steps(error: ErrorDetails, data: Any) -> list[str | int]:
    """Pydantic's location, without the labels that it gives to members of unions."""
    steps: list[str | int] = []
    for previous, step in pairwise(("", *error["loc"])):
        if previous != BY_TAG and _has_step(data, step):
            steps.append(step)
            data = data[step]
    if error["type"] == "missing" and error["loc"]:
        steps.append(error["loc"][-1])
    return steps


def _has_step(data: Any, step: str | int) -> bool:
    if isinstance(data, list):
        return step in range(len(data))
    return isinstance(data, dict) and step in data
