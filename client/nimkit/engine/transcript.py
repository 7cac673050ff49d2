"""The messages of one call: system text, examples, earlier turns, the question, and tool results."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from nimkit.engine.call import Call, Progress
from nimkit.errors import OutputError, UsageError
from nimkit.protocol.history import for_any_template
from nimkit.schema import Contract
from nimkit.schema.nodes import compact
from nimkit.types.messages import Message, is_instruction, with_text


class Transcript:
    def __init__(self, call: Call[Any], progress: Progress) -> None:
        self._call = call
        self._progress = progress
        self.earlier_turns: Sequence[Sequence[Message]] = ()

    @property
    def can_trim(self) -> bool:
        return self._progress.dropped_turns < len(self.earlier_turns)

    @property
    def has_tool_results(self) -> bool:
        """A call that was sent back for its name or its arguments has looked nothing up."""
        return bool(self._progress.tools or self._call.messages[-1]["role"] == "tool")

    def trim(self) -> None:
        """Drop the older half of the earlier turns that are still shown."""
        self._progress.dropped_turns += (len(self.earlier_turns) - self._progress.dropped_turns + 1) // 2

    def messages(self, *, strict: bool = False) -> Sequence[Message]:
        """All that the model is shown. The messages of a single call are the caller's, and go as they are."""
        messages = [*self._call.messages, *self._progress.tool_messages]
        if self._call.history:
            shown = self.earlier_turns[self._progress.dropped_turns :]
            messages = list(for_any_template([*chain.from_iterable(shown), *messages]))
        return self._introduced(messages, self._examples(strict=strict))

    def opening(self) -> Sequence[Message]:
        """The first of the messages, which may switch thought on or off."""
        shown = self.earlier_turns[self._progress.dropped_turns :]
        return self._introduced(shown[0] if shown else self._call.messages, ())

    def prompt(self) -> Sequence[Message]:
        """What a record of this call needs to ask it again, after the turns before it."""
        examples = [] if self.earlier_turns else self._examples(strict=False)
        return self._introduced(self._call.messages, examples)

    def _introduced(self, messages: Sequence[Message], examples: Sequence[Message]) -> Sequence[Message]:
        """With one system message, at the top: templates refuse a second one, or drop it in silence."""
        system = self._call.settings.system
        if not system and not examples:
            return messages
        first, *rest = messages
        if is_instruction(first):
            top = with_text(first, system, before=True) if system else first
            return [top, *examples, *rest]
        if system:
            return [{"role": "system", "content": system}, *examples, *messages]
        return [*examples, *messages]

    def _examples(self, *, strict: bool) -> Sequence[Message]:
        if not self._call.settings.examples:
            return ()
        contract = self._call.whole_contract
        return list(_example_messages(self._call.settings.examples, contract.strict if strict else contract))


def _example_messages(examples: Sequence[tuple[Sequence[Message], Any]], form: Contract[Any]) -> Iterator[Message]:
    for prompt, value in examples:
        yield from prompt
        yield {"role": "assistant", "content": compact(form.dump(value))}


def check_examples(examples: Sequence[tuple[Sequence[Message], Any]], contract: Contract[Any], context: Any) -> None:
    """A model copies its examples, so a wrong one would spoil every answer."""
    contract = contract.with_context(context)
    for number, (_, value) in enumerate(examples, 1):
        try:
            adopted, text = contract.adopt(value)
        except (OutputError, ValueError, TypeError) as flaw:
            # A call's context is about its own prompt, so a validator may rightly refuse an example under it.
            if context is not None and isinstance(flaw, OutputError) and flaw.kind == "semantic":
                continue
            raise UsageError(f"example {number} breaks the contract ({flaw}). Correct its value.") from None
        is_built = adopted == value and value != json.loads(text)
        if is_built and not _reads_back(value, text, contract):
            raise UsageError(
                f"example {number} has been through a validator that changes its input, so a model that copied it "
                "would be misread. Give it as plain data, as the model should write it."
            )


def _reads_back(value: Any, text: str, contract: Contract[Any]) -> bool:
    """Whether a model that wrote the JSON of a built value would get that value, and not 200 cents as 20,000."""
    data = json.loads(text)
    try:
        rebuilt = contract.validate(data, text)
    except (OutputError, TypeError):
        return False
    return bool(rebuilt == value or json.loads(compact(contract.dump(rebuilt))) == data)
