"""All that nimkit says to the model."""

from __future__ import annotations

from collections.abc import Sequence

from nimkit.protocol.thinking import Thinking
from nimkit.types.messages import Message, is_instruction, with_text


def with_schema(
    messages: Sequence[Message], schema: str, task: str = "", *, offers_tools: bool = False
) -> list[Message]:
    """With no grammar, the model alone must get the form right, so it is shown the JSON Schema."""
    lead = "Call tools as needed. Give your final answer as" if offers_tools else "Answer with"
    instruction = (
        f"{lead} one JSON value that conforms to this JSON Schema:\n{schema}\n"
        "Write the data, not the schema, and nothing else."
    )
    return with_instruction(messages, instruction, task)


def with_type(messages: Sequence[Message], type_text: str, task: str = "") -> list[Message]:
    """A grammar holds the form, but shows the model nothing. A short type says what the fields mean."""
    return with_instruction(messages, f"Answer in minified JSON of this type:\n{type_text}", task)


def with_instruction(messages: Sequence[Message], instruction: str, task: str = "") -> list[Message]:
    """It is the same for each call, so it goes first, where a prefix cache keeps it."""
    if task:
        instruction = f"{instruction}\n{task}"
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
