"""What a case says of an answer, and where the answer differs."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unicodedata import normalize

from nimkit import ToolRun, UsageError


def _composed(text: object) -> str:
    """Editors and models differ in whether an accent is a character of its own."""
    return normalize("NFC", str(text))


def _same(actual: Any, wanted: Any) -> bool:
    """As JSON compares: 14.0 is 14, and true is not 1."""
    if isinstance(actual, str) and isinstance(wanted, str):
        return _composed(actual) == _composed(wanted)
    if isinstance(actual, dict) and isinstance(wanted, dict):
        return actual.keys() == wanted.keys() and all(_same(actual[key], wanted[key]) for key in actual)
    if isinstance(actual, list) and isinstance(wanted, list):
        return len(actual) == len(wanted) and all(map(_same, actual, wanted))
    if isinstance(actual, bool) != isinstance(wanted, bool):
        return False
    return bool(actual == wanted)


def _fits(actual: Any, wanted: Any) -> bool:
    return not any(differences(actual, wanted))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _contains(actual: Any, wanted: Any) -> bool:
    if isinstance(actual, list):
        return any(_fits(item, wanted) for item in actual)
    return isinstance(actual, str) and _composed(wanted).casefold() in _composed(actual).casefold()


def _has_pattern(actual: Any, pattern: Any) -> bool:
    return isinstance(actual, str) and re.search(_composed(pattern), _composed(actual)) is not None


_MATCHERS: dict[str, Callable[[Any, Any], bool]] = {
    "equals": _same,
    "contains": _contains,
    "matches": _has_pattern,
    "one_of": lambda actual, options: any(_same(actual, option) for option in options),
    "at_least": lambda actual, least: _is_number(actual) and actual >= least,
    "at_most": lambda actual, most: _is_number(actual) and actual <= most,
    "length": lambda actual, count: isinstance(actual, list | str) and _fits(len(actual), count),
    "empty": lambda actual, empty: (actual in (None, "", [], {})) == empty,
}
_ADVICE = {
    "one_of": "give a list",
    "at_least": "give a number, with no quotes",
    "at_most": "give a number, with no quotes",
}
_LONGEST_SHOWN = 300


def differences(actual: Any, wanted: Any, path: str = "$") -> Iterator[str]:
    """A mapping names the fields to look at and the matchers to apply; anything else must be equal."""
    if isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        for index, (item, expected) in enumerate(zip(actual, wanted, strict=True)):
            yield from differences(item, expected, f"{path}[{index}]")
    elif not isinstance(wanted, dict):
        if not _same(actual, wanted):
            yield f"{path} is {_shown(actual)}, not {_shown(wanted)}"
    else:
        for key, expected in wanted.items():
            if isinstance(actual, dict) and key in actual:
                yield from differences(actual[key], expected, f"{path}.{key}")
            elif key not in _MATCHERS:
                yield f"{path} has no field {key!r}; it is {_shown(actual)}"
            elif not _matches(key, actual, expected):
                yield f"{path} is {_shown(actual)}, which fails {key}: {_shown(expected)}"


def missing_calls(ran: Sequence[ToolRun], wanted: Sequence[str | dict[str, Any]]) -> Iterator[str]:
    """Each entry needs a call of its own, in any order. Further calls are allowed, unless the list is empty."""
    calls = [{run.name: run.arguments} for run in ran]
    if calls and not wanted:
        yield f"no tool should run, and these did: {_shown(calls)}"
    unclaimed = list(calls)
    with_arguments = [entry for entry in wanted if not isinstance(entry, str)]
    by_name = [entry for entry in wanted if isinstance(entry, str)]
    for entry in [*with_arguments, *by_name]:  # a name alone fits more calls, so it chooses last
        expected = {entry: {}} if isinstance(entry, str) else entry
        if call := next((call for call in unclaimed if _fits(call, expected)), None):
            unclaimed.remove(call)
        else:
            yield f"the tool call {_shown(entry)} is missing from {_shown(calls)}"


def _matches(matcher: str, actual: Any, wanted: Any) -> bool:
    try:
        return _MATCHERS[matcher](actual, wanted)
    except (TypeError, re.error) as error:
        why = _ADVICE.get(matcher, str(error))
        raise UsageError(f"a case has `{matcher}: {_shown(wanted)}`, which cannot be applied: {why}.") from error


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _LONGEST_SHOWN:
        return f"{text[:_LONGEST_SHOWN]}…"
    return text
