"""Which rows have an answer, and where. A private, temporary database holds that, so memory stays flat."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from nimkit.errors import UsageError
from nimkit.types.messages import Prompt
from nimkit_jobs.batch.hashes import Hashes
from nimkit_jobs.batch.output import Stored
from nimkit_jobs.batch.rows import Source

# `key` is an id as text, so that 1 and "1" are one id. An `offset` stands for a line of the output file.
# `lacks` says that the line has dropped paths without their values, and `dropped` has those of this run.
_TABLES = """
CREATE TABLE rows (number INTEGER PRIMARY KEY, key TEXT UNIQUE, id TEXT, line INTEGER, prompt TEXT, input TEXT);
CREATE TABLE faults (number INTEGER PRIMARY KEY, fault TEXT);
CREATE TABLE dropped (number INTEGER PRIMARY KEY, dropped TEXT);
CREATE TABLE hashes (number INTEGER PRIMARY KEY, hash TEXT);
CREATE TABLE stored (offset INTEGER PRIMARY KEY, key TEXT, hash TEXT, version INTEGER, repairs INTEGER, lacks INTEGER);
CREATE TABLE failures (hash TEXT PRIMARY KEY, offset INTEGER);
CREATE TABLE rebuilt (offset INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE usable (offset INTEGER PRIMARY KEY, key TEXT, hash TEXT);
CREATE TABLE placed (number INTEGER PRIMARY KEY, offset INTEGER UNIQUE);
"""

_OLD_HASHES = """
CREATE TABLE old_hashes (old TEXT PRIMARY KEY, new TEXT);
INSERT OR IGNORE INTO old_hashes SELECT old_hash(prompt), hash FROM rows JOIN hashes USING (number);
"""

# A row first takes the answer under its own id. One that has moved or been renamed takes any other
# answer with its hash. No answer serves two rows: a prompt may be repeated to get several samples.
# Rows that have failed before are asked last, so that one which brings the server down blocks no other.
_MATCH = """
INSERT OR IGNORE INTO placed
    SELECT number, offset FROM usable JOIN rows USING (key) JOIN hashes USING (number, hash) ORDER BY offset;
CREATE TABLE spare (hash TEXT, turn INTEGER, offset INTEGER, PRIMARY KEY (hash, turn));
INSERT INTO spare
    SELECT hash, row_number() OVER (PARTITION BY hash ORDER BY offset), offset
    FROM usable WHERE offset NOT IN (SELECT offset FROM placed);
INSERT INTO placed
    SELECT number, offset FROM (
        SELECT number, hash, row_number() OVER (PARTITION BY hash ORDER BY number) AS turn
        FROM hashes WHERE number NOT IN (SELECT number FROM placed)
    ) CROSS JOIN spare USING (hash, turn);
CREATE TABLE pending AS
    SELECT number FROM hashes LEFT JOIN failures USING (hash)
    WHERE number NOT IN (SELECT number FROM placed) ORDER BY failures.offset NULLS FIRST, number;
"""


class Pending(NamedTuple):
    number: int
    id: str | int
    hash: str
    prompt: Prompt
    fault: str | None


class Placed(NamedTuple):
    id: str | int
    hash: str
    offset: int
    rebuilt: str | None
    """The JSON of the value, if the line is of version 1."""
    input_json: str | None


class Plan:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    def load(self, source: Source) -> int:
        """Read the whole input, so that a bad line costs nothing and a later edit changes nothing."""
        count = 0
        for count, row in enumerate(source, 1):
            values = count, str(row.id), json.dumps(row.id), row.line, json.dumps(row.prompt), row.input_json
            if not self._db.execute("INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?, ?, ?)", values).rowcount:
                (first,) = self._db.execute("SELECT line FROM rows WHERE key = ?", [str(row.id)]).fetchone()
                raise UsageError(
                    f"{source.path}, {source.unit}s {first} and {row.line}, have the same id, {row.id!r}. "
                    "Give each row its own (a row without one gets its position), or name another --id-column."
                )
            if row.fault:
                self._db.execute("INSERT INTO faults VALUES (?, ?)", (count, row.fault))
        if not count:
            raise UsageError(f"{source.path} holds no prompts. Check the file.")
        return count

    def remember(self, lines: Iterable[Stored]) -> None:
        for line in lines:
            if line.has_value:
                values = line.offset, line.id, line.hash, line.version, line.repairs, line.lacks_dropped_values
                self._db.execute("INSERT INTO stored VALUES (?, ?, ?, ?, ?, ?)", values)
            else:
                self._db.execute("INSERT OR REPLACE INTO failures VALUES (?, ?)", (line.hash, line.offset))

    def match(
        self, hashes: Hashes, most_repairs: int, rebuild: Callable[[int], str | None], *, dropped_values: bool
    ) -> int:
        """Give each row its hash, and an earlier answer where there is one. Returns how many have one."""
        self._db.create_function("current_hash", 1, hashes.current)
        self._db.execute("INSERT INTO hashes SELECT number, current_hash(prompt) FROM rows")
        query = "INSERT INTO usable SELECT offset, key, hash FROM stored WHERE version > 1 AND repairs <= ?"
        self._db.execute(f"{query} AND NOT (lacks AND ?)", [most_repairs, dropped_values])
        if hashes.may_have_version_1 and self._db.execute("SELECT 1 FROM stored WHERE version = 1").fetchone():
            self._upgrade(hashes, rebuild)
        self._db.executescript(_MATCH)
        return int(self._db.execute("SELECT count(*) FROM placed").fetchone()[0])

    def _upgrade(self, hashes: Hashes, rebuild: Callable[[int], str | None]) -> None:
        """A line of version 1 that some row wants is validated and built now, and gets that row's current hash."""
        self._db.create_function("old_hash", 1, hashes.of_version_1)
        self._db.executescript(_OLD_HASHES)
        query = "SELECT offset, key, new FROM stored JOIN old_hashes ON hash = old WHERE version = 1"
        for offset, key, hash in self._db.execute(query):
            if (value := rebuild(offset)) is not None:
                self._db.execute("INSERT INTO rebuilt VALUES (?, ?)", (offset, value))
                self._db.execute("INSERT INTO usable VALUES (?, ?, ?)", (offset, key, hash))

    def pending(self) -> Iterator[Pending]:
        query = """
            SELECT number, id, hash, prompt, fault FROM pending CROSS JOIN rows USING (number)
            JOIN hashes USING (number) LEFT JOIN faults USING (number) ORDER BY pending.rowid
        """
        for number, id, hash, prompt, fault in self._db.execute(query):
            yield Pending(number, json.loads(id), hash, json.loads(prompt), fault)

    def place(self, number: int, offset: int) -> None:
        self._db.execute("INSERT INTO placed VALUES (?, ?)", (number, offset))

    def placed(self) -> Iterator[Placed]:
        """Where each row's line is, in input order."""
        query = """
            SELECT id, hash, offset, value, input FROM placed JOIN rows USING (number) JOIN hashes USING (number)
            LEFT JOIN rebuilt USING (offset) ORDER BY number
        """
        for id, *rest in self._db.execute(query):
            yield Placed(json.loads(id), *rest)

    def note_dropped(self, number: int, values: list[Any]) -> None:
        self._db.execute("INSERT INTO dropped VALUES (?, ?)", (number, json.dumps(values)))

    def texts(self) -> Iterator[tuple[str, list[Any] | None]]:
        """Each row's text and the dropped values that were noted, in input order."""
        query = "SELECT prompt, coalesce(dropped, 'null') FROM rows LEFT JOIN dropped USING (number) ORDER BY number"
        for prompt, dropped in self._db.execute(query):
            yield json.loads(prompt), json.loads(dropped)

    def unwanted(self) -> Iterator[int]:
        query = "SELECT offset FROM stored WHERE offset NOT IN (SELECT offset FROM placed) ORDER BY offset"
        return (offset for (offset,) in self._db.execute(query))
