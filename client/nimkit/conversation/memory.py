"""Which turns the model is shown. Trimming never touches what is stored."""

from __future__ import annotations

from collections import deque
from threading import Lock

from nimkit.conversation.store import Store, Turn
from nimkit.types.steps import Deadline, Flow


class Memory:
    def __init__(self, store: Store, max_turns: int) -> None:
        self._store = store
        self._max_turns = max_turns
        self._shown: deque[Turn] = deque(maxlen=max_turns)
        self._read_up_to = 0
        self._lock = Lock()

    def recall(self, deadline: Deadline) -> Flow[list[Turn]]:
        """The latest turns, another writer's included."""
        turns = yield from self._store.latest(self._read_up_to, self._max_turns, deadline)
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
