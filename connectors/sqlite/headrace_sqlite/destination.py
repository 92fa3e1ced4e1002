"""The connection, and one transaction for each batch."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from headrace import Batch, Destination, DestinationConfig, Fatal, Reject, Retry, Template, setting
from headrace.changes import BadRecord, with_fields
from headrace.columns import DelimitedRows
from headrace.sql.narrowing import Narrowing
from headrace.sql.shapes import Irregular
from headrace.sql.table import route
from headrace.template import BY_COLLECTION
from headrace_sqlite import bulk, single
from headrace_sqlite.checkpoints import Checkpointer
from headrace_sqlite.schema import Schema, fold_case

_OUTAGES = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PROTOCOL")
_RECORD_FAULTS = ("SQLITE_CONSTRAINT", "SQLITE_MISMATCH", "SQLITE_TOOBIG", "SQLITE_ERROR")
# Split and written this many at a time, the cells stay in the CPU's cache.
_DELIMITED_ROWS = 2048


class SqliteConfig(DestinationConfig):
    stream_setting: ClassVar = "table"

    path: Path = setting("The database file. It is created if it is missing.")
    table: Template = setting("The table: a name, or a template.", default=BY_COLLECTION)


class SqliteDestination(Destination[SqliteConfig]):
    _db: sqlite3.Connection | None = None

    def configure(self, config: SqliteConfig) -> None:
        self.routes_by_collection = config.table == BY_COLLECTION

    def open(self) -> None:
        path = self.config.path.absolute()  # so that ":memory:" is a file like any other
        self._checkpointer = Checkpointer()
        with self._translating_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = db = sqlite3.connect(
                path,
                isolation_level=None,
                timeout=1,
                cached_statements=512,
                check_same_thread=False,
            )
            if db.execute("PRAGMA page_count").fetchone() == (0,):  # an existing file keeps its own
                db.execute("PRAGMA page_size = 16384")
                db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("PRAGMA cache_size = -8192")
            db.execute("PRAGMA temp_store = MEMORY")
            self._schema = Schema(db)
            self._inode = path.stat().st_ino

    def write(self, records: Batch) -> None:
        tables = self.config.table.render_each(records)
        with self._translating_errors():
            self._checkpointer.wait()
            reasons = self._transaction(with_fields(records), tables)
            self._checkpointer.start(self._schema.db)
            # SQLite would go on writing to a file that nobody can open any more.
            if not self.config.path.exists() or self.config.path.stat().st_ino != self._inode:
                raise Fatal(
                    f"{self.config.path} was removed or replaced while it was being written"
                )
        if reasons:
            raise Reject(reasons, written=len(records))

    def teardown(self) -> None:
        self._checkpointer.close()
        if self._db:
            self._db.close()

    def _transaction(self, records: Batch, tables: list[str]) -> dict[int, str]:
        """Writes all that can be written. Returns the reasons for the rest."""
        db = self._schema.db
        reasons: dict[int, str] = {}
        with db:
            db.execute("BEGIN IMMEDIATE")
            self._schema.forget()  # someone else may have changed it
            for name, indexes in route(tables, fold_case):
                own = records.select(indexes)
                size = _DELIMITED_ROWS if isinstance(own.afters, DelimitedRows) else len(own)
                reasons |= _Writer(self._schema, name).write(own, indexes, size)
        return reasons

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            instruction = Retry if _error_name(error).startswith(_OUTAGES) else Fatal
            raise instruction(f"{self.config.path}: {error}") from error
        except OSError as error:
            raise Fatal(f"{self.config.path}: {error.strerror}") from error


class _Writer(Narrowing):
    def __init__(self, schema: Schema, table: str) -> None:
        self._schema, self._table = schema, table

    def execute(self, statement: str) -> None:
        self._schema.db.execute(statement)

    def attempt(self, records: Batch, indexes: Sequence[int]) -> None:
        if len(records) == 1:
            single.write(self._schema, self._table, records[0])
        else:
            bulk.write(self._schema, self._table, records)

    def explain(self, error: Exception, indexes: Sequence[int]) -> str | None:
        is_refusal = _error_name(error).startswith(_RECORD_FAULTS)
        if not (is_refusal or isinstance(error, Irregular | BadRecord | OverflowError)):
            return None
        reason = f'table "{self._table}": {error}' if self._table else str(error)
        if not self._schema.db.in_transaction:
            raise Fatal(f"{reason}; a trigger rolled the batch back, so make it RAISE(ABORT)")
        self._schema.forget()  # what the attempt added is about to be rolled back
        return reason


def _error_name(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "")  # errors of the Python module have none
