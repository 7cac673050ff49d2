"""The experiment that shows what one spelling does.

A status, valid JSON and a version number prove nothing. A schema is enforced if the reply holds a random
constant that only the schema held; JSON mode, if a prompt that asks for prose gets JSON.
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import orjson

from nimkit.errors import ContextOverflow, RequestRejected, ServerError
from nimkit.protocol.completion import Completion, text_of
from nimkit.protocol.faults import blame, complaint
from nimkit.protocol.request import ChatRequest, Message
from nimkit.protocol.spellings import Mode
from nimkit.reply import without_thought
from nimkit.server.quirks import Quirks
from nimkit.server.retries import Line
from nimkit.types.steps import Flow

_BUDGETS = (48, 1900)  # the second leaves room for thought, and still fits a context of 2,048

_THINKING_FIELDS = frozenset(
    [
        "chat_template_kwargs",
        "reasoning_effort",
        "reasoning",
        "thinking",
        "enable_thinking",
        "thinking_token_budget",
    ]
)
_THINKING_SWITCHES = ("detailed thinking on", "detailed thinking off", "/think", "/no_think")


@dataclass(frozen=True, slots=True)
class Finding:
    """`strict` means that the server takes only schemas in OpenAI's strict form."""

    status: Literal["enforced", "ignored", "rejected", "unknown"]
    detail: str = ""
    strict: bool = False


@dataclass(frozen=True, slots=True)
class Thinking:
    """The caller's settings for thought. A server may enforce a schema under one and not under another."""

    switch: str = ""
    key: bytes = b""
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @staticmethod
    def of(messages: Sequence[Message], fields: Mapping[str, Any]) -> Thinking:
        system = text_of(messages[0].get("content")) if messages and messages[0]["role"] == "system" else ""
        if not (system or fields):
            return _NO_SETTING
        chosen = {name: value for name, value in fields.items() if name in _THINKING_FIELDS}
        if budgets := {name: value for name, value in fields.get("nvext", {}).items() if "think" in name}:
            chosen["nvext"] = budgets
        switch = next((words for words in _THINKING_SWITCHES if words in system), "")
        return Thinking(switch, repr(sorted(chosen.items())).encode() if chosen else b"", chosen)

    def messages(self, prompt: str) -> list[Message]:
        system = [{"role": "system", "content": self.switch}] if self.switch else []
        return [*system, {"role": "user", "content": prompt}]


_NO_SETTING = Thinking()


@dataclass(frozen=True, slots=True)
class Prober:
    model: str
    thinking: Thinking
    quirks: Quirks

    def probe(self, line: Line, mode: Mode) -> Flow[Finding]:
        """A server that dislikes the first form may be of OpenAI's kind, and gets the form that those want."""
        finding = Finding("unknown")
        for strict in (False, True):
            try:
                return replace((yield from self._try(line, mode, strict)), strict=strict and mode == "json_schema")
            except ContextOverflow:
                return Finding("unknown", "the model's context is too short for its thought")
            except ServerError as error:
                if not isinstance(error, RequestRejected) and error.status not in (500, 501):
                    raise
                if error.status not in (400, 422, 500, 501):
                    raise
                blamed = blame(error, mode)
                refused = error.status != 500 or blamed == "spelling"
                finding = Finding("rejected" if refused else "unknown", complaint(error.body)[:200])
                if blamed == "spelling" or not refused or not mode.startswith("json_"):
                    break
        return finding

    def _try(self, line: Line, mode: Mode, strict: bool) -> Flow[Finding]:
        nonce = "".join(secrets.choice("bcdfghjklmnpqrstvwxz") for _ in range(8))
        schema: dict[str, Any] = {
            "type": "object",
            "properties": {"code": {"type": "string", "enum": [nonce]}},
            "required": ["code"],
        }
        if strict or mode != "json_schema":  # left open at first, which a strict server refuses
            schema["additionalProperties"] = False
        # OpenAI refuses JSON mode unless the prompt has that word.
        prompt = "Say hi in plain words, not in JSON." if strict and mode == "json_object" else "Say hi."
        for budget in _BUDGETS:
            fields = {**self.thinking.fields, "max_tokens": budget}
            request = ChatRequest(self.model, self.thinking.messages(prompt), fields, mode, orjson.dumps(schema))
            request.probe = True
            completion = yield from self.quirks.complete(line, request)
            if finding := _read(completion, None if mode == "json_object" else nonce):
                return finding
        return Finding("unknown", f"no answer began within {_BUDGETS[-1]} tokens")


def _read(completion: Completion, nonce: str | None) -> Finding | None:
    """None if the reply was cut off before it could tell."""
    answer = "".join(without_thought(completion.text).split())
    is_json = answer.startswith(("{", "["))
    if nonce in (None, "") and is_json:
        return Finding("enforced", "a request for prose got JSON")
    if nonce and nonce in answer:
        return Finding("enforced", "the reply held the schema's random constant")
    could_become_it = f'{{"code":"{nonce}"}}'.startswith(answer) or answer.startswith("<think")
    if completion.finish_reason != "stop" and could_become_it:
        return None
    return Finding("ignored", "HTTP 200 and JSON of another shape" if is_json else "HTTP 200 and free text")
