"""The numbered history of the watched files, in the private folder. Positions point into it."""

import contextlib
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from headrace import Fatal, Retry
from headrace.folder import sync
from headrace.values import from_json, to_json
from headrace_file.stores import Version
from headrace_file.watching.survey import NO_VERSION, Change

_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE epoch (name TEXT NOT NULL);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL, before BLOB NOT NULL, after BLOB NOT NULL,
    mark BLOB, is_barren INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX by_path ON entries (path, number);
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_NEXT = """
SELECT number, path, before, after, (
    SELECT mark FROM entries WHERE path = own.path AND number < own.number ORDER BY number DESC
) FROM entries AS own WHERE number >= ? AND NOT is_barren ORDER BY number LIMIT 1
"""
_DROP_SUPERSEDED = """
DELETE FROM entries WHERE number IN (
    SELECT old.number FROM entries AS new JOIN entries AS old USING (path)
    WHERE new.number >= ? AND new.number < ?
    AND (old.number < new.number OR old.number = new.number AND new.after = ?)
)
"""


class Entry(NamedTuple):
    number: int
    change: Change
    mark: bytes | None
    """How far the file had been read before this change."""


class Ledger:
    """An entry is on disk before its first record leaves, so a restart finds the same history."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "files.db"
        self._compacted = 0
        with self._translating_errors():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path)
            self._db.execute("PRAGMA journal_mode = WAL")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if not version:
                self._db.executescript(_SCHEMA)
                sync(folder)
            elif version != _VERSION:
                raise Fatal(f"{self._path} was written by a newer version of the file source")
            (self.epoch,) = self._db.execute("SELECT max(name) FROM epoch").fetchone()
            """Tells this history from any other."""

    def close(self) -> None:
        self._db.close()

    def reset(self) -> None:
        self.epoch = secrets.token_hex(4)
        with self._writing():
            self._db.execute("DELETE FROM entries")
            self._db.execute("DELETE FROM epoch")
            self._db.execute("INSERT INTO epoch VALUES (?)", [self.epoch])

    def last_number(self) -> int:
        with self._translating_errors():
            query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence"
            return int(self._db.execute(query).fetchone()[0])

    def known(self) -> dict[str, Version]:
        with self._translating_errors():
            latest = dict(self._db.execute("SELECT path, after FROM entries ORDER BY number"))
        versions = ((os.fsdecode(path), _version(after)) for path, after in latest.items())
        return {path: version for path, version in versions if version}

    def add(self, changes: Iterable[Change]) -> None:
        rows = ((os.fsencode(path), to_json(old), to_json(new)) for path, old, new in changes)
        with self._writing():
            self._db.executemany("INSERT INTO entries (path, before, after) VALUES (?, ?, ?)", rows)

    def entry_from(self, number: int) -> Entry | None:
        with self._translating_errors():
            if not (row := self._db.execute(_NEXT, [number]).fetchone()):
                return None
        number, path, before, after, mark = row
        return Entry(number, Change(os.fsdecode(path), _version(before), _version(after)), mark)

    def set_mark(self, number: int, mark: bytes | None, *, durably: bool) -> None:
        with self._writing(durably):
            self._db.execute("UPDATE entries SET mark = ? WHERE number = ?", [mark, number])

    def set_barren(self, number: int) -> None:
        """It has no record, so a replay passes over it, and does not miss the file."""
        with self._writing(durably=False):
            self._db.execute("UPDATE entries SET is_barren = 1 WHERE number = ?", [number])

    def give_up(self, number: int, mark: bytes) -> None:
        """That version of the file is not to be had. The next is read from the mark."""
        update = "UPDATE entries SET after = ?, mark = ?, is_barren = 1 WHERE number = ?"
        with self._writing():
            self._db.execute(update, [to_json(NO_VERSION), mark, number])

    def compact(self, before: int) -> None:
        """Of the entries before this number, keeps only the last of each file that exists."""
        if before > self._compacted:
            with self._writing(durably=False):
                self._db.execute(_DROP_SUPERSEDED, [self._compacted, before, to_json(None)])
            self._compacted = before

    @contextlib.contextmanager
    def _writing(self, durably: bool = True) -> Iterator[None]:
        with self._translating_errors():
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durably else 'NORMAL'}")
            with self._db:
                yield

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            passing = "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY"
            is_passing = getattr(error, "sqlite_errorname", "").startswith(passing)
            raise (Retry if is_passing else Fatal)(
                f'{self._path}: {error}; see "stateDir"'
            ) from None


def _version(stored: bytes) -> Version | None:
    parts: Any = from_json(stored)
    return tuple(parts) if parts else None
