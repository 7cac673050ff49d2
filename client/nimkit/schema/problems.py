"""Says what is wrong with a value, in words that a model can act on.

The validator's own error list grows exponentially on nested unions, so the schema is walked here,
guided by its verdicts, and only the closest branch of each union is reported.
"""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from nimkit.errors import Problem
from nimkit.schema.nodes import Node, Schema, compact, declared_keys, json_type, types_of
from nimkit.schema.validator import Validator

MAX_PROBLEMS = 10

_WANTS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be greater than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "minProperties": "must have at least {} keys",
    "maxProperties": "must have at most {} keys",
    "pattern": "must match the pattern {}",
    "format": "must be a valid {}",
    "uniqueItems": "must not hold the same item twice",
}
_FORMAT_EXAMPLES = {"date": "YYYY-MM-DD", "time": "hh:mm:ssZ", "date-time": "YYYY-MM-DDThh:mm:ssZ"}


class InputMessage(str):
    """A problem's message that came from a field's own before, wrap or plain validator."""


class UndeclaredInputMessage(InputMessage):
    """One from such a validator that has no `json_schema_input_type`."""


class _Fault(NamedTuple):
    steps: tuple[str | int, ...]
    keyword: str
    message: str
    wanted: tuple[str, ...] = ()
    """For a wrong type or choice, what would have been right."""


def json_path(steps: Iterable[str | int]) -> str:
    def spell(step: str | int) -> str:
        return f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{compact(step)}]"

    return "$" + "".join(spell(clip(step, 80) if isinstance(step, str) else step) for step in steps)


def clip(text: str, length: int = 200) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def problems(validator: Validator, value: Any) -> list[Problem]:
    """The first few things to change in a value that the validator refuses."""
    faults = _Explainer(validator).faults(validator.root, value)
    return [Problem(json_path(fault.steps), fault.message) for fault in faults]


class _Explainer:
    def __init__(self, validator: Validator) -> None:
        self._validator = validator
        self._known: dict[tuple[int, int], list[_Fault]] = {}

    def faults(self, node: Node, value: Any) -> list[_Fault]:
        if self._validator.fits(node, value):
            return []
        if isinstance(node, bool):
            return [_Fault((), "false", "is not allowed here; remove it")]
        key = id(node), id(value)
        if key not in self._known:
            found = list(dict.fromkeys(islice(self._search(node, value), MAX_PROBLEMS)))
            self._known[key] = found or list(islice(self._unevaluated(node, value), MAX_PROBLEMS))
        return self._known[key]

    def _search(self, node: Schema, value: Any) -> Iterator[_Fault]:
        own = [_own_fault(node, value, error) for error in self._validator.own_errors(node, value)]
        if wrong := [fault for fault in own if fault.wanted]:
            yield min(wrong, key=lambda fault: fault.keyword)  # the choices say more than the type
            return
        if isinstance(value, (dict, list)):
            yield from self._members(node, value)
        yield from own
        for part in self._validator.parts(node, value):
            yield from self.faults(part, value)
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                yield from self._union(keyword, node[keyword], value)
        if "not" in node and self._validator.fits(node["not"], value):
            yield _Fault((), "not", f"must not match {clip(compact(node['not']))}")
        if "contains" in node and isinstance(value, list):
            yield from self._contains(node, value)

    def _members(self, node: Schema, value: dict[str, Any] | list[Any]) -> Iterator[_Fault]:
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(step, str):
                for fault in self.faults(node.get("propertyNames", True), step):
                    yield _Fault((step,), "propertyNames", f"this key is not allowed: {fault.message}")
            for member in self._validator.members(node, step):
                if member is False and isinstance(step, str) and step not in node.get("properties", ()):
                    yield _unknown_key(step, [key for key in node.get("properties", ()) if key not in value])
                else:
                    yield from (f._replace(steps=(step, *f.steps)) for f in self.faults(member, part))

    def _union(self, keyword: str, branches: list[Node], value: Any) -> list[_Fault]:
        fitting = sum(self._validator.fits(branch, value) for branch in branches)
        if keyword == "oneOf" and fitting > 1:
            return [_Fault((), keyword, f"fits {fitting} alternatives of oneOf, and must fit exactly one")]
        if fitting:
            return []
        outcomes = [self.faults(branch, value) for branch in branches]
        closest = min(outcomes, key=_distance)
        # Where every near branch stumbles on the same choice, such as a tag, name all that would do.
        for fault in closest:
            rivals = [
                next((f for f in faults if f.wanted and f.steps == fault.steps), None)
                for faults in outcomes
                if _distance(faults)[0] <= _distance(closest)[0]
            ]
            if len(rivals) > 1 and all(rivals):
                wanted = tuple(dict.fromkeys(option for rival in rivals if rival for option in rival.wanted))
                for step in fault.steps:
                    value = value[step]
                return [_mismatch(fault.keyword, wanted, value)._replace(steps=fault.steps)]
        return closest

    def _contains(self, node: Schema, items: list[Any]) -> Iterator[_Fault]:
        count = sum(self._validator.fits(node["contains"], item) for item in items)
        least, most = node.get("minContains", 1), node.get("maxContains", count)
        if not least <= count <= most:
            bound = f"at least {least}" if count < least else f"at most {most}"
            yield _Fault((), "contains", f"{bound} of the items must match {clip(compact(node['contains']))}")

    def _unevaluated(self, node: Schema, value: Any) -> Iterator[_Fault]:
        """Only `unevaluatedProperties` and `unevaluatedItems` are left when nothing else is at fault."""
        declared = declared_keys(self._validator.root, node)
        strangers = [key for key in value if key not in declared] if isinstance(value, dict) else []
        if strangers and node.get("unevaluatedProperties") is False:
            yield from (_unknown_key(key, declared) for key in strangers)
        else:
            yield _Fault((), "unevaluated", "holds more than the schema describes")


