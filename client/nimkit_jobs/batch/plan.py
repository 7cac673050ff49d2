"""Which rows have an answer, and where. A private, temporary database holds that, so memory stays flat."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from hashlib import sha256

from nimkit.errors import UsageError
from nimkit.types.messages import Prompt
from nimkit_jobs.batch.rows import Source

_TABLES = """
CREATE TABLE rows (number INTEGER PRIMARY KEY, key TEXT UNIQUE, id TEXT, line INTEGER, prompt TEXT);
CREATE TABLE hashes (number INTEGER PRIMARY KEY, hash TEXT);
CREATE TABLE stored (offset INTEGER PRIMARY KEY, key TEXT, hash TEXT);
CREATE TABLE placed (number INTEGER PRIMARY KEY, offset INTEGER UNIQUE);
"""

# A row first takes the answer under its own id. One that has moved or been renamed takes any other
# answer with its hash. No answer serves two rows: a prompt may be repeated to get several samples.
_MATCH = """
INSERT OR IGNORE INTO placed
    SELECT number, offset FROM stored JOIN rows USING (key) JOIN hashes USING (number, hash) ORDER BY offset;
CREATE TABLE spare (hash TEXT, turn INTEGER, offset INTEGER, PRIMARY KEY (hash, turn));
INSERT INTO spare
    SELECT hash, row_number() OVER (PARTITION BY hash ORDER BY offset), offset
    FROM stored WHERE offset NOT IN (SELECT offset FROM placed);
INSERT INTO placed
    SELECT number, offset FROM (
        SELECT number, hash, row_number() OVER (PARTITION BY hash ORDER BY number) AS turn
        FROM hashes WHERE number NOT IN (SELECT number FROM placed)
    ) CROSS JOIN spare USING (hash, turn);
CREATE TABLE pending AS SELECT number FROM hashes WHERE number NOT IN (SELECT number FROM placed) ORDER BY number;
"""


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
            values = count, str(row.id), json.dumps(row.id), row.line, json.dumps(row.prompt)
            if not self._db.execute("INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?, ?)", values).rowcount:
                (first,) = self._db.execute("SELECT line FROM rows WHERE key = ?", [str(row.id)]).fetchone()
                raise UsageError(
                    f"{source.path}, lines {first} and {row.line}, have the same id, {row.id!r}. "
                    "Give each row its own (a row without one gets its position), or name another --id-column."
                )
        if not count:
            raise UsageError(f"{source.path} holds no prompts. Check the file.")
        return count

    def remember(self, successes: Iterable[tuple[int, str, str]]) -> None:
        self._db.executemany("INSERT INTO stored VALUES (?, ?, ?)", successes)

    def match(self, fingerprint: str, model: str) -> int:
        """Give each row its hash, and an earlier answer where there is one. Returns how many have one."""

        def hashed(prompt: str) -> str:
            return sha256(f"{fingerprint}\n{json.dumps(model)}\n{prompt}".encode()).hexdigest()[:32]

        self._db.create_function("hashed", 1, hashed)
        self._db.execute("INSERT INTO hashes SELECT number, hashed(prompt) FROM rows")
        self._db.executescript(_MATCH)
        return int(self._db.execute("SELECT count(*) FROM placed").fetchone()[0])

    def pending(self) -> Iterator[tuple[int, str | int, str, Prompt]]:
        query = "SELECT number, id, hash, prompt FROM pending CROSS JOIN rows USING (number) JOIN hashes USING (number)"
        for number, id, hash, prompt in self._db.execute(query):
            yield number, json.loads(id), hash, json.loads(prompt)

    def place(self, number: int, offset: int) -> None:
        self._db.execute("INSERT INTO placed VALUES (?, ?)", (number, offset))

    def placed(self) -> Iterator[tuple[str | int, int]]:
        """Each row's id and the offset of its line, in input order."""
        for id, offset in self._db.execute("SELECT id, offset FROM placed JOIN rows USING (number) ORDER BY number"):
            yield json.loads(id), offset

    def unwanted(self) -> Iterator[int]:
        query = "SELECT offset FROM stored WHERE offset NOT IN (SELECT offset FROM placed) ORDER BY offset"
        return (offset for (offset,) in self._db.execute(query))
