"""openai-python: `parse` and `stream`, with a model as `response_format`."""

from functools import cached_property
from typing import Any

import openai

from .base import KEY, MODEL, Ask, AsyncAsk, Contender, Tool, given, user


class OpenAIPython(Contender):
    def connect(self, kind: Any = openai.OpenAI, **options: Any) -> Any:
        return kind(base_url=self.url, api_key=KEY, **given(timeout=self.timeout), **options)

    @cached_property
    def async_client(self) -> Any:
        return self.connect(openai.AsyncOpenAI)

    def call(self, schema: Any) -> Ask:
        return lambda prompt: _value(self.client.chat.completions.parse(**self._request(schema, user(prompt))))

    def async_call(self, schema: Any) -> AsyncAsk:
        async def ask(prompt: str) -> Any:
            return _value(await self.async_client.chat.completions.parse(**self._request(schema, user(prompt))))

        return ask

    def stream(self, schema: Any) -> Ask:
        def ask(prompt: str) -> Any:
            with self.client.chat.completions.stream(**self._request(schema, user(prompt))) as stream:
                for _ in stream:
                    pass
                return _value(stream.get_final_completion())

        return ask

    def async_stream(self, schema: Any) -> AsyncAsk:
        async def ask(prompt: str) -> Any:
            async with self.async_client.chat.completions.stream(**self._request(schema, user(prompt))) as stream:
                async for _ in stream:
                    pass
                return _value(await stream.get_final_completion())

        return ask

    def turn(self, schema: Any, tool: Tool) -> Ask:
        from pydantic import create_model

        fields: dict[str, Any] = {name: (kind, ...) for name, kind in tool.__annotations__.items() if name != "return"}
        tools = [openai.pydantic_function_tool(create_model(tool.__name__, **fields))]

        def ask(prompt: str) -> Any:
            messages = user(prompt)
            while True:
                reply = self.client.chat.completions.parse(**self._request(schema, messages), tools=tools)
                if not (message := reply.choices[0].message).tool_calls:
                    return _value(reply)
                messages.append(message)
                for call in message.tool_calls:
                    result = tool(**dict(call.function.parsed_arguments))
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

        return ask

    def _request(self, schema: Any, messages: list[Any]) -> dict[str, Any]:
        return given(model=MODEL, messages=messages, response_format=schema, max_tokens=self.max_tokens)


class OpenAIOnAiohttp(OpenAIPython):
    @cached_property
    def async_client(self) -> Any:
        return self.connect(openai.AsyncOpenAI, http_client=openai.DefaultAioHttpClient())


def _value(completion: Any) -> Any:
    """Its manual has the caller look for a refusal."""
    message = completion.choices[0].message
    if message.refusal:
        raise RuntimeError(message.refusal)
    return message.parsed
