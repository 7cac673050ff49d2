"""Says what is wrong with a value, in words that a model can act on.

The validator's own error list grows exponentially on nested unions, so the schema is walked here,
guided by its verdicts, and only the closest branch of each union is reported.
"""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import Any, NamedTuple

from nimkit.errors import Problem
from nimkit.schema.nodes import Node, Schema, compact, declared_keys, types_of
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
    return "$" + "".join(map(path_step, steps))


def path_step(step: str | int) -> str:
    if isinstance(step, str):
        step = clip(step, 80)
        if step.isidentifier():
            return f".{step}"
    return f"[{compact(step)}]"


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
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        for step, part in parts:
            if isinstance(step, str):
                for fault in self.faults(node.get("propertyNames", True), step):
                    yield _Fault((step,), "propertyNames", f"this key is not allowed: {fault.message}")
            for member in self._validator.members(node, step):
                if member is False and isinstance(step, str) and step not in node.get("properties", ()):
                    yield _unknown_key(step, [key for key in node.get("properties", ()) if key not in value])
                else:
                    for fault in self.faults(member, part):
                        yield fault._replace(steps=(step, *fault.steps))

    def _union(self, keyword: str, branches: list[Node], value: Any) -> list[_Fault]:
        fitting = len([branch for branch in branches if self._validator.fits(branch, value)])
        if keyword == "oneOf" and fitting > 1:
            return [_Fault((), keyword, f"fits {fitting} alternatives of oneOf, and must fit exactly one")]
        if fitting:
            return []
        outcomes = [self.faults(branch, value) for branch in branches]
        closest = min(outcomes, key=_distance)
        near = [faults for faults in outcomes if _is_wrong_kind(closest) or not _is_wrong_kind(faults)]
        # Where every near branch fails on the same choice, such as a tag, name all that would do.
        for fault in closest:
            choices = [_wanted_at(fault.steps, faults) for faults in near]
            if len(choices) > 1 and all(choices):
                wanted = tuple(dict.fromkeys(chain.from_iterable(choices)))
                for step in fault.steps:
                    value = value[step]
                return [_mismatch(fault.keyword, wanted, value)._replace(steps=fault.steps)]
        return closest

    def _contains(self, node: Schema, items: list[Any]) -> Iterator[_Fault]:
        count = len([item for item in items if self._validator.fits(node["contains"], item)])
        least, most = node.get("minContains", 1), node.get("maxContains", count)
        if not least <= count <= most:
            bound = f"at least {least}" if count < least else f"at most {most}"
            yield _Fault((), "contains", f"{bound} of the items must match {clip(compact(node['contains']))}")

    def _unevaluated(self, node: Schema, value: Any) -> Iterator[_Fault]:
        """Only `unevaluatedProperties` and `unevaluatedItems` are left when nothing else is at fault."""
        declared = declared_keys(self._validator.root, node)
        unknown = [key for key in value if key not in declared] if isinstance(value, dict) else []
        if unknown and node.get("unevaluatedProperties") is False:
            yield from (_unknown_key(key, declared) for key in unknown)
        else:
            yield _Fault((), "unevaluated", "holds more than the schema describes")


def _distance(faults: Sequence[_Fault]) -> tuple[bool, int, int, int]:
    """How far a value is from a branch: by its kind, then its tags, then its keys, then the rest."""
    of_fields = [fault.keyword for fault in faults if len(fault.steps) == 1]
    wrong_tags = of_fields.count("const")
    wrong_keys = of_fields.count("required") + of_fields.count("unknown")
    return _is_wrong_kind(faults), wrong_tags, wrong_keys, len(faults)


def _is_wrong_kind(faults: Sequence[_Fault]) -> bool:
    return any(fault.wanted and not fault.steps for fault in faults)


def _wanted_at(steps: tuple[str | int, ...], faults: list[_Fault]) -> tuple[str, ...]:
    for fault in faults:
        if fault.wanted and fault.steps == steps:
            return fault.wanted
    return ()


def _own_fault(node: Schema, value: Any, error: Any) -> _Fault:
    keyword = error.schema_path[-1]
    if keyword in ("required", "dependentRequired") or error.kind.name == "required":
        return _Fault((error.kind.property,), "required", "is missing; add this key")
    if keyword == "type":
        return _mismatch(keyword, tuple(types_of(node)), value)
    if keyword in ("const", "enum"):
        options = node["enum"] if keyword == "enum" else [node["const"]]
        if len(options) == 1:
            keyword = "const"  # a choice of one is a tag
        return _mismatch(keyword, tuple(map(compact, options)), value)
    if keyword == "uniqueItems" and (index := _first_repeat(value)):
        return _Fault((index,), keyword, "repeats an earlier item; remove it, and list each item once")
    rule = node[keyword]
    limit = clip(str(rule))
    if keyword == "multipleOf" and type(value) is int and type(rule) is int:
        below = value - value % rule
        limit += f", such as {below} or {below + rule}"
    if keyword == "format" and limit in _FORMAT_EXAMPLES:
        limit += f" ({_FORMAT_EXAMPLES[limit]})"
    return _Fault((), keyword, f"{_WANTS[keyword].format(limit)}; got {_shown(value)}")


def _first_repeat(items: list[Any]) -> int | None:
    seen = set()
    for index, item in enumerate(map(repr, items)):
        if item in seen:
            return index
        seen.add(item)
    return None


def _mismatch(keyword: str, wanted: tuple[str, ...], value: Any) -> _Fault:
    message = f"expected {clip(' or '.join(wanted)) or 'nothing'}; got {_shown(value)}"
    return _Fault((), keyword, message, wanted or ("nothing",))


def _unknown_key(key: str, candidates: list[str]) -> _Fault:
    by_lower_case = {name.lower(): name for name in candidates}
    close = difflib.get_close_matches(key[:80].lower(), by_lower_case, n=1)
    hint = f"did you mean {compact(by_lower_case[close[0]])}?" if close else "remove it"
    return _Fault((key,), "unknown", f"unknown key; {hint}")


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return f"an object of {len(value)} keys"
    if isinstance(value, list):
        return f"an array of {len(value)} items"
    if isinstance(value, str) and len(value) > 60:
        return f"{compact(clip(value, 60))} ({len(value)} characters)"
    text = str(value) if isinstance(value, Decimal) else compact(value)
    return clip(text, 70)
