"""Moves committed pages from the write-ahead log into the database, between two batches."""

import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Checkpointer:
    """SQLite would do this inside a commit. Here it overlaps with decoding the next batch."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._running: Future[list[Any]] | None = None

    def start(self, db: sqlite3.Connection) -> None:
        """Leave the connection alone until `wait` returns."""
        self._running = self._thread.submit(lambda: db.execute("PRAGMA wal_checkpoint").fetchall())

    def wait(self) -> None:
        if self._running:
            self._running.result()

    def close(self) -> None:
        self._thread.shutdown()
