"""What a host remembers between runs: one SQLite file, and a private folder for each connector."""

import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headrace.folder import sync
from headrace_host.errors import PipelineError
from headrace_host.locks import creation_lock
from headrace_host.schemas import StoredSchemas

FORMAT_VERSION = 2

# Each version only adds tables, so this also upgrades an earlier file.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS connectors (
    pipeline TEXT NOT NULL,
    connector TEXT NOT NULL,
    plugin TEXT NOT NULL,
    role TEXT NOT NULL,
    public_settings TEXT NOT NULL,
    settings_salt BLOB NOT NULL,
    settings_hash BLOB NOT NULL,
    position BLOB,
    PRIMARY KEY (pipeline, connector)
);
CREATE TABLE IF NOT EXISTS schemas (
    id INTEGER PRIMARY KEY,
    pipeline TEXT NOT NULL,
    subject TEXT NOT NULL,
    version INTEGER NOT NULL,
    text BLOB NOT NULL,
    UNIQUE (pipeline, subject, version),
    UNIQUE (pipeline, subject, text)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_STORED = "plugin, role, public_settings, settings_salt, settings_hash, position"


@dataclass(frozen=True)
class StoredConnector:
    plugin: str
    role: str
    public_settings: dict[str, str]
    settings_salt: bytes
    settings_hash: bytes
    position: bytes | None

    def had_settings(self, settings: Mapping[str, str]) -> bool:
        return _hash(settings, self.settings_salt) == self.settings_hash


class PipelineState:
    """One pipeline's part of the state. For use from one thread; every write is on disk at once."""

    def __init__(self, folder: Path, pipeline: str) -> None:
        self._folder = folder
        self._file = folder / "state.db"
        self._pipeline = pipeline
        self.schemas = StoredSchemas(self._file, pipeline)
        with self._explaining(), creation_lock(folder):
            self._db = sqlite3.connect(self._file, timeout=30)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise PipelineError(f"{self._file} is from a newer Headrace; upgrade", fatal=True)
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = FULL")
            if version < FORMAT_VERSION:
                self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def connector_folder(self, connector: str) -> Path:
        return self._folder.absolute() / "connectors" / f"{self._pipeline}.d" / f"{connector}.d"

    def load(self, connector: str) -> StoredConnector | None:
        with self._explaining():
            row = self._db.execute(
                f"SELECT {_STORED} FROM connectors WHERE pipeline = ? AND connector = ?",
                (self._pipeline, connector),
            ).fetchone()
        return _stored(row) if row else None

    def with_positions(self) -> set[str]:
        with self._explaining():
            rows = self._db.execute(
                "SELECT connector FROM connectors WHERE pipeline = ? AND position IS NOT NULL",
                (self._pipeline,),
            )
            return {connector for (connector,) in rows}

    def save_settings(
        self,
        connector: str,
        plugin: str,
        role: str,
        settings: Mapping[str, str],
        public: Mapping[str, str],
    ) -> None:
        """Keeps the `public` settings, and only a hash of the whole."""
        salt = os.urandom(16)
        values = (plugin, role, json.dumps(public), salt, _hash(settings, salt))
        with self._explaining(), self._db:
            self._db.execute(
                "INSERT INTO connectors VALUES (?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT (pipeline,"
                " connector) DO UPDATE SET (plugin, role, public_settings, settings_salt,"
                " settings_hash) = (?, ?, ?, ?, ?)",
                (self._pipeline, connector, *values, *values),
            )

    def save_positions(self, positions: Mapping[str, bytes]) -> None:
        with self._explaining(), self._db:
            self._db.executemany(
                "UPDATE connectors SET position = ? WHERE pipeline = ? AND connector = ?",
                [(position, self._pipeline, source) for source, position in positions.items()],
            )

    def forget(self, connector: str) -> None:
        """The folder goes first: left behind, it could stand in for the position."""
        try:
            shutil.rmtree(self.connector_folder(connector))
            sync(self.connector_folder(connector).parent)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise PipelineError(f"{error.filename}: {error.strerror}", fatal=True) from None
        with self._explaining(), self._db:
            self._db.execute(
                "DELETE FROM connectors WHERE pipeline = ? AND connector = ?",
                (self._pipeline, connector),
            )

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            passing = error.sqlite_errorname.startswith(
                ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")
            )
            raise PipelineError(f"{self._file}: {error}", fatal=not passing) from None


def stored_connectors(folder: Path) -> dict[str, dict[str, StoredConnector]]:
    """By pipeline and id. It changes nothing, so it suits a folder that a host is using."""
    if not (file := folder.absolute() / "state.db").exists():
        raise PipelineError(f"{folder} holds no state; see --state", fatal=True)
    found: dict[str, dict[str, StoredConnector]] = {}
    try:
        uri = f"{file.as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, timeout=30, uri=True)) as db:
            for row in db.execute(
                f"SELECT pipeline, connector, {_STORED} FROM connectors ORDER BY 1, 2"
            ):
                found.setdefault(row[0], {})[row[1]] = _stored(row[2:])
    except sqlite3.Error as error:
        raise PipelineError(f"{file}: {error}", fatal=True) from None
    return found


def _stored(row: tuple[Any, ...]) -> StoredConnector:
    return StoredConnector(row[0], row[1], json.loads(row[2]), *row[3:])


def _hash(settings: Mapping[str, str], salt: bytes) -> bytes:
    # A slow hash, because the rest of the settings is stored beside it and passwords are short.
    text = json.dumps(settings, sort_keys=True).encode()
    return hashlib.pbkdf2_hmac("sha256", text, salt, 20_000)
