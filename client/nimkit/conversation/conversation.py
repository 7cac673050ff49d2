"""One conversation, which makes each of its turns a call."""

from __future__ import annotations

import secrets
from itertools import takewhile
from typing import Any, Generic, TypeVar

from nimkit.conversation.memory import Memory, TurnHistory
from nimkit.conversation.sqlite_store import SqliteStore
from nimkit.conversation.store import ListStore, Store, split_into_turns
from nimkit.conversation.tools import Toolbox
from nimkit.engine import Call, Settings
from nimkit.errors import PromptError, UsageError
from nimkit.schema import Contract, contract_for
from nimkit.types.messages import Message, Prompt, as_messages, is_instruction, text_in
from nimkit.types.options import Options, SessionOptions, whole_number

T = TypeVar("T")


class Conversation(Generic[T]):
    def __init__(self, spec: Any, defaults: Settings, options: SessionOptions) -> None:
        rest: dict[str, Any] = dict(options)
        path, id = rest.pop("store", None), rest.pop("id", None)
        if "" in (path, id):  # an unset variable, most likely; the turns would be lost, or mixed with others'
            raise UsageError("store and id cannot be empty. Give a value, or leave the option out.")
        self.id = secrets.token_hex(16) if id is None else str(id)
        self._spec = spec
        self.contract: Contract[T] = contract_for(spec)
        self._tools = Toolbox(rest.pop("tools", ())).offer(whole_number("max_steps", rest.pop("max_steps", 8), least=1))
        max_turns = whole_number("max_turns", rest.pop("max_turns", 50), least=0)
        history = _checked_history(rest.pop("history", None))
        self._settings = defaults.merged(rest)

        # The system text is no turn, and must outlast the trimming of old ones.
        if instructions := list(takewhile(is_instruction, history)):
            texts = filter(None, [self._settings.system, text_in(instructions)])
            self._settings = self._settings.merged({"system": "\n\n".join(dict.fromkeys(texts))})
        first_turns = split_into_turns(history[len(instructions) :])
        self.store: Store = ListStore(first_turns) if path is None else SqliteStore(path, self.id, first_turns)
        self._memory = Memory(self.store, max_turns)

    def messages(self) -> list[Message]:
        return [message for turn in self.store.all() for message in turn.messages]

    def turn(self, prompt: Prompt, options: Options, *, stream: bool) -> Call[T]:
        return Call(
            self.contract,
            as_messages(prompt),
            self._settings.merged(options),
            self._spec,
            stream=stream,
            tools=self._tools,
            history=TurnHistory(self._memory),
        )


def _checked_history(history: Any) -> list[Message]:
    if not history:
        return []
    try:
        return as_messages(history if isinstance(history, list | tuple) else [history])
    except PromptError:
        raise PromptError("history must be a list of messages, as session.history gives it.") from None
