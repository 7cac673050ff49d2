"""What a guardrail is, and what it is shown."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from nimkit.types.messages import Message


@dataclass(frozen=True, slots=True)
class GuardedInput:
    """What is about to be sent. `prompt` is the text of all its `messages`; `contract` is as the caller gave it."""

    prompt: str
    messages: Sequence[Message]
    contract: Any
    task: str
    context: Any
    role: str | None


@dataclass(frozen=True, slots=True)
class GuardedOutput:
    """What is about to be returned: the model's raw text, and the value that passed the contract."""

    text: str
    value: Any
    task: str
    context: Any
    role: str | None


Subject = TypeVar("Subject", GuardedInput, GuardedOutput)

Guardrail: TypeAlias = Callable[[Subject], str | Awaitable[str | None] | None]
"""Returns None to pass, or the reason to block."""

InputGuardrail: TypeAlias = Guardrail[GuardedInput]
OutputGuardrail: TypeAlias = Guardrail[GuardedOutput]