def _distance(faults: Sequence[_Fault]) -> tuple[bool, int, int, int]:
    """How far a value is from a branch: by its kind, then its tags, then its keys, then the rest."""
    return (
        any(fault.wanted and not fault.steps for fault in faults),
        sum(fault.keyword == "const" and len(fault.steps) == 1 for fault in faults),
        sum(fault.keyword in ("required", "unknown") and len(fault.steps) == 1 for fault in faults),
        len(faults),
    )


def _own_fault(node: Schema, value: Any, error: Any) -> _Fault:
    keyword = error.schema_path[-1]
    if keyword in ("required", "dependentRequired") or error.kind.name == "required":
        return _Fault((error.kind.property,), "required", "is missing; add this key")
    if keyword == "type":
        return _mismatch(keyword, tuple(types_of(node)), value)
    if keyword in ("const", "enum"):
        options = node["enum"] if keyword == "enum" else [node["const"]]
        return _mismatch("const" if len(options) == 1 else "enum", tuple(map(compact, options)), value)
    if keyword == "uniqueItems" and (index := _first_repeat(value)):
        return _Fault((index,), keyword, "repeats an earlier item; remove it, and list each item once")
    limit = clip(str(node[keyword]))
    if keyword == "multipleOf" and type(value) is type(step := node[keyword]) is int:
        limit += f", such as {value - value % step} or {value - value % step + step}"
    if keyword == "format" and limit in _FORMAT_EXAMPLES:
        limit += f" ({_FORMAT_EXAMPLES[limit]})"
    return _Fault((), keyword, f"{_WANTS[keyword].format(limit)}; got {_shown(value)}")


def _first_repeat(items: list[Any]) -> int | None:
    first_at: dict[str, int] = {}
    return next((index for index, item in enumerate(items) if first_at.setdefault(repr(item), index) != index), None)


def _mismatch(keyword: str, wanted: tuple[str, ...], value: Any) -> _Fault:
    message = f"expected {clip(' or '.join(wanted)) or 'nothing'}; got {_shown(value)}"
    return _Fault((), keyword, message, wanted or ("nothing",))


def _unknown_key(key: str, candidates: list[str]) -> _Fault:
    by_spelling = {name.lower(): name for name in candidates}
    close = difflib.get_close_matches(key[:80].lower(), by_spelling, n=1)
    hint = f"did you mean {compact(by_spelling[close[0]])}?" if close else "remove it"
    return _Fault((key,), "unknown", f"unknown key; {hint}")


def _shown(value: Any) -> str:
    if isinstance(value, (dict, list)):
        return f"an {json_type(value)} of {len(value)} {'keys' if isinstance(value, dict) else 'items'}"
    if isinstance(value, str) and len(value) > 60:
        return f"{compact(clip(value, 60))} ({len(value)} characters)"
    return clip(str(value) if isinstance(value, Decimal) else compact(value), 70)
