"""The experiment that shows what one mode does.

A status, valid JSON and a version number prove nothing. A schema is enforced if the reply holds a random
constant that only the schema held; JSON mode, if a prompt that asks for prose gets JSON.
"""

from __future__ import annotations

import secrets
from dataclasses import replace
from typing import Any

import orjson

from nimkit.errors import ContextOverflow, ServerError
from nimkit.protocol.faults import blame, is_crash, may_be_refusal
from nimkit.protocol.request import ChatRequest
from nimkit.protocol.thinking import Thinking
from nimkit.protocol.wording import Symptom, error_message
from nimkit.reply import without_thought
from nimkit.server.context import RequestContext
from nimkit.types.capabilities import Finding
from nimkit.types.completion import Completion
from nimkit.types.modes import Mode
from nimkit.types.steps import Flow

_TOKEN_LIMITS = (48, 1900)  # the second leaves room for thought, and still fits a context of 2,048
_OPENAI_MODES = ("json_schema", "json_object")


class Prober:
    def __init__(self, model: str, thinking: Thinking) -> None:
        self._model = model
        self._thinking = thinking
        self._quirks: frozenset[Symptom] = frozenset()

    def probe(self, context: RequestContext, mode: Mode, *, like_openai: bool = False) -> Flow[Finding]:
        """A server that dislikes the first form may be of OpenAI's kind, and gets the form that those want."""
        try:
            finding = yield from self._experiment(context, mode, like_openai=like_openai)
        except ContextOverflow:
            return Finding("unknown", "the model's context is too short for its thought")
        except ServerError as error:
            if not may_be_refusal(error):
                raise
            detail = error_message(error.body)[:200]
            if blame(error, mode) == "mode":
                return Finding("rejected", detail)
            if is_crash(error):
                return Finding("unknown", detail)
            if like_openai or mode not in _OPENAI_MODES:
                return Finding("rejected", detail)
            return (yield from self.probe(context, mode, like_openai=True))
        return replace(finding, strict=like_openai and mode == "json_schema")

    def _experiment(self, context: RequestContext, mode: Mode, *, like_openai: bool) -> Flow[Finding]:
        nonce = "".join(secrets.choice("bcdfghjklmnpqrstvwxz") for _ in range(8))
        schema: dict[str, Any] = {
            "type": "object",
            "properties": {"code": {"type": "string", "enum": [nonce]}},
            "required": ["code"],
        }
        if like_openai or mode != "json_schema":  # left open at first, which a strict server refuses
            schema["additionalProperties"] = False
        prompt = "Say hi."
        if like_openai and mode == "json_object":  # OpenAI refuses JSON mode unless the prompt has that word
            prompt = "Say hi in plain words, not in JSON."
        messages = self._thinking.messages(prompt)
        request = ChatRequest(self._model, messages, self._thinking.fields, mode, orjson.dumps(schema), is_probe=True)
        request.quirks = self._quirks
        for limit in _TOKEN_LIMITS:
            request.max_tokens = limit
            completion = yield from context.complete(request)
            self._quirks = request.quirks
            if finding := _read(completion, mode, nonce):
                return finding
        return Finding("unknown", f"no answer began within {_TOKEN_LIMITS[-1]} tokens")


def _read(completion: Completion, mode: Mode, nonce: str) -> Finding | None:
    """None if the reply was cut off before it could tell."""
    answer = "".join(without_thought(completion.text).split())
    is_json = answer.startswith(("{", "["))
    if mode == "json_object" and is_json:
        return Finding("enforced", "a request for prose got JSON")
    # With the wrong reasoning parser, every answer lands in the reasoning field.
    if nonce in (answer or completion.reasoning):
        return Finding("enforced", "the reply held the schema's random constant")
    could_become_it = f'{{"code":"{nonce}"}}'.startswith(answer) or answer.startswith("<think")
    if completion.finish_reason != "stop" and could_become_it:
        return None
    if is_json:
        return Finding("ignored", "HTTP 200 and JSON of another shape")
    return Finding("ignored", "HTTP 200 and free text")
