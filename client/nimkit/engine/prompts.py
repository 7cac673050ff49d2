"""All that nimkit says to the model."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from nimkit.errors import OutputError
from nimkit.protocol.request import Message
from nimkit.reply import without_thought
from nimkit.server.probe import Thinking
from nimkit.types.messages import with_text

# What stands in for a missing fact. Mended without the request, it would become an invented one.
_PLACEHOLDER = re.compile(r"NaN|Infinity|undefined|\.\.\.|…|\d[eE]\+?\d{3}|:\s*[,}<?]")
_LONGEST_QUOTE = 500_000  # characters; few contexts hold a longer reply and its correction


def with_schema(messages: Sequence[Message], schema: str, tools: bool = False) -> list[Message]:
    """A grammar shows the model nothing, so the schema is in the prompt: first, where a prefix cache keeps it."""
    lead = "Call tools as needed. Give your final answer as" if tools else "Answer with"
    instruction = (
        f"{lead} one JSON value that conforms to this JSON Schema:\n{schema}\n"
        "Write the data, not the schema, and nothing else."
    )
    if messages[0]["role"] in ("system", "developer"):
        return [with_text(messages[0], instruction), *messages[1:]]
    return [{"role": "system", "content": instruction}, *messages]


def repairs(messages: Sequence[Message], text: str, error: OutputError) -> Iterator[list[Message]]:
    """Prompts that may mend a reply, best first. Each is built from the first request, so none grows."""
    reply = without_thought(text).strip() if len(text) <= _LONGEST_QUOTE else ""
    faults = "\n".join(f"- {problem}" for problem in error.problems)
    if reply and error.kind == "syntax" and not _PLACEHOLDER.search(reply):
        ask = f"This is not valid JSON:\n{reply}\n\n{faults}\nWrite it again as valid JSON, with the same data."
        yield Thinking.of(messages, {}).messages(ask)
    if reply and error.kind != "truncated":
        ask = f"That answer cannot be used:\n{faults}\nWrite the corrected JSON value."
        yield [*messages, {"role": "assistant", "content": reply}, {"role": "user", "content": ask}]

    # A model tends to copy a reply that it is shown, so the last resort shows only the faults.
    ask = f"An earlier answer failed:\n{faults}\nWrite one complete, compact JSON value."
    if messages[-1]["role"] == "user":
        yield [*messages[:-1], with_text(messages[-1], ask)]
    else:
        yield [*messages, {"role": "user", "content": ask}]
