"""Which turns the model is shown. Trimming never touches what is stored."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from threading import Lock

from nimkit.conversation.store import Store, Turn
from nimkit.types.messages import Message
from nimkit.types.steps import Deadline, Flow


class Memory:
    def __init__(self, store: Store, max_turns: int) -> None:
        self.store = store
        self._max_turns = max_turns
        self._shown: deque[Turn] = deque(maxlen=max_turns)
        self._read_up_to = 0
        self._lock = Lock()

    def recall(self, deadline: Deadline) -> Flow[list[Turn]]:
        """The latest turns, another writer's included."""
        turns = yield from self.store.latest(self._read_up_to, self._max_turns, deadline)
        with self._lock:
            for turn in turns:
                if turn.number > self._read_up_to:
                    self._shown.append(turn)
                    self._read_up_to = turn.number
            return list(self._shown)

    def forget_up_to(self, number: int) -> None:
        with self._lock:
            while self._shown and self._shown[0].number <= number:
                self._shown.popleft()


class TurnHistory:
    """The memory as one turn sees it, since several may be under way."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._recalled: list[Turn] = []

    def recall(self, deadline: Deadline) -> Flow[Sequence[Sequence[Message]]]:
        self._recalled = yield from self._memory.recall(deadline)
        return [turn.messages for turn in self._recalled]

    def keep(self, turn: Sequence[Message], dropped: int) -> Flow[None]:
        yield from self._memory.store.append(turn)
        if dropped:
            self._memory.forget_up_to(self._recalled[dropped - 1].number)
