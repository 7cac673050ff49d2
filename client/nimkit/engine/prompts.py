"""All that nimkit says to the model."""

from __future__ import annotations

from collections.abc import Sequence

from nimkit.protocol.thinking import Thinking
from nimkit.types.messages import Message, is_instruction, with_text


def with_schema(messages: Sequence[Message], schema: str, *, offers_tools: bool = False) -> list[Message]:
    """A grammar shows the model nothing, so the schema is in the prompt: first, where a prefix cache keeps it."""
    lead = "Call tools as needed. Give your final answer as" if offers_tools else "Answer with"
    instruction = (
        f"{lead} one JSON value that conforms to this JSON Schema:\n{schema}\n"
        "Write the data, not the schema, and nothing else."
    )
    if is_instruction(messages[0]):
        return [with_text(messages[0], instruction), *messages[1:]]
    return [{"role": "system", "content": instruction}, *messages]


def to_respell(messages: Sequence[Message], reply: str, faults: str) -> list[Message]:
    """Short, since it leaves out all of the messages but their setting for thought."""
    ask = f"This is not valid JSON:\n{reply}\n\n{faults}\nWrite it again as valid JSON, with the same data."
    return Thinking.of(messages, {}).messages(ask)


def to_correct(messages: Sequence[Message], reply: str, faults: str) -> list[Message]:
    ask = f"That answer cannot be used:\n{faults}\nWrite the corrected JSON value."
    return [*messages, {"role": "assistant", "content": reply}, {"role": "user", "content": ask}]


def to_start_over(messages: Sequence[Message], faults: str) -> list[Message]:
    ask = f"An earlier answer failed:\n{faults}\nWrite one complete, compact JSON value."
    questions = [place for place, message in enumerate(messages) if message["role"] == "user"]
    if not questions or messages[-1]["role"] not in ("user", "tool"):
        return [*messages, {"role": "user", "content": ask}]
    # It joins the last question, since Mistral refuses a user's message after another, or after a tool's.
    last = questions[-1]
    return [*messages[:last], with_text(messages[last], ask), *messages[last + 1 :]]
