"""Where the turns of one conversation are kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import orjson

from nimkit.errors import PromptError
from nimkit.types.messages import Message
from nimkit.types.steps import Deadline, Flow


@dataclass(frozen=True, slots=True)
class Turn:
    number: int
    messages: list[Message]


class Store(Protocol):
    def open(self) -> None:
        """Find out now whether the store can be used. It blocks, as `all` and `close` do."""

    def all(self) -> list[Turn]: ...

    def latest(self, after: int, most: int, deadline: Deadline) -> Flow[list[Turn]]:
        """The last turns past a number, oldest first."""

    def append(self, messages: Sequence[Message]) -> Flow[None]: ...

    def close(self) -> None: ...


class ListStore:
    """For a conversation that lasts as long as its session. Turns are kept as JSON, out of the caller's reach."""

    def __init__(self, first_turns: Sequence[str]) -> None:
        self._turns = list(first_turns)

    def open(self) -> None:
        pass

    def all(self) -> list[Turn]:
        return self._from(0)

    def latest(self, after: int, most: int, deadline: Deadline) -> Flow[list[Turn]]:
        yield from ()
        return self._from(max(after, len(self._turns) - most))

    def append(self, messages: Sequence[Message]) -> Flow[None]:
        yield from ()
        self._turns.append(turn_json(messages))

    def close(self) -> None:
        pass

    def _from(self, start: int) -> list[Turn]:
        return [Turn(number, orjson.loads(text)) for number, text in enumerate(self._turns[start:], start + 1)]


def turn_json(messages: Sequence[Message]) -> str:
    try:
        return orjson.dumps(messages, option=orjson.OPT_NON_STR_KEYS).decode()
    except TypeError as error:
        raise PromptError(f"the messages of a conversation must be plain JSON data: {error}") from error


def split_into_turns(messages: Sequence[Message]) -> list[str]:
    """A turn begins where the user speaks after an answer, so trimming never parts a tool call from its result."""
    turns: list[list[Message]] = [[]]
    is_answered = False
    for message in messages:
        if message["role"] == "user" and is_answered:
            turns.append([])
        turns[-1].append(message)
        is_answered = message["role"] in ("assistant", "tool")
    return [turn_json(turn) for turn in turns if turn]
