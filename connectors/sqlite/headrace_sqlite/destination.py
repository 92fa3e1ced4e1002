"""The connection, and one transaction for each batch."""

import contextlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from headrace import Batch, Destination, DestinationConfig, Fatal, Reject, Retry, Template, setting
from headrace.batch import is_uniform
from headrace.changes import BadRecord, uniform_runs
from headrace_sqlite import bulk, single
from headrace_sqlite.schema import Schema, fold_case

_BY_COLLECTION = Template('{{ index .Metadata "opencdc.collection" }}')
_OUTAGES = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PROTOCOL")
_RECORD_FAULTS = ("SQLITE_CONSTRAINT", "SQLITE_MISMATCH", "SQLITE_TOOBIG", "SQLITE_ERROR")
# Below this, preparing to write in bulk costs more than it saves.
_SHORTEST_BULK = 4


class SqliteConfig(DestinationConfig):
    path: Path = setting("The database file. It is created if it is missing.")
    table: Template = setting("The table: a name, or a template.", default=_BY_COLLECTION)


class SqliteDestination(Destination[SqliteConfig]):
    _db: sqlite3.Connection | None = None

    def configure(self, config: SqliteConfig) -> None:
        self.routes_by_collection = config.table == _BY_COLLECTION

    def open(self) -> None:
        path = self.config.path.absolute()  # so that ":memory:" is a file like any other
        with self._translating_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = db = sqlite3.connect(path, isolation_level=None, timeout=1)
            if db.execute("PRAGMA page_count").fetchone() == (0,):  # an existing file keeps its own
                db.execute("PRAGMA page_size = 16384")
                db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("PRAGMA cache_size = -32768")
            self._schema = Schema(db)
            self._inode = path.stat().st_ino

    def write(self, records: Batch) -> None:
        tables = self.config.table.render_each(records)
        with self._translating_errors():
            try:
                reasons = self._transaction(records, tables, in_bulk=True)
            except (sqlite3.Error, OverflowError) as error:
                if isinstance(error, sqlite3.Error) and not _is_record_fault(error):
                    raise
                reasons = self._transaction(records, tables, in_bulk=False)  # finds the culprits
            # SQLite would go on writing to a file that nobody can open any more.
            if not self.config.path.exists() or self.config.path.stat().st_ino != self._inode:
                raise Fatal(
                    f"{self.config.path} was removed or replaced while it was being written"
                )
        if reasons:
            raise Reject(reasons, written=len(records))

    def teardown(self) -> None:
        if self._db:
            self._db.close()

    def _transaction(self, records: Batch, tables: list[str], in_bulk: bool) -> dict[int, str]:
        """Writes all that can be written. Returns the reasons for the rest."""
        assert self._db
        reasons: dict[int, str] = {}
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._schema.forget()  # someone else may have changed it
            for name, indexes in _by_table(tables):
                own = records if len(indexes) == len(records) else records.select(indexes)
                for run in uniform_runs(own):
                    part = own if len(run) == len(own) else own[run.start : run.stop]
                    if not (
                        in_bulk
                        and len(run) >= _SHORTEST_BULK
                        and bulk.write(self._schema, name, part)
                    ):
                        reasons |= self._one_by_one(name, part, indexes[run.start : run.stop])
        return reasons

    def _one_by_one(self, table: str, records: Batch, indexes: Sequence[int]) -> dict[int, str]:
        assert self._db
        reasons = {}
        for index, record in zip(indexes, records, strict=True):
            self._db.execute("SAVEPOINT record")
            try:
                single.write(self._schema, table, record)
            except (BadRecord, sqlite3.Error) as error:
                if isinstance(error, sqlite3.Error) and not _is_record_fault(error):
                    raise
                reasons[index] = f'table "{table}": {error}' if table else str(error)
                if not self._db.in_transaction:  # a trigger rolled everything back
                    raise Reject({index: reasons[index]}) from error
                self._db.execute("ROLLBACK TO record")
                self._schema.forget()
            self._db.execute("RELEASE record")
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


def _by_table(tables: list[str]) -> Iterator[tuple[str, Sequence[int]]]:
    if is_uniform(tables):
        yield tables[0], range(len(tables))
        return
    groups = defaultdict(list)
    for index, name in enumerate(tables):
        groups[fold_case(name)].append(index)
    for indexes in groups.values():
        yield tables[indexes[0]], indexes


def _error_name(error: sqlite3.Error) -> str:
    return getattr(error, "sqlite_errorname", "")  # errors of the Python module have none


def _is_record_fault(error: sqlite3.Error) -> bool:
    return _error_name(error).startswith(_RECORD_FAULTS)
