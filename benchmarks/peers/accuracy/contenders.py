"""Each client as its manual sets it up for a local server with a grammar. A library is loaded only when it is used.

All get the same system text, descriptions, examples and sampling, and keep their own retries and repairs.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..contenders.base import KEY
from .lanes import in_lanes
from .models import as_data, as_model
from .rows import Question

SYSTEM = "Extract the values that the user's text states. Do not guess a value that it does not state."
_SAMPLING: dict[str, Any] = {"temperature": 0, "max_tokens": 200}
_SECONDS = 3600  # a model on a CPU is slow, and speed is not what is measured


@dataclass(frozen=True)
class Answer:
    value: Any = None
    error: str | None = None
    dropped: tuple[tuple[str, Any], ...] = ()
    downgrades: tuple[str, ...] = ()


Ask = Callable[[Question], Answer]


def _openai_python(url: str, model: str) -> Ask:
    import openai

    client = openai.OpenAI(base_url=url, api_key=KEY, timeout=_SECONDS)

    def ask(question: Question) -> Answer:
        completion = client.chat.completions.parse(
            model=model, messages=_messages(question), response_format=as_model(question.row.schema), **_SAMPLING
        )
        message = completion.choices[0].message
        if message.parsed is None:
            return Answer(error=f"refused: {message.refusal}")
        return Answer(as_data(message.parsed))

    return ask


def _instructor(url: str, model: str) -> Ask:
    import instructor
    import openai

    # Its default is a forced tool, which llama.cpp does not enforce for every model.
    plain = openai.OpenAI(base_url=url, api_key=KEY, timeout=_SECONDS)
    client = instructor.from_openai(plain, mode=instructor.Mode.JSON_SCHEMA)

    def ask(question: Question) -> Answer:
        value = client.create(
            model=model, messages=_messages(question), response_model=as_model(question.row.schema), **_SAMPLING
        )
        return Answer(as_data(value))

    return ask


def _pydantic_ai(url: str, model: str) -> Ask:
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.vllm import VLLMProvider

    # This provider also puts the schema into the prompt, which the other two peers do not.
    async def run(question: Question) -> Answer:
        history: list[Any] = []
        for text, reply in _example_turns(question):
            history += [ModelRequest([UserPromptPart(text)]), ModelResponse([TextPart(reply)])]
        # An agent's connections belong to one event loop, so each call has its own.
        settings: Any = _SAMPLING | {"timeout": _SECONDS}
        chat = OpenAIChatModel(model, provider=VLLMProvider(base_url=url, api_key=KEY), settings=settings)
        async with Agent(chat, output_type=NativeOutput(as_model(question.row.schema)), instructions=SYSTEM) as agent:
            result = await agent.run(question.row.text, message_history=history)
        return Answer(as_data(result.output))

    return lambda question: asyncio.run(run(question))


def _generate(url: str, model: str) -> Ask:
    client = _nimkit(url, model)

    def ask(question: Question) -> Answer:
        row = question.row
        if question.examples:
            result = client.generate(row.schema, row.text, system=SYSTEM, examples=question.examples)
        else:
            result = client.generate(row.schema, _messages(question))  # release 0.1.0 takes this form too
        return Answer(result.value, downgrades=_downgrades(result))

    return ask


def _extract(url: str, model: str, unstated: str) -> Ask:
    extract = _nimkit(url, model).extract

    def ask(question: Question) -> Answer:
        row = question.row
        result = extract(row.schema, row.text, system=SYSTEM, examples=question.examples, unstated=unstated)
        dropped = tuple((each.path, each.value) for each in result.dropped)
        return Answer(result.value, dropped=dropped, downgrades=_downgrades(result))

    return ask


def _nimkit(url: str, model: str) -> Any:
    import nimkit

    # It probes once: a later probe would wait behind the run's own calls.
    return nimkit.Client(url, model, verdict_seconds=24 * _SECONDS, deadline=_SECONDS, **_SAMPLING)


def _downgrades(result: Any) -> tuple[str, ...]:
    return tuple(f"{each.mode}: {each.reason}" for each in result.downgrades)


def _messages(question: Question) -> list[Any]:
    messages = [{"role": "system", "content": SYSTEM}]
    for text, reply in _example_turns(question):
        messages += [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]
    return [*messages, {"role": "user", "content": question.row.text}]


def _example_turns(question: Question) -> list[tuple[str, str]]:
    """No peer has an option for examples, so they are earlier turns, each answered as pydantic writes the value."""
    model = as_model(question.row.schema)
    return [(text, model.model_validate(value).model_dump_json(by_alias=True)) for text, value in question.examples]


CONTENDERS: dict[str, Callable[[str, str], Ask]] = {
    "openai-python": _openai_python,
    "instructor": _instructor,
    "pydantic-ai": _pydantic_ai,
    "generate": _generate,
    "extract": partial(_extract, unstated="drop"),
    "extract-keep": partial(_extract, unstated="keep"),
}


def ask_all(contender: str, url: str, model: str, questions: list[Question], in_flight: int) -> list[Answer]:
    ask = CONTENDERS[contender](url, model)

    def answer(question: Question) -> Answer:
        try:
            return ask(question)
        except Exception as error:  # each library has errors of its own
            return Answer(error=f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")

    return in_lanes(answer, questions, in_flight)
