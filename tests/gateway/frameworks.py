"""Frameworks with their default settings, given only a base URL, a key and a model.

Each function in `OBJECTS` returns the JSON of an order. Each in `TURNS` lets the model call `place`, and returns
its last words. No framework may see bad arguments: one that did would mend them itself, with one more request.
"""

import asyncio
import json
from pathlib import Path

import pytest

from tests.gateway.stock_clients import Order, node_output, openai_client
from tests.gateway.support import KEY, PROMPT, chat

PLACED = "Placed order 1."


def _with_tool(ran):
    def place(order: Order) -> str:
        """Place an order."""
        ran.append(order.model_dump())
        return PLACED

    return place


def _respond(url, *, stream, **request):
    with openai_client(url) as client:
        if not stream:
            return client.responses.parse(**request)
        with client.responses.stream(**request) as events:
            return events.get_final_response()


def responses_object(url, model, stream=False):
    return _respond(url, stream=stream, model=model, input=PROMPT, text_format=Order).output_parsed.model_dump_json()


def responses_turn(url, model, ran, stream=False):
    tools = [pytest.importorskip("openai").pydantic_function_tool(Order, name="place")]
    items = chat()["messages"]
    output = _respond(url, stream=stream, model=model, input=items, tools=tools).output
    result = _with_tool(ran)(output[-1].parsed_arguments)
    items += [*output, {"type": "function_call_output", "call_id": output[-1].call_id, "output": result}]
    return _respond(url, stream=stream, model=model, input=items, tools=tools).output_text


def _run_agent(url, model, *, stream, tools=(), output_type=None):
    agents, openai = pytest.importorskip("agents"), pytest.importorskip("openai")
    agents.set_tracing_disabled(True)  # traces would go to OpenAI
    agent = agents.Agent("Clerk", model=model, tools=list(map(agents.function_tool, tools)), output_type=output_type)

    async def run():
        async with openai.AsyncOpenAI(base_url=url, api_key=KEY) as client:
            # A served name may have a slash, which the default provider takes for a provider's prefix.
            config = agents.RunConfig(model_provider=agents.OpenAIProvider(openai_client=client))
            if not stream:
                return await agents.Runner.run(agent, PROMPT, run_config=config)
            result = agents.Runner.run_streamed(agent, PROMPT, run_config=config)
            async for _ in result.stream_events():
                pass
            return result

    return asyncio.run(run()).final_output


def agents_object(url, model, stream=False):
    return _run_agent(url, model, stream=stream, output_type=Order).model_dump_json()


def agents_turn(url, model, ran, stream=False):
    return _run_agent(url, model, stream=stream, tools=[_with_tool(ran)])


def run_pydantic_ai(url, model, *, stream, **options):
    pydantic_ai = pytest.importorskip("pydantic_ai")

    async def run():
        async with pydantic_ai.Agent(f"openai:{model}", **options) as agent:
            if not stream:
                return (await agent.run(PROMPT)).output
            async with agent.run_stream_events(PROMPT) as events:
                return [event async for event in events][-1].result.output

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", url)
        patch.setenv("OPENAI_API_KEY", KEY)
        return asyncio.run(run())


def pydantic_ai_object(url, model, stream=False):
    return run_pydantic_ai(url, model, stream=stream, output_type=Order).model_dump_json()


def pydantic_ai_turn(url, model, ran, stream=False):
    return run_pydantic_ai(url, model, stream=stream, tools=[_with_tool(ran)])


def _instruct(url, model, messages, *, stream):
    with openai_client(url) as openai:
        client = pytest.importorskip("instructor").from_openai(openai)
        if stream:
            return Order(**dict(list(client.create_partial(model=model, messages=messages, response_model=Order))[-1]))
        return client.create(model=model, messages=messages, response_model=Order)


def instructor_object(url, model, stream=False):
    return _instruct(url, model, chat()["messages"], stream=stream).model_dump_json()


def instructor_turn(url, model, ran, stream=False):
    """It runs no tools itself: its object is the call, and the caller sends the result."""
    order = _instruct(url, model, chat()["messages"], stream=stream)
    call = {"id": "c1", "type": "function", "function": {"name": "Order", "arguments": order.model_dump_json()}}
    result = {"role": "tool", "tool_call_id": "c1", "content": _with_tool(ran)(order)}
    messages = [*chat()["messages"], {"role": "assistant", "tool_calls": [call]}, result]
    with openai_client(url) as client:
        return client.chat.completions.create(model=model, messages=messages).choices[0].message.content


def _chat_openai(url, model):
    return pytest.importorskip("langchain_openai").ChatOpenAI(base_url=url, api_key=KEY, model=model)


def langchain_object(url, model, stream=False):
    chain = _chat_openai(url, model).with_structured_output(Order)
    order = list(chain.stream(PROMPT))[-1] if stream else chain.invoke(PROMPT)
    return order.model_dump_json()


def langchain_turn(url, model, ran, stream=False):
    place = pytest.importorskip("langchain_core.tools").tool(_with_tool(ran))
    chain = _chat_openai(url, model).bind_tools([place])

    def ask(messages):
        if not stream:
            return chain.invoke(messages)
        first, *rest = chain.stream(messages)
        return sum(rest, first)

    asked = ask([PROMPT])
    return ask([PROMPT, asked, *map(place.invoke, asked.tool_calls)]).text


def anthropic_client(url):
    return pytest.importorskip("anthropic").Anthropic(base_url=url.removesuffix("/v1"), api_key=KEY)


def anthropic_object(url, model, stream=False):
    request = chat(model=model, max_tokens=256, output_format=Order)
    with anthropic_client(url) as client:
        if not stream:
            return client.messages.parse(**request).parsed_output.model_dump_json()
        with client.messages.stream(**request) as events:
            return events.get_final_message().parsed_output.model_dump_json()


def anthropic_turn(url, model, ran, stream=False):
    tools = [pytest.importorskip("anthropic").beta_tool(_with_tool(ran))]
    with anthropic_client(url) as client:
        runner = client.beta.messages.tool_runner(**chat(model=model, max_tokens=256, tools=tools, stream=stream))
        return runner.until_done().content[0].text


def _vercel(url, model, task, *, stream):
    script = Path(__file__).with_name("vercel_client.cjs")
    return node_output("ai", script, url, KEY, model, PROMPT, task, "streamed" if stream else "whole")


def vercel_object(url, model, stream=False):
    return _vercel(url, model, "object", stream=stream)


def vercel_turn(url, model, ran, stream=False):
    turn = json.loads(_vercel(url, model, "turn", stream=stream))
    ran += turn["ran"]
    return turn["text"]


OBJECTS = [
    *(responses_object, agents_object, pydantic_ai_object, instructor_object),
    *(langchain_object, anthropic_object, vercel_object),
]
TURNS = [responses_turn, agents_turn, pydantic_ai_turn, instructor_turn, langchain_turn, anthropic_turn, vercel_turn]
