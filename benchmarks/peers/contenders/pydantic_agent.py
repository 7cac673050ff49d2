"""pydantic-ai: an agent with `NativeOutput` on its provider for vLLM. Streams keep their default debouncing."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_ai import Agent, NativeOutput
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.vllm import VLLMProvider

from .base import KEY, MODEL, Ask, AsyncAsk, Contender, Tool, given


class PydanticAI(Contender):
    def connect(self) -> Any:
        settings: Any = given(max_tokens=self.max_tokens, timeout=self.timeout)
        return OpenAIChatModel(MODEL, provider=VLLMProvider(base_url=self.url, api_key=KEY), settings=settings)

    def call(self, schema: Any) -> Ask:
        agent = self._agent(schema)
        return lambda prompt: agent.run_sync(prompt).output

    def async_call(self, schema: Any) -> AsyncAsk:
        agent = self._agent(schema)

        async def ask(prompt: str) -> Any:
            return (await agent.run(prompt)).output

        return ask

    def stream(self, schema: Any) -> Ask:
        agent = self._agent(schema)

        def ask(prompt: str) -> Any:
            with agent.run_stream_sync(prompt) as run:
                for _ in run.stream_output():
                    pass
                return run.get_output()

        return ask

    def async_stream(self, schema: Any) -> AsyncAsk:
        agent = self._agent(schema)

        async def ask(prompt: str) -> Any:
            async with agent.run_stream(prompt) as run:
                async for _ in run.stream_output():
                    pass
                return await run.get_output()

        return ask

    def turn(self, schema: Any, tool: Tool) -> Ask:
        agent = self._agent(schema, tool)
        return lambda prompt: agent.run_sync(prompt).output

    def map(self, schema: Any, concurrency: int) -> Callable[[Sequence[str]], list[Any]]:
        raise NotImplementedError("an agent's connections belong to one event loop, so threads cannot share it")

    def _agent(self, schema: Any, *tools: Tool) -> Any:
        return Agent(self.client, output_type=NativeOutput(schema), tools=tools)
