"""How a request switches a model's thought on or off."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nimkit.types.messages import Message, text_of

_FIELDS = frozenset(
    ["chat_template_kwargs", "reasoning_effort", "reasoning", "thinking", "enable_thinking", "thinking_token_budget"]
)
# Words of the system text. Inside a URL or a path, `/think` is no switch.
_SWITCH = re.compile(r"detailed thinking (?:on|off)\b|/(?<!\S/)(?:no_)?think(?=[.,;!]?(?:\s|$))")


@dataclass(frozen=True, slots=True)
class Thinking:
    """The caller's settings for thought. A server may enforce a schema under one and not under another."""

    switch: str = ""
    key: str = ""
    """`fields`, in a form that can be hashed."""
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @staticmethod
    def of(messages: Sequence[Message], fields: Mapping[str, Any]) -> Thinking:
        switch = _switch_in(messages)
        if not switch and not fields:
            return _NO_SETTING
        chosen = {name: value for name, value in fields.items() if name in _FIELDS}
        if budgets := {name: value for name, value in fields.get("nvext", {}).items() if "think" in name}:
            chosen["nvext"] = budgets
        key = repr(sorted(chosen.items())) if chosen else ""
        return Thinking(switch, key, chosen)

    def messages(self, prompt: str) -> list[Message]:
        """A prompt of nimkit's own, under this setting."""
        asked = {"role": "user", "content": prompt}
        if self.switch:
            return [{"role": "system", "content": self.switch}, asked]
        return [asked]


_NO_SETTING = Thinking()


def _switch_in(messages: Sequence[Message]) -> str:
    if not messages or messages[0]["role"] != "system":
        return ""
    found = _SWITCH.search(text_of(messages[0].get("content")))
    return found[0] if found else ""
