"""Knows the records that Keycloak could refuse only because they come a second time.

By then an address may have passed to another user, and a password is in the user's history.
"""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from headrace import Fatal
from headrace.values import to_json
from headrace_keycloak.wishes import Wish

# The destination never learns which positions are stored, so it goes by number.
_MOST = 1_000_000
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS attempts (mark BLOB UNIQUE, password_date INT, is_written INT);
"""


class Attempt(NamedTuple):
    password_date: int | None
    """Of the password that the user had before the record was first tried."""
    is_written: bool


def mark_of(wish: Wish) -> bytes:
    """It tells nothing of the password."""
    content = to_json([wish.username, wish.old_username, wish.attributes])
    return blake2b(content + wish.position, digest_size=12).digest()


class Replays:
    """To forget a record can only have its replay rejected, so nothing is synced."""

    def __init__(self, folder: Path, realm: str) -> None:
        self._folder = folder
        self._path = folder / f"replays-{blake2b(realm.encode(), digest_size=6).hexdigest()}.db"
        self._db: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._db:
            self._db.close()

    def find(self, mark: bytes) -> Attempt | None:
        with self._transaction() as db:
            select = "SELECT password_date, is_written FROM attempts WHERE mark = ?"
            row = db.execute(select, [mark]).fetchone()
        return Attempt(*row) if row else None

    def expect(self, password_dates: Mapping[bytes, int]) -> None:
        """Comes before the passwords are sent, since a crash can hide the answers."""
        if password_dates:
            with self._transaction() as db:
                insert = "INSERT OR IGNORE INTO attempts VALUES (?, ?, 0)"
                db.executemany(insert, password_dates.items())

    def settle(self, written: Iterable[bytes], rejected: Iterable[bytes]) -> None:
        with self._transaction() as db:
            db.executemany(
                "INSERT INTO attempts VALUES (?, NULL, 1) ON CONFLICT DO UPDATE SET is_written = 1",
                zip(written),
            )
            db.executemany("DELETE FROM attempts WHERE mark = ?", zip(rejected))
            db.execute(
                "DELETE FROM attempts WHERE rowid <= (SELECT max(rowid) FROM attempts) - ?", [_MOST]
            )

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._db:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._db = sqlite3.connect(self._path)
                self._db.executescript(_SCHEMA)
            with self._db:
                yield self._db
        except (OSError, sqlite3.Error) as error:
            raise Fatal(f'{self._path} cannot be used ({error}); see "stateDir"') from None
