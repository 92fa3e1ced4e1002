"""Writes records by column, in as few statements as give the same tables as one by one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import cast

from headrace import Batch
from headrace.changes import group_by_shape
from headrace.columns import select
from headrace.sql.plan import Order, plan, without_repeats
from headrace.sql.shapes import Irregular, Run
from headrace.sql.table import route
from headrace_postgres.destination import statements
from headrace_postgres.destination.codecs import Equality
from headrace_postgres.destination.literals import array_of
from headrace_postgres.destination.session import Session
from headrace_postgres.destination.table import PostgresTable

# A longer run is worth a plan of its own.
_PREPARED_ROWS = 100


def write(
    session: Session, tables: Sequence[PostgresTable], records: Batch, *, as_new: bool
) -> None:
    """Takes each record's table. Raises Irregular or BadRecord before it has sent anything.

    With `as_new`, the server may refuse rows for being there already.
    """
    shapes = list(_checked(tables, records))
    for whole in plan(shapes, _order([run for _, run in shapes])):
        table, key = _table(whole), whole.key_columns
        if as_new and not whole.deletes and table.has_index_on(key):
            key = ()
        statement, takes_many = _statement(table, key, tuple(whole.columns), whole.deletes)
        for run in _cut(whole, takes_many):
            arrays = list(map(array_of, run.columns.values()))
            session.send(statement, arrays, prepare=run.size <= _PREPARED_ROWS)


def _checked(tables: Sequence[PostgresTable], batch: Batch) -> Iterator[tuple[Sequence[int], Run]]:
    for table, places in route(tables):
        if table.has_triggers or table.checks_after_statements:
            raise Irregular
        records = batch.select(places)
        for indexes in group_by_shape(records):
            run = table.shape(records.select(indexes)).checked(table)
            changed = run.columns.keys() - run.key_columns
            if run.key_columns and any(table.columns[column].is_fixed for column in changed):
                raise Irregular
            yield select(places, indexes), run


def _order(runs: Sequence[Run]) -> Order:
    table, key = _table(runs[0]), runs[0].key_columns
    is_alone = all(run.table is table for run in runs)
    if not (is_alone and key) or table.has_foreign_keys or _rows_interfere(table, key):
        return Order.STRICT
    if len(runs) == 1 and next(without_repeats(runs[0])) is runs[0]:
        return Order.STRICT  # it goes as it is, so its values need no closer look
    return Order.BY_ROW if table.has_checks or any(map(_may_be_refused, runs)) else Order.LAST


def _rows_interfere(table: PostgresTable, key: Sequence[str]) -> bool:
    """Whether the order matters among records whose keys differ, as far as can be seen here."""
    has_other_index = table.unique_indexes > table.has_index_on(key)
    return has_other_index or any(table.columns[c].codec.equality < Equality.EXACT for c in key)


def _may_be_refused(run: Run) -> bool:
    """Folding would hide that, and keep what the refused change had set."""
    for name, column in _table(run).columns.items():
        if (values := run.columns.get(name)) is None:
            if not (run.deletes or column.may_be_left_out):
                return True
        elif (column.not_null and None in values) or not column.codec.is_certain(values):
            return True
    return False


@lru_cache(64)
def _statement(
    table: PostgresTable, key: tuple[str, ...], columns: tuple[str, ...], deletes: bool
) -> tuple[str, bool]:
    """The statement, and whether many rows at once give the same result as each in turn."""
    if deletes:
        return statements.delete(table, key), True
    left_out = (column for name, column in table.columns.items() if name not in columns)
    if not key or (table.has_index_on(key) and all(c.may_be_left_out for c in left_out)):
        return statements.upsert(table, key, columns), True
    return statements.merge(table, key, columns), not _rows_interfere(table, key)


def _cut(run: Run, takes_many: bool) -> Iterable[Run]:
    """One statement cannot change a row twice."""
    if run.size == 1 or run.deletes:
        return [run]
    return without_repeats(run) if takes_many else (run.part(i, i + 1) for i in range(run.size))


def _table(run: Run) -> PostgresTable:
    return cast(PostgresTable, run.table)
