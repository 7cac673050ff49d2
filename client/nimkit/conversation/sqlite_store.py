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
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import orjson

from nimkit.conversation.store import Turn, turn_json
from nimkit.errors import StoreError, UsageError
from nimkit.types.messages import Message
from nimkit.types.steps import Block, Deadline, Flow, Sleep

VERSION = 1
_LOCK_SECONDS = 30.0
_POLL_SECONDS = 0.01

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
_ALL = {"after": 0, "most": -1}


class SqliteStore:
    """The file is opened on first use. `first_turns` begin a conversation that it does not hold yet."""

    def __init__(self, path: str | os.PathLike[str], conversation: str, first_turns: Sequence[str]) -> None:
        self._path = os.fspath(path)
        self._conversation = conversation
        self._first_turns = first_turns
        self._database: sqlite3.Connection | None = None
        self._lock = Lock()

    def open(self) -> None:
        self._turns(self._execute(_LATEST, {"after": 0, "most": 1}, _LOCK_SECONDS))

    def all(self) -> list[Turn]:
        return self._turns(self._execute(_LATEST, _ALL, _LOCK_SECONDS))

    def latest(self, after: int, most: int, deadline: Deadline) -> Flow[list[Turn]]:
        return self._turns((yield from self._when_free(_LATEST, {"after": after, "most": most}, deadline)))

    def append(self, messages: Sequence[Message]) -> Flow[None]:
        # With time of its own, since this turn has been paid for.
        yield from self._when_free(_APPEND, {"messages": turn_json(messages)}, Deadline(_LOCK_SECONDS))

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()

    def _turns(self, rows: list[Any]) -> list[Turn]:
        if any(version > VERSION for _, version, _ in rows):
            raise StoreError(f"a later release of nimkit wrote to this conversation in {self._path}. Upgrade.")
        return [Turn(number, orjson.loads(messages)) for number, _, messages in reversed(rows)]

    def _when_free(self, statement: str, values: dict[str, Any], deadline: Deadline) -> Flow[list[Any]]:
        """Waits for another writer by short steps, so that the wait does not outlive a cancellation."""
        execute = partial(self._execute, statement, values, _POLL_SECONDS)
        while True:
            try:
                rows: list[Any] = yield Block(execute, Deadline(_LOCK_SECONDS), must_finish=True)
                return rows
            except StoreError as error:
                is_locked = getattr(error.__cause__, "sqlite_errorname", "") == "SQLITE_BUSY"
                if not is_locked or deadline.left() <= 0:
                    raise
            yield Sleep(_POLL_SECONDS)

    def _execute(self, statement: str, values: dict[str, Any], patience: float) -> list[Any]:
        try:
            with self._lock:
                if self._database is None:
                    self._database = self._connect(patience)
                self._database.execute(f"PRAGMA busy_timeout = {patience * 1000:.0f}")
                return self._query(self._database, statement, values)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"cannot keep the conversation in {self._path} ({error}). `store` must be an SQLite file, or a new "
                "one, in a writable folder, that no other program keeps locked."
            ) from error

    def _query(self, database: sqlite3.Connection, statement: str, values: dict[str, Any]) -> list[Any]:
        return database.execute(statement, {"id": self._conversation, "version": VERSION, **values}).fetchall()

    def _connect(self, patience: float) -> sqlite3.Connection:
        if self._path != ":memory:":
            with suppress(FileExistsError):
                Path(self._path).touch(mode=0o600, exist_ok=False)
        database = sqlite3.connect(self._path, timeout=patience, isolation_level=None, check_same_thread=False)
        try:
            database.execute(_CREATE)
            if self._first_turns:
                self._begin_conversation(database)
        except BaseException:
            database.close()
            raise
        weakref.finalize(self, database.close)
        return database

    def _begin_conversation(self, database: sqlite3.Connection) -> None:
        with database:
            database.execute("BEGIN IMMEDIATE")
            if self._query(database, _LATEST, {"after": 0, "most": 1}):
                raise UsageError(f"{self._path} holds this conversation already. Leave out `history`, or `id`.")
            for turn in self._first_turns:
                self._query(database, _APPEND, {"messages": turn})
