"""The turns of one conversation, in SQLite.

A turn is one row, written by one statement when it has finished. So a crash leaves no half turn, and two
writers can neither interleave nor overwrite each other.
"""

from __future__ import annotations

import os
import sqlite3
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import orjson

from nimkit.errors import StoreError
from nimkit.protocol.request import Message
from nimkit.types.steps import Deadline, Flow, Sleep

VERSION = 1
_LOCK_SECONDS = 30.0
_GLANCE_SECONDS = 0.01

_CREATE = """
CREATE TABLE IF NOT EXISTS nimkit_turns (
    conversation TEXT NOT NULL,
    number INTEGER NOT NULL,
    version INTEGER NOT NULL,
    finished TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    messages TEXT NOT NULL,
    PRIMARY KEY (conversation, number)
)"""
_APPEND = """
INSERT INTO nimkit_turns (conversation, number, version, messages)
SELECT :id, coalesce(max(number), 0) + 1, :version, :messages FROM nimkit_turns WHERE conversation = :id"""
_LATEST = """
SELECT number, version, messages FROM nimkit_turns
WHERE conversation = :id AND number > :after ORDER BY number DESC LIMIT :most"""


@dataclass(frozen=True, slots=True)
class Turn:
    number: int
    messages: list[Message]


class Store:
    """With no path, the conversation lasts as long as this object."""

    def __init__(self, path: str | os.PathLike[str] | None, conversation: str) -> None:
        self._path = os.fspath(path or ":memory:")
        self._conversation = conversation
        self._lock = Lock()
        try:
            if self._path != ":memory:":
                with suppress(FileExistsError):
                    Path(self._path).touch(mode=0o600, exist_ok=False)
            self._database = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error
        self.close = weakref.finalize(self, self._database.close)
        self._execute(_CREATE)
        self._turns(self._execute(_LATEST, after=0, most=1))

    def all(self) -> list[Turn]:
        return self._turns(self._execute(_LATEST, after=0, most=-1))

    def latest(self, after: int, most: int, deadline: Deadline) -> Flow[list[Turn]]:
        """The last turns past a number, oldest first."""
        return self._turns((yield from self._when_free(deadline, _LATEST, after=after, most=most)))

    def append(self, messages: Sequence[Message]) -> Flow[None]:
        # With time of its own, since this turn has been paid for.
        text = orjson.dumps(messages).decode()
        yield from self._when_free(Deadline(_LOCK_SECONDS), _APPEND, version=VERSION, messages=text)

    def _turns(self, rows: list[Any]) -> list[Turn]:
        if any(version > VERSION for _, version, _ in rows):
            raise StoreError(f"a later release of nimkit wrote to this conversation in {self._path}. Upgrade.")
        return [Turn(number, orjson.loads(messages)) for number, _, messages in reversed(rows)]

    def _when_free(self, deadline: Deadline, statement: str, **values: Any) -> Flow[list[Any]]:
        """Waits for another writer by steps, which neither hold up an event loop nor outlive a cancellation."""
        while True:
            try:
                return self._execute(statement, _GLANCE_SECONDS, **values)
            except StoreError as error:
                if getattr(error.__cause__, "sqlite_errorname", "") != "SQLITE_BUSY" or deadline.left() <= 0:
                    raise
            yield Sleep(_GLANCE_SECONDS)

    def _execute(self, statement: str, patience: float = _LOCK_SECONDS, **values: Any) -> list[Any]:
        try:
            with self._lock:
                self._database.execute(f"PRAGMA busy_timeout = {patience * 1000:.0f}")
                return self._database.execute(statement, {"id": self._conversation, **values}).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(
            f"cannot keep the conversation in {self._path} ({error}). "
            "`store` must be an SQLite file, or a new one, in a writable folder, that no other program keeps locked."
        )
