"""A chat request and its bytes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import orjson

from nimkit.errors import PromptError
from nimkit.protocol.spellings import Mode, constraint

Message: TypeAlias = Mapping[str, Any]


@dataclass(slots=True)
class ChatRequest:
    """`fields` holds all else that the body needs: the token limit, sampling values, tools."""

    model: str
    messages: Sequence[Message]
    fields: Mapping[str, Any]
    mode: Mode = "prompt"
    schema: bytes = b"{}"
    name: str = "answer"
    stream: bool = False
    probe: bool = False
    repair: bool = False

    def encode(self) -> bytes:
        body = {"model": self.model, "messages": self.messages, **self.fields}
        for field, value in constraint(self.mode, self.name, orjson.Fragment(self.schema)).items():
            # nvext also carries the caller's own settings, such as a budget for thought.
            body[field] = {**body[field], **value} if field in body else value
        if self.repair:
            body["temperature"] = 0
        if self.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        try:
            return orjson.dumps(body, option=orjson.OPT_NON_STR_KEYS)
        except TypeError as error:
            raise PromptError(f"the messages and extra_body must be plain JSON data: {error}") from error
