"""The schemas of one pipeline, kept beside its positions."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from headrace import Retry
from headrace.wire.pb.schema.v1.schema_pb2 import Schema

_CREATE = """
INSERT INTO schemas (pipeline, subject, version, text)
SELECT :pipeline, :subject, coalesce(max(version), 0) + 1, :text FROM schemas
WHERE pipeline = :pipeline AND subject = :subject
ON CONFLICT DO NOTHING
"""
_FIND = "SELECT id, version, text FROM schemas WHERE pipeline = :pipeline AND subject = :subject"


class StoredSchemas:
    """Safe from any thread. A schema is on disk before a record can name it."""

    def __init__(self, file: Path, pipeline: str) -> None:
        self._file, self._pipeline = file, pipeline

    def create(self, subject: str, text: bytes) -> Schema:
        with self._connection() as db:
            db.execute(_CREATE, {"pipeline": self._pipeline, "subject": subject, "text": text})
        schema = self._find(subject, "text", text)
        assert schema
        return schema

    def get(self, subject: str, version: int) -> Schema | None:
        return self._find(subject, "version", version)

    def _find(self, subject: str, column: str, value: object) -> Schema | None:
        values = {"pipeline": self._pipeline, "subject": subject, "value": value}
        with self._connection() as db:
            row = db.execute(f"{_FIND} AND {column} = :value", values).fetchone()
        if row is None:
            return None
        number, version, text = row
        return Schema(subject=subject, version=version, id=number, type="TYPE_AVRO", bytes=text)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """Calls are rare, since plugins keep what they have fetched."""
        try:
            with contextlib.closing(sqlite3.connect(self._file, timeout=5)) as db, db:
                db.execute("PRAGMA synchronous = FULL")
                yield db
        except sqlite3.Error as error:
            raise Retry(f"{self._file}: {error}") from None
