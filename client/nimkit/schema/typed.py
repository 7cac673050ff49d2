"""The contract of a Python type: its JSON Schema judges the shape, then pydantic builds the value."""

from __future__ import annotations

import json
import re
import sys
from decimal import Decimal
from typing import Annotated, Any, TypeVar, get_args

from pydantic import Field, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, PydanticSerializationError, core_schema
from pydantic_core import SchemaError as CoreSchemaError

from nimkit.errors import OutputError, Problem, SchemaError
from nimkit.schema import numbers
from nimkit.schema.contract import SchemaContract
from nimkit.schema.describe import PYTHON_FORMATS, Describer
from nimkit.schema.drafts import normal_form
from nimkit.schema.nodes import Schema, compact, walk
from nimkit.schema.plain import plain_data
from nimkit.schema.problems import MAX_PROBLEMS, clip, json_path
from nimkit.schema.source import read_schema
from nimkit.schema.validator import Validator
from nimkit.schema.wire import WireWriter

T = TypeVar("T")

_SHAPE_ERRORS = frozenset(get_args(core_schema.ErrorType)) - {"value_error", "assertion_error"}
_EXACT_FLOATS = 2**53


class TypeContract(SchemaContract[T]):
    _python = True

    def __init__(self, spec: Any) -> None:
        if isinstance(spec, re.Pattern):
            spec = Annotated[str, Field(pattern=spec)]
        self._facts = Describer()
        try:
            self._adapter: TypeAdapter[T] = TypeAdapter(spec)
            self._adapter.rebuild()
            schema = self._describe(self._facts)
        except (PydanticUserError, PydanticUndefinedAnnotation, CoreSchemaError, TypeError) as error:
            reason = str(error).partition("\n\nFor further")[0]
            raise SchemaError(f"{spec!r:.80} cannot be a contract: {reason}") from error
        super().__init__(schema)
        if "$ref" in schema:
            self.name = schema["$ref"].rpartition("/")[2].replace(".", "_")[:64]
        if self._facts.has_other_aliases:
            lenient = Describer()
            lenient.every_alias = True
            self._validator = self._validator_for(self._describe(lenient))
        nodes = list(walk(self._normal.root))
        self._has_decimals = any(node.get("format") == "decimal" for node in nodes)
        self._has_secrets = any(node.get("writeOnly") for node in nodes)
        self._by_name = self._facts.has_path_aliases or None

    def _describe(self, describer: Describer) -> Schema:
        return read_schema(describer.generate(self._adapter.core_schema))

    def _validator_for(self, schema: Schema) -> Validator:
        return Validator(normal_form(schema), PYTHON_FORMATS)

    def _wire_writer(self) -> WireWriter:
        return WireWriter(self._normal.root, python=True, has_default=self._normal.has_default)

    def _read(self, data: Any, text: str) -> T:
        if numbers.may_lose_digits(text) or (self._has_decimals and "." in text):
            exact = self._checked(numbers.read_exactly(text))
            text = compact(self._validator.transform(exact, _for_pydantic, (Decimal, int)))
        else:
            self._checked(data)
        try:
            return self._build(text)
        except ValidationError as error:
            raise _refusal(error.errors(include_url=False), data) from None

    def _build(self, text: str) -> T:
        """When one member of a union refuses, pydantic would try the next and ignore the keys it lacks."""
        if self._facts.has_unions:
            try:
                value = self._adapter.validate_json(text, by_name=self._by_name, extra="forbid")
                if not self._facts.has_open_objects:
                    return value
            except ValidationError as error:
                if any(map(_is_telling, error.errors())):
                    raise
        return self._adapter.validate_json(text, by_name=self._by_name)

    def dump(self, value: T) -> Any:
        """pydantic's own form where it reads back; it hides secrets, renames keys and turns True into 1."""
        forms = []
        try:
            forms.append(plain_data(value))
        except OutputError:
            if not (forms := self._serialised(value)):
                raise
            return plain_data(forms[0])
        serialised = [] if self._has_secrets else self._serialised(value)
        fitting = (form for form in serialised if form != forms[0] and self._validator.is_valid(form))
        return next(fitting, forms[0])

    def _serialised(self, value: T) -> list[Any]:
        options: dict[str, Any] = {"mode": "json", "by_alias": True, "round_trip": True, "warnings": "error"}
        try:
            return [self._adapter.dump_python(value, **options)]
        except (PydanticSerializationError, ValueError):
            return []


def _for_pydantic(number: Decimal | int, nodes: list[Schema]) -> str | int | float:
    """A number spelt so that pydantic, which reads floats, keeps its digits."""
    if isinstance(number, int):
        if abs(number) > sys.float_info.max and [node.get("type") for node in nodes].count("number"):
            raise OutputError("shape", "a number is too large")
        return number
    if abs(number) >= _EXACT_FLOATS and isinstance(whole := numbers.plain_number(number, nodes), int):
        return whole
    if any(node.get("format") == "decimal" for node in nodes):
        return str(number)
    return float(number)


def _is_telling(error: ErrorDetails) -> bool:
    """The shape has passed, so errors of these kinds come from the union members that were not meant."""
    kind = error["type"]
    return kind not in ("missing", "extra_forbidden", "literal_error", "enum") and not kind.endswith("_type")


def _refusal(errors: list[ErrorDetails], data: Any) -> OutputError:
    semantic = [error for error in errors if error["type"] not in _SHAPE_ERRORS]
    chosen = semantic or list(filter(_is_telling, errors)) or errors
    found = (Problem(_path(error, data), _message(error)) for error in chosen[:MAX_PROBLEMS])
    return OutputError("semantic" if semantic else "shape", *dict.fromkeys(found))


def _message(error: ErrorDetails) -> str:
    if error["type"] == "int_type" and isinstance(error["input"], float):
        return f"must be written with no decimal point; got {json.dumps(error['input'])}"
    return clip(error["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, "), 500)


def _path(error: ErrorDetails, data: Any) -> str:
    """pydantic's location, without the labels that it gives to members of unions."""
    steps: list[str | int] = []
    for step in error["loc"]:
        if step in (data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()):
            steps.append(step)
            data = data[step]
    return json_path(steps)
