"""One batch: which records may be written together, and which are to blame when that fails."""

from collections.abc import Sequence
from typing import cast

import psycopg

from headrace import Batch, Operation, Record
from headrace.changes import BadRecord, with_fields
from headrace.columns import is_uniform, select
from headrace.sql.narrowing import Narrowing
from headrace.sql.shapes import Irregular
from headrace.sql.table import route
from headrace.values import as_fields
from headrace_postgres.connection import describe, is_outage
from headrace_postgres.destination import bulk, replays, single
from headrace_postgres.destination.catalog import Catalog
from headrace_postgres.destination.optimism import Optimism
from headrace_postgres.destination.session import Session
from headrace_postgres.destination.table import PostgresTable

# Classes of SQLSTATE: data, constraints, limits, and what a trigger raises.
_RECORD_FAULTS = ("22", "23", "27", "54", "P0")
_COLLISIONS = ("23503", "23505", "23P01", "23001")
_NOT_NULL = "23502"
# So few irregular records are not worth narrowing in on.
_FEW = 64
# The server works on one piece while the next is parsed and converted.
_PIECE = 1024


class Transaction(Narrowing):
    def __init__(
        self, session: Session, catalog: Catalog, optimism: Optimism, records: Batch
    ) -> None:
        self._session, self._catalog, self._optimism = session, catalog, optimism
        self._records = records
        self._tables: list[PostgresTable | None] = []
        self._collided: set[int] = set()

    def run(self, names: list[str]) -> dict[int, str]:
        """Takes each record's table, and commits all that it can. Returns the rest's reasons."""
        self._session.begin()
        reasons = self._find_tables(names)
        for indexes in self._independent_parts():
            reasons |= self.write(self._records.select(indexes), indexes)
        self._session.commit()
        if self._collided:
            undone = set(replays.overwritten(self._records, self._tables, self._collided, reasons))
            reasons = {index: why for index, why in reasons.items() if index not in undone}
        return reasons

    def execute(self, statement: str) -> None:
        self._session.send(statement)

    def attempt(self, records: Batch, indexes: Sequence[int]) -> None:
        tables = cast(Sequence[PostgresTable], select(self._tables, indexes))
        as_new = is_uniform(tables) and self._optimism.expects_new_rows(
            tables[0], records.operations
        )
        try:
            for start in range(0, len(records), _PIECE):
                piece = slice(start, start + _PIECE)
                self._send(tables[piece], with_fields(records[piece]), as_new)
                self._session.flush()
        finally:
            self._session.wait()

    def explain(self, error: Exception, indexes: Sequence[int]) -> str | None:
        index = indexes[0]
        table = cast(PostgresTable, self._tables[index])
        if isinstance(error, Irregular | BadRecord):
            return f'table "{table.name}": {error}'
        if not isinstance(error, psycopg.Error) or is_outage(error) or self._session.is_broken:
            return None
        if len(indexes) > 1:
            self._optimism.pause(table)
        else:
            if not (error.sqlstate or "").startswith(_RECORD_FAULTS) and not _is_raised(error):
                return None
            if error.sqlstate in _COLLISIONS or _lacks_its_row(error, table, self._records[index]):
                self._collided.add(index)
        return f'table "{table.name}": {describe(error)}'

    def _find_tables(self, names: list[str]) -> dict[int, str]:
        self._catalog.forget()
        found: dict[str, PostgresTable] = {}
        problems = {}
        for name in dict.fromkeys(names):
            try:
                found[name] = self._catalog.find(name)
            except BadRecord as error:
                problems[name] = str(error)
        self._tables = list(map(found.get, names))
        return {i: problems[n] for i, n in enumerate(names) if n in problems} if problems else {}

    def _independent_parts(self) -> list[Sequence[int]]:
        """The records of each table, or all in their order if one table can affect another."""
        routes = {table: indexes for table, indexes in route(self._tables) if table}
        reach_others = any(table.has_triggers or table.is_partition for table in routes)
        if len(routes) > 1 and (reach_others or sum(t.has_foreign_keys for t in routes) > 1):
            return [[index for index, table in enumerate(self._tables) if table]]
        return list(routes.values())

    def _send(self, tables: Sequence[PostgresTable], records: Batch, as_new: bool) -> None:
        try:
            if len(records) > 1:
                return bulk.write(self._session, tables, records, as_new=as_new)
        except Irregular:
            if len(records) > _FEW:
                raise
        for index, table in enumerate(tables):
            single.write(self._session, table, records[index : index + 1], blaming=len(tables) == 1)
        return None


def _lacks_its_row(error: psycopg.Error, table: PostgresTable, record: Record) -> bool:
    """Whether a partial update was too little for a new row, as after a later delete."""
    if error.sqlstate != _NOT_NULL or record.operation is not Operation.UPDATE:
        return False
    return error.diag.column_name not in set(map(table.column_of, as_fields(record.after) or ()))


def _is_raised(error: psycopg.Error) -> bool:
    """Whether a trigger refused the row, with a code of its own that is not about privileges."""
    return error.diag.source_function == "exec_stmt_raise" and error.sqlstate != "42501"
