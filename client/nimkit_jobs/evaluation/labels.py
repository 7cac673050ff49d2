"""Known and given values in one form, so that the way in which a file spells a value never decides a score."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from nimkit.extraction.shapes import Shape, Shapes
from nimkit.schema import Contract
from nimkit.schema.nodes import declared_keys
from nimkit.schema.numbers import read_exactly
from nimkit.schema.problems import path_step
from nimkit_jobs.scoring.values import is_absent

Moment = date | time | datetime

_MOMENTS: dict[str, Callable[[str], Moment]] = {
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "date-time": datetime.fromisoformat,
}


class Labels:
    """For one contract."""

    def __init__(self, contract: Contract[Any]) -> None:
        self.contract = contract
        self.shape = Shapes(contract.declared).root

    @property
    def fields(self) -> list[str]:
        return self._fields_of(self.shape)

    def uniform(self, value: Any) -> Any:
        """With the types that the contract gives each place, and one spelling for each date and time."""
        return _uniform(value, self.shape)

    def with_defaults(self, label: Any) -> Any:
        """As a type would fill them in. A JSON Schema fills in nothing."""
        if not self.contract.is_type:
            return label
        return self.uniform(self._with_defaults(label, self.shape))

    def misfits(self, label: Any) -> list[str]:
        """The paths of known values that the contract has no field for, or another type."""
        return list(self._misfits(label, self.shape, "$"))

    def _fields_of(self, shape: Shape) -> list[str]:
        return declared_keys(self.contract.declared.root, {"allOf": list(shape.nodes)})

    def _with_defaults(self, label: Any, declared: Shape) -> Any:
        shape = declared.choose(label)
        if isinstance(label, list):
            return [self._with_defaults(item, shape.item(index)) for index, item in enumerate(label)]
        if not isinstance(label, dict):
            return label
        filled = {name: self._with_defaults(member, shape.field(name)) for name, member in label.items()}
        for name in self._fields_of(shape):
            if is_absent(filled.get(name)) and shape.field(name).has_default:
                filled[name] = shape.field(name).default
        return filled

    def _misfits(self, label: Any, declared: Shape, path: str) -> Iterator[str]:
        if is_absent(label):
            return
        shape = declared.choose(label)
        is_unreadable = isinstance(label, str) and shape.formats & _MOMENTS.keys() and moment_in(label) is None
        if is_unreadable or not declared.may_hold(label):
            yield path
        elif isinstance(label, list):
            for index, item in enumerate(label):
                yield from self._misfits(item, shape.item(index), path + path_step(index))
        elif isinstance(label, dict):
            names = self._fields_of(shape)  # a map has none
            for name, member in label.items():
                if names and name not in names and not is_absent(member):
                    yield path + path_step(name)
                else:
                    yield from self._misfits(member, shape.field(name), path + path_step(name))


def moment_in(text: str) -> Moment | None:
    """The date or time that an ISO text spells."""
    if "-" in text or ":" in text:  # Python also reads bare digits as one
        for read in _MOMENTS.values():
            with suppress(ValueError):
                return read(text)
    return None


def forms_of(value: Any) -> list[Any]:
    """What `uniform` may make of a value whose place in the contract is not known."""
    forms = [value]
    if isinstance(value, str):
        if (moment := moment_in(value)) is not None:
            forms.append(moment.isoformat())
        with suppress(ArithmeticError):
            forms.append(Decimal(value))
    return forms


def _uniform(value: Any, declared: Shape) -> Any:
    if is_absent(value):
        return None
    if isinstance(value, str):
        value = _read(value, declared)
    elif type(value) is int and declared.may_hold("") and not declared.may_hold(value):
        return str(value)  # a table may store a postal code as a number
    shape = declared.choose(value)
    if isinstance(value, dict):
        return {name: _uniform(member, shape.field(name)) for name, member in value.items()}
    if isinstance(value, list):
        return [_uniform(item, shape.item(index)) for index, item in enumerate(value)]
    return value


def _read(text: str, shape: Shape) -> Any:
    """A table holds every value as text, and JSON so holds dates and decimals."""
    with suppress(ValueError, ArithmeticError):
        if "decimal" in shape.formats:
            return Decimal(text)
        for name, read in _MOMENTS.items():
            if name in shape.formats:
                return read(text).isoformat()
        if not shape.may_hold(text) or (shape.is_choice and not shape.fits(text)):
            if text.lower() in ("true", "false"):  # a spreadsheet writes them in capitals
                return text.lower() == "true"
            return read_exactly(text)
    return text
