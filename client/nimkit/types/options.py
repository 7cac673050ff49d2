"""The options of a call, as keywords for the caller."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from nimkit.errors import UsageError
from nimkit.types.guardrails import InputGuardrail, OutputGuardrail
from nimkit.types.messages import Message, Prompt
from nimkit.types.modes import Mode

Check: TypeAlias = Callable[[Any], str | bool | None]
"""Passes by returning None or True; fails by returning a reason or False, or by raising ValueError."""


class ClientOptions(TypedDict, total=False):
    """The defaults that a client takes as keywords. Its model has a parameter of its own."""

    system: str | None
    examples: Sequence[tuple[Prompt, Any]]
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


class Options(ClientOptions, total=False):
    """What every call takes."""

    model: str | None


class ExtractOptions(Options, total=False):
    unstated: Literal["drop", "keep"]
    confidence: bool
    locale: str | None
    chunk_size: int | None


class SessionOptions(Options, total=False):
    tools: Sequence[Callable[..., Any]]
    history: Sequence[Message] | None
    store: str | os.PathLike[str] | None
    id: str | None
    max_steps: int
    max_turns: int


def whole_number(name: str, value: Any, least: int) -> int:
    if type(value) is not int or value < least:
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return value
