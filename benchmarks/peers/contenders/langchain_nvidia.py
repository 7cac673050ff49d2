"""langchain-nvidia: `ChatNVIDIA.with_structured_output`."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.tools import tool as as_tool
from langchain_nvidia_ai_endpoints import ChatNVIDIA

from .base import KEY, MODEL, Ask, AsyncAsk, Contender, Tool, given, user


class LangChain(Contender):
    def connect(self) -> Any:
        options = given(max_completion_tokens=self.max_tokens, timeout=self.timeout)
        return ChatNVIDIA(base_url=self.url, model=MODEL, api_key=KEY, usage_telemetry_enabled=False, **options)

    def call(self, schema: Any) -> Ask:
        chain = self.client.with_structured_output(schema)
        # It has no retries unless asked. They cost CPU, so it gets them only where it has to face faults.
        if self.timeout:
            chain = chain.with_retry()
        ask: Ask = chain.invoke
        return ask

    def async_call(self, schema: Any) -> AsyncAsk:
        ask: AsyncAsk = self.client.with_structured_output(schema).ainvoke
        return ask

    def stream(self, schema: Any) -> Ask:
        chain = self.client.with_structured_output(schema)
        return lambda prompt: next(iter(deque(chain.stream(prompt), maxlen=1)), None)

    def async_stream(self, schema: Any) -> AsyncAsk:
        chain = self.client.with_structured_output(schema)

        async def ask(prompt: str) -> Any:
            return [partial async for partial in chain.astream(prompt)][-1]

        return ask

    def turn(self, schema: Any, tool: Tool) -> Ask:
        runnable = as_tool(tool)
        with_tools, answering = self.client.bind_tools([runnable]), self.client.with_structured_output(schema)

        def ask(prompt: str) -> Any:
            reply = with_tools.invoke(prompt)
            return answering.invoke([*user(prompt), reply, *map(runnable.invoke, reply.tool_calls)])

        return ask

    def map(self, schema: Any, concurrency: int) -> Callable[[Sequence[str]], list[Any]]:
        chain = self.client.with_structured_output(schema)
        return lambda prompts: chain.batch(prompts, {"max_concurrency": concurrency})

    def async_map(self, schema: Any, concurrency: int) -> Callable[[Sequence[str]], Awaitable[list[Any]]]:
        chain = self.client.with_structured_output(schema)
        return lambda prompts: chain.abatch(prompts, {"max_concurrency": concurrency})
