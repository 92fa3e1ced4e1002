"""The keys that the pipeline has been told of, each with a digest of what it was told.

A key is on disk before its record leaves, so whatever may exist downstream is listed. Its digest
counts only once the position has passed its batch: a start forgets all later digests.

Batches are appended to a journal, and merged into the sorted table many at a time. Writing each
straight to the table would rewrite a page for every key.
"""

import contextlib
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path

import msgspec

from headrace import Fatal
from headrace.folder import sync

_VERSION = 1
_UNKNOWN = 0
_MERGE_BYTES = 2**25
_BYTES_PER_KEY = 160
_PER_QUERY = 5000
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE about (origin TEXT, id TEXT, next_batch INTEGER, era TEXT);
    CREATE TABLE journal (batch INTEGER, changes BLOB);
    CREATE TABLE keys (key BLOB PRIMARY KEY, digest INTEGER, batch INTEGER) WITHOUT ROWID;
    CREATE INDEX deleted ON keys (batch) WHERE digest IS NULL;
    INSERT INTO about VALUES ('', '', 0, '');
    PRAGMA user_version = {_VERSION};
    COMMIT;
"""


class SeenKeys:
    """A digest is a number of 64 bits, or None for a key that does not exist."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "keys.db"
        self.acked = 0
        """Batches before this one are durable downstream."""
        self._recent: dict[bytes, tuple[int | None, int]] = {}
        self._recent_bytes = 0
        with self._translating_errors():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path)
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "cache_size = -32000"):
                self._db.execute(f"PRAGMA {pragma}")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if not version:
                self._db.executescript(_SCHEMA)
                sync(folder)
            elif version != _VERSION:
                raise Fatal(f"{self._path} is from a later version of Headrace")
            (self.era,) = self._db.execute("SELECT era FROM about").fetchone()
            for batch, changes in self._db.execute("SELECT * FROM journal ORDER BY rowid"):
                self._remember(batch, *msgspec.msgpack.decode(changes))

    def close(self) -> None:
        self._db.close()

    def renew(self, origin: str) -> str:
        """For a fresh start. Returns a new id. The same origin's keys stay, for their deletes."""
        self._merge()
        list_id = secrets.token_hex(6)
        with self._writing():
            self._db.execute("DELETE FROM keys WHERE ? != (SELECT origin FROM about)", [origin])
            self._db.execute("UPDATE keys SET digest = ?", [_UNKNOWN])
            self._db.execute("UPDATE about SET origin = ?, id = ?", [origin, list_id])
        return list_id

    def resume(self, list_id: str, batch: int) -> bool:
        """Forgets the digests from this batch on, and takes its number out of use.

        Returns False if this is another list than the position's, or an older copy of it.
        """
        with self._translating_errors():
            own_id, next_batch = self._db.execute("SELECT id, next_batch FROM about").fetchone()
        if own_id != list_id or next_batch < batch:
            return False
        self.acked = batch
        self._merge()
        with self._writing():
            self._db.execute("UPDATE keys SET digest = ? WHERE batch >= ?", [_UNKNOWN, batch])
            self._db.execute("UPDATE about SET next_batch = ?", [batch + 1])
        return True

    def enter(self, era: str, *, is_emptied: bool) -> None:
        """Notes the server's era, and forgets all keys if they did not last into it."""
        self._merge()
        with self._writing():
            if is_emptied:
                self._db.execute("DELETE FROM keys")
            self._db.execute("UPDATE about SET era = ?", [era])
        self.era = era

    def digests(self, keys: Sequence[bytes]) -> list[int | None]:
        found: dict[bytes, int | None] = {}
        with self._translating_errors():
            for start in range(0, len(keys), _PER_QUERY):
                some = keys[start : start + _PER_QUERY]
                query = f"SELECT key, digest FROM keys WHERE key IN ({'?,' * (len(some) - 1)}?)"
                found.update(self._db.execute(query, some))
        found.update((key, self._recent[key][0]) for key in self._recent.keys() & keys)
        return list(map(found.get, keys))

    def record(self, batch: int, keys: Sequence[bytes], digests: Sequence[int | None]) -> None:
        if self._recent_bytes > _MERGE_BYTES:
            self._merge()
        with self._writing():
            changes = msgspec.msgpack.encode((keys, digests))
            self._db.execute("INSERT INTO journal VALUES (?, ?)", [batch, changes])
            self._db.execute("UPDATE about SET next_batch = ?", [batch + 1])
        self._remember(batch, keys, digests)

    def pages(self, size: int) -> Iterator[list[bytes]]:
        """The keys that may exist downstream."""
        self._merge()
        query = "SELECT key FROM keys WHERE key >= ? AND digest IS NOT NULL ORDER BY key LIMIT ?"
        start = b""
        while True:
            with self._translating_errors():
                keys = [key for (key,) in self._db.execute(query, [start, size])]
            if not keys:
                return
            start = keys[-1] + b"\0"
            yield keys

    def _remember(self, batch: int, keys: Sequence[bytes], digests: Sequence[int | None]) -> None:
        self._recent.update(zip(keys, zip(digests, repeat(batch)), strict=True))
        self._recent_bytes += sum(map(len, keys)) + _BYTES_PER_KEY * len(keys)

    def _merge(self) -> None:
        rows = ((key, *self._recent[key]) for key in sorted(self._recent))
        with self._writing():
            self._db.executemany("INSERT OR REPLACE INTO keys VALUES (?, ?, ?)", rows)
            self._db.execute("DELETE FROM keys WHERE digest IS NULL AND batch < ?", [self.acked])
            self._db.execute("DELETE FROM journal")
        self._recent, self._recent_bytes = {}, 0

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self._translating_errors(), self._db:
            yield

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            raise Fatal(f'{self._path} cannot be used ({error}); see "stateDir"') from None
