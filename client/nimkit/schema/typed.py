"""The contract of a Python type: its JSON Schema judges the shape, then pydantic builds the value."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Annotated, Any, TypeVar, get_args

from pydantic import Field, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, core_schema
from pydantic_core import SchemaError as CoreSchemaError

from nimkit.errors import OutputError, Problem, SchemaError
from nimkit.schema import numbers
from nimkit.schema.contract import SchemaContract
from nimkit.schema.describe import PYTHON_FORMATS, Describer, is_decimal_text
from nimkit.schema.drafts import normal_form
from nimkit.schema.nodes import Schema, compact, walk
from nimkit.schema.plain import plain_data
from nimkit.schema.problems import MAX_PROBLEMS, clip, json_path
from nimkit.schema.source import read_schema
from nimkit.schema.validator import Validator

T = TypeVar("T")

_SHAPE_ERRORS = frozenset(get_args(core_schema.ErrorType)) - {"value_error", "assertion_error"}
_EXACT_FLOATS = 2**53


class TypeContract(SchemaContract[T]):
    is_type = True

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
        if self._facts.has_other_aliases:
            lenient = Describer()
            lenient.every_alias = True
            self._validator = self._validator_for(self._describe(lenient))
        nodes = list(walk(self._normal.root))
        self._has_decimals = any(map(_is_decimal, nodes))
        self._has_floats = any(map(_is_float, nodes))
        self._has_rivals = any(map(_rivals, nodes))
        self._has_secrets = any(node.get("writeOnly") for node in nodes)
        self._by_name = self._facts.has_path_aliases or None

    def _describe(self, describer: Describer) -> Schema:
        return read_schema(describer.generate(self._adapter.core_schema))

    def _validator_for(self, schema: Schema) -> Validator:
        return Validator(normal_form(schema), PYTHON_FORMATS)

    def _with_digits(self, data: Any, text: str) -> Any:
        long = numbers.may_lose_digits(text)
        if long and self._has_floats:
            numbers.refuse_overflow(text)  # pydantic would make infinity of it
        if self._has_decimals and (long or "." in text):
            return numbers.read_exactly(text)
        if long or (self._has_rivals and numbers.has_whole_float(text)):
            return numbers.read_whole_exactly(text, data)
        return data

    def _number(self, number: Decimal, nodes: list[Schema]) -> str | int | float:
        """A number spelt so that pydantic, which reads it as a float, builds the right value from it."""
        decimal = any(map(_is_decimal, nodes))
        floating = any(map(_is_float, nodes))
        rivals = {kind for node in nodes for kind in _rivals(node)}
        # Other whole floats are left to pydantic, where a StrictInt may refuse them.
        whole = not floating and (rivals or abs(number) >= _EXACT_FLOATS)
        plain = numbers.plain_number(number, nodes) if whole else float(number)
        if floating or not decimal or isinstance(plain, int):
            return plain
        if "string" not in rivals:
            return str(number)
        if Decimal(repr(plain)) != number:
            raise OutputError("shape", f"{number} has too many digits for a number; write it as a string")
        return plain

    def validate(self, data: Any, text: str, context: Any = None) -> T:
        if (shaped := self._shaped(data, text)) is not data:
            text = compact(shaped)
        try:
            return self._build(text, context)
        except ValidationError as error:
            raise _refusal(error.errors(include_url=False), data) from None

    def _build(self, text: str, context: Any) -> T:
        """When one member of a union refuses, pydantic would try the next and ignore the keys it lacks."""
        if self._facts.has_unions:
            try:
                value = self._adapter.validate_json(text, context=context, by_name=self._by_name, extra="forbid")
                if not self._facts.has_open_objects:
                    return value
            except ValidationError as error:
                if any(map(_is_telling, error.errors())):
                    raise
        return self._adapter.validate_json(text, context=context, by_name=self._by_name)

    def adopt(self, value: Any, context: Any = None) -> tuple[T, str]:
        """Instances stay as they are. Rebuilt, they could change class in a union, or be transformed twice."""
        rebuilt, text = super().adopt(value, context)
        try:
            return self._adapter.validate_python(value, context=context), text
        except ValidationError:  # plain data that is right only as JSON, such as text for a strict date
            return rebuilt, text

    def built_json(self, value: T, json: str, *, reveal_secrets: bool = False) -> str:
        return compact(self.dump(value))

    def dump(self, value: T) -> Any:
        """pydantic's own form where it reads back; it may hide secrets, rename keys or turn True into 1."""
        try:
            plain = plain_data(value)
        except OutputError:  # such as a class that only the type's own serialiser knows
            for form in self._serialised(value):
                return plain_data(form)
            raise
        # The last leaves out defaults that break their own field, as in `age: int = None`.
        forms = chain(self._serialised(value), [plain], self._serialised(value, exclude_unset=True))
        candidates = (plain if form == plain else form for form in forms)
        return next(filter(self._validator.is_valid, candidates), plain)

    def _serialised(self, value: T, *, exclude_unset: bool = False) -> Iterator[Any]:
        if self._has_secrets:
            return
        try:
            form = self._adapter.dump_python(
                value, mode="json", by_alias=True, round_trip=True, exclude_unset=exclude_unset, warnings="error"
            )
        except ValueError:
            return
        yield form


def _is_decimal(node: Schema) -> bool:
    return node.get("format") == "decimal"


def _is_float(node: Schema) -> bool:
    return node.get("type") == "number" and not _is_decimal(node)


def _rivals(node: Schema) -> set[str]:
    """The members of a union that pydantic might wrongly make out of a number, as in `bool | int`."""
    members = [m for m in node.get("anyOf", ()) if isinstance(m, dict) and not is_decimal_text(m)]
    kinds = [member.get("type") for member in members]
    numeric = "integer" in kinds or "number" in kinds
    return {kind for kind in ("boolean", "string") if numeric and kind in kinds}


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
