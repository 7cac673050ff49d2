"""instructor on openai-python, in its two modes for a server with no tool parser."""

from collections import deque
from functools import cached_property
from typing import Any

import instructor
import openai

from .base import KEY, MODEL, Ask, AsyncAsk, Contender, given, user


class Instructor(Contender):
    mode = instructor.Mode.JSON_SCHEMA

    def connect(self, kind: Any = openai.OpenAI) -> Any:
        client = kind(base_url=self.url, api_key=KEY, **given(timeout=self.timeout))
        return instructor.from_openai(client, mode=self.mode)

    @cached_property
    def async_client(self) -> Any:
        return self.connect(openai.AsyncOpenAI)

    def call(self, schema: Any) -> Ask:
        return lambda prompt: self.client.create(**self._request(schema, prompt))

    def async_call(self, schema: Any) -> AsyncAsk:
        return lambda prompt: self.async_client.create(**self._request(schema, prompt))

    def stream(self, schema: Any) -> Ask:
        return lambda prompt: deque(self.client.create_partial(**self._request(schema, prompt)), maxlen=1).pop()

    def async_stream(self, schema: Any) -> AsyncAsk:
        async def ask(prompt: str) -> Any:
            last = None
            async for partial in self.async_client.create_partial(**self._request(schema, prompt)):
                last = partial
            return last

        return ask

    def _request(self, schema: Any, prompt: str) -> dict[str, Any]:
        return given(model=MODEL, messages=user(prompt), response_model=schema, max_tokens=self.max_tokens)


class InstructorMarkdown(Instructor):
    mode = instructor.Mode.MD_JSON
