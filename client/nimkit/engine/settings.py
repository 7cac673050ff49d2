"""The options of a call: as keywords for the caller, and checked and merged for the ladder."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, TypeAlias, TypedDict

from nimkit.engine.guardrails import InputGuardrail, OutputGuardrail
from nimkit.errors import UsageError
from nimkit.protocol.spellings import MODES, Mode

Check: TypeAlias = Callable[[Any], str | bool | None]
"""Passes by returning None or True; fails by returning a reason or False, or by raising ValueError."""


class Options(TypedDict, total=False):
    """What every call takes. The client takes the same, as its defaults."""

    mode: Mode | None
    repairs: int
    retries: int
    lenient: bool
    checks: Sequence[Check]
    fallback: Any
    input_guardrails: Sequence[InputGuardrail]
    output_guardrails: Sequence[OutputGuardrail]
    context: Any
    role: str | None
    max_tokens: int | None
    deadline: float
    temperature: float | None
    top_p: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    frequency_penalty: float | None
    presence_penalty: float | None
    extra_body: Mapping[str, Any] | None


_SAMPLING = ("temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty")
_FUNCTIONS = ("checks", "input_guardrails", "output_guardrails")
_LONGEST_DEADLINE = 7 * 24 * 3600.0  # timers overflow on infinity

_CONSTRAINTS = "response_format structured_outputs guided_json guided_choice guided_regex guided_grammar"
_RESERVED = {
    **dict.fromkeys(_CONSTRAINTS.split(), "the contract is the constraint, and `mode` picks its spelling"),
    **dict.fromkeys(["tools", "tool_choice"], "give tools to client.session()"),
    **dict.fromkeys(["max_tokens", "max_completion_tokens"], "use the option max_tokens"),
    **dict.fromkeys(["stream", "stream_options"], "use client.stream()"),
    "messages": "pass them as the prompt",
    "model": "pass it to the client",
    "n": "use client.map() for several answers",
}


@dataclass(frozen=True, slots=True)
class Settings:
    mode: Mode | None = None
    repairs: int = 2
    retries: int = 3
    lenient: bool = False
    checks: Sequence[Check] = ()
    fallback: Any = None
    input_guardrails: Sequence[InputGuardrail] = ()
    output_guardrails: Sequence[OutputGuardrail] = ()
    context: Any = None
    role: str | None = None
    max_tokens: int | None = None
    deadline: float = 600.0
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Sampling values and `extra_body`, as they go into the request."""

    def merged(self, options: Options) -> Settings:
        """These settings under the given options. Guardrails add up, so that a call cannot drop the client's."""
        if not options:
            return self
        changes: dict[str, Any] = {name: _checked(name, value) for name, value in options.items()}
        sampling = {name: changes.pop(name) for name in _SAMPLING if name in changes}
        fields = {**self.fields, **changes.pop("extra_body", {}), **sampling}
        changes["fields"] = {name: value for name, value in fields.items() if value is not None}
        for name in ("input_guardrails", "output_guardrails"):
            changes[name] = (*getattr(self, name), *changes.get(name, ()))
        return replace(self, **changes)


def _checked(name: str, value: Any) -> Any:
    if name not in Options.__optional_keys__:
        near = get_close_matches("deadline" if name == "timeout" else name, Options.__optional_keys__, 1)
        hint = f"Did you mean {near[0]!r}?" if near else "Fields for the server go into extra_body."
        raise UsageError(f"there is no option {name!r}. {hint}")
    if name == "mode" and value not in (None, *MODES):
        raise UsageError(f"mode must be one of {', '.join(MODES)}, not {value!r}.")
    if name in ("repairs", "retries"):
        return whole_number(name, value, least=0)
    if name == "max_tokens" and value is not None:
        return whole_number(name, value, least=1)
    if name == "deadline":
        if not (isinstance(value, int | float) and value > 0):
            raise UsageError(f"deadline must be a number of seconds above 0, not {value!r}.")
        return min(value, _LONGEST_DEADLINE)
    if name in _FUNCTIONS:
        return _functions(name, value)
    return _extra_body(value or {}) if name == "extra_body" else value


def whole_number(name: str, value: Any, least: int) -> int:
    if type(value) is not int or value < least:
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return value


def _functions(name: str, value: Any) -> tuple[Any, ...]:
    functions = tuple(value) if isinstance(value, list | tuple) else () if value is None else (value,)
    if not all(map(callable, functions)):
        raise UsageError(f"{name} must be a list of functions.")
    return functions


def _extra_body(body: Any) -> Mapping[str, Any]:
    nvext = (body.get("nvext") or {}) if isinstance(body, Mapping) else None
    if not isinstance(nvext, Mapping):
        raise UsageError("extra_body, and nvext inside it, must be dicts.")
    for name in (*body, *nvext):
        if name in _RESERVED:
            raise UsageError(f"extra_body cannot set {name!r}: {_RESERVED[name]}.")
    return dict(body)
