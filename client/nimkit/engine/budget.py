"""How many tokens a reply may take."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nimkit.errors import ContextOverflow
from nimkit.protocol.completion import Usage, text_of
from nimkit.protocol.request import Message
from nimkit.server.server import Server

DEFAULT_TOKENS = 4096
_GROWTHS, _SHRINKS = 2, 3
_LEAST_GUESS = 256
_LEAST_USEFUL = 8
_CHARACTERS_PER_TOKEN = 3  # on the safe side for English and JSON; the server corrects a wrong guess

_BLAMES_THE_BUDGET = re.compile(r"requested|too large|greater than", re.I)


class Budget:
    """The caller's own limit is a hard cap. Ours fits the room that is left, and grows when it was too small."""

    def __init__(self, server: Server, cap: int | None) -> None:
        self._server = server
        self._cap = cap
        self._wanted = DEFAULT_TOKENS
        self._room: int | None = None
        self._sent = self._growths = self._shrinks = 0
        self.can_trim = False
        """A conversation would rather drop old turns than squeeze the answer."""

    def new_prompt(self) -> None:
        self._room, self._shrinks = None, 0

    def tokens(self, messages: Sequence[Message]) -> int:
        if self._cap:
            return self._cap
        room = self._room
        if room is None and (context := self._server.context):
            characters = sum(len(text_of(message.get("content"))) + 24 for message in messages)
            room = max(context - characters // _CHARACTERS_PER_TOKEN, min(_LEAST_GUESS, context // 2), self._least())
        self._sent = min(self._wanted, room or self._wanted)
        return self._sent

    def grow(self, usage: Usage) -> bool:
        """Make room after a reply that was cut; False if there is none to make."""
        if self._cap or self._growths == _GROWTHS:
            return False
        if self._server.context and usage.prompt_tokens:
            self._room = self._server.context - usage.prompt_tokens
        elif self._sent < self._wanted:
            return False
        if self._room is not None and self._room < 1.25 * self._sent:
            return False
        self._growths += 1
        self._wanted *= 2
        return True

    def shrink(self, overflow: ContextOverflow) -> bool:
        """Ask for less after an overflow; False if the prompt itself is too long."""
        limit, prompt = overflow.limit, overflow.prompt_tokens
        self._server.context = limit or self._server.context
        if self._cap or self._shrinks == _SHRINKS:
            return False
        self._shrinks += 1
        if limit and prompt and (prompt >= limit or "at least" not in overflow.body):
            self._room = limit - prompt
        elif _BLAMES_THE_BUDGET.search(overflow.body) or (limit and prompt):
            self._room = min(self._sent, limit or self._sent) // 2
        else:
            return False
        return self._least() <= self._room < self._sent

    def crowded(self, usage: Usage) -> bool:
        """Whether a reply was cut by the end of a context that trimming would clear."""
        return (
            self.can_trim and not self._cap and (self._sent < self._wanted or 0 < usage.completion_tokens < self._sent)
        )

    def _least(self) -> int:
        return min(DEFAULT_TOKENS, self._server.context or DEFAULT_TOKENS) // 4 if self.can_trim else _LEAST_USEFUL
