"""The options of a call, checked and merged."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from nimkit.errors import PromptError, UsageError
from nimkit.protocol.fields import SAMPLING_FIELDS, checked_extra_body
from nimkit.types.guardrails import InputGuardrail, OutputGuardrail
from nimkit.types.messages import Message, as_messages
from nimkit.types.modes import MODES, Mode
from nimkit.types.options import Check, Options, whole_number

_RULES = ("checks", "input_guardrails", "output_guardrails")
_LONGEST_DEADLINE = 7 * 24 * 3600.0  # timers overflow on infinity


@dataclass(slots=True)
class Settings:
    """Calls share one, so change only a copy. It is not frozen, which would make it several times as slow to build."""

    model: str | None = None
    system: str | None = None
    examples: Sequence[tuple[Sequence[Message], Any]] = ()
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

    def merged(self, options: Mapping[str, Any]) -> Settings:
        """These settings under the given options. Rules add up, so that a call cannot drop the client's."""
        if not options:
            return self
        changes = {name: _checked(name, value) for name, value in options.items()}
        sampling = {name: changes.pop(name) for name in SAMPLING_FIELDS if name in changes}
        fields = {**self.fields, **changes.pop("extra_body", {}), **sampling}
        changes["fields"] = {name: value for name, value in fields.items() if value is not None}
        changes["model"] = changes.get("model") or self.model
        for name in _RULES:
            changes[name] = (*getattr(self, name), *changes.get(name, ()))
        return replace(self, **changes)


def _checked(name: str, value: Any) -> Any:
    match name:
        case _ if name not in Options.__optional_keys__:
            raise _no_such_option(name)
        case "mode" if value not in (None, *MODES):
            raise UsageError(f"mode must be one of {', '.join(MODES)}, not {value!r}.")
        case "model" | "system" if not isinstance(value, str | None):
            raise UsageError(f"{name} must be text, not {type(value).__name__}.")
        case "repairs" | "retries":
            return whole_number(name, value, least=0)
        case "max_tokens" if value is not None:
            return whole_number(name, value, least=1)
        case "deadline":
            return _deadline(value)
        case "examples":
            return _examples(value or ())
        case "extra_body":
            return checked_extra_body(value or {})
        case _ if name in _RULES:
            return _functions(name, value)
    return value


def _no_such_option(name: str) -> UsageError:
    meant = get_close_matches("deadline" if name == "timeout" else name, Options.__optional_keys__, 1)
    if meant:
        return UsageError(f"there is no option {name!r}. Did you mean {meant[0]!r}?")
    return UsageError(f"there is no option {name!r}. Fields for the server go into extra_body.")


def _deadline(value: Any) -> float:
    if not (isinstance(value, int | float) and value > 0):
        raise UsageError(f"deadline must be a number of seconds above 0, not {value!r}.")
    return min(value, _LONGEST_DEADLINE)


def _examples(pairs: Any) -> list[tuple[list[Message], Any]]:
    expected = "examples must be a list of (prompt, value) pairs"
    if not isinstance(pairs, list | tuple):
        raise UsageError(f"{expected}.")
    examples = []
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise UsageError(f"{expected}, and example {number} is no pair.")
        try:
            examples.append((as_messages(pair[0]), pair[1]))
        except PromptError as error:
            raise UsageError(f"{expected}, and in example {number} {error}") from None
    return examples


def _functions(name: str, value: Any) -> Sequence[Callable[..., Any]]:
    if value is None:
        return ()
    functions = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(map(callable, functions)):
        raise UsageError(f"{name} must be a list of functions.")
    return functions
