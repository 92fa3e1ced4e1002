"""Writes a run of like records by column, with many rows to a statement.

It takes only the runs for which that gives the same table as writing the records one by one.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

from headrace import Batch, Operation, Rows
from headrace.changes import BadRecord, is_full_image
from headrace.record import Data, Fields
from headrace_sqlite.schema import (
    RAW_KEY,
    RAW_PAYLOAD,
    Schema,
    Table,
    check_distinct,
    fold_case,
    quote,
    quote_all,
)
from headrace_sqlite.single import fields_of
from headrace_sqlite.values import convert_column

Columns: TypeAlias = dict[str, Sequence[Any]]

_ROWS_PER_STATEMENT = 50


class _Irregular(Exception):
    """Some record of the run needs attention of its own."""


def write(schema: Schema, name: str, run: Batch) -> bool:
    """Returns False, having changed nothing, if the records must be written one by one.

    After an SQLite error, some of the rows are written: roll back.
    """
    operation = run.operations[0]
    schema.db.execute("SAVEPOINT run")
    try:
        plan = _plan(schema, name, run)
    except (BadRecord, _Irregular):
        schema.db.execute("ROLLBACK TO run")
        schema.forget()
        return False
    finally:
        # Released before the rows are written, since a savepoint copies every page they touch.
        schema.db.execute("RELEASE run")
    table, key_columns, columns = plan
    if operation is Operation.DELETE:
        match = " AND ".join(f"{quote(column)} = ?" for column in key_columns)
        keys = zip(*(columns[column] for column in key_columns), strict=True)
        schema.db.executemany(f"DELETE FROM {quote(name)} WHERE {match}", keys)
    else:
        if is_full_image(run.metadata[0]):
            columns |= dict.fromkeys(table.others(columns), [None] * len(run))
        _upsert(schema.db, name, key_columns, columns, len(run))
    return True


def _plan(schema: Schema, name: str, run: Batch) -> tuple[Table, tuple[str, ...], Columns]:
    """The table, its key, and the values to write, by column."""
    operation = run.operations[0]
    deleting = operation is Operation.DELETE
    if (deleting and not schema.find(name)) or (not deleting and run.afters[0] is None):
        raise _Irregular
    if isinstance(run.keys[0], bytes) and not all(run.keys):  # an empty key is no key
        raise _Irregular
    key = _by_field(run.keys, RAW_KEY)
    after = {} if deleting else _by_field(run.afters, RAW_PAYLOAD)
    before = _by_field(run.befores, RAW_PAYLOAD)
    table, key_columns = schema.prepare(name, list(key), list(after))
    if RAW_KEY not in key_columns:
        key.pop(RAW_KEY, None)
    if not key_columns and not (after and operation in (Operation.CREATE, Operation.SNAPSHOT)):
        raise _Irregular

    columns: Columns = {}
    before = {field: values for field, values in before.items() if fold_case(field) in key_columns}
    for part in (key, after, before if deleting or operation is Operation.UPDATE else {}):
        for field, values in part.items():
            column = fold_case(field)
            converted = convert_column(values, table.columns[column], field)
            if column in columns and list(columns[column]) != list(converted):
                raise _Irregular  # a changed key, or one that contradicts its payload
            columns[column] = converted
    if any(column not in columns or None in columns[column] for column in key_columns):
        raise _Irregular
    return table, key_columns, columns


def _by_field(column: Sequence[Data], raw_column: str) -> Columns:
    if column[0] is None:
        return {}
    if isinstance(column[0], bytes):
        if (text := _plain_text(cast(Sequence[bytes], column))) is not None:
            return {raw_column: text}
        column = [fields_of(data, raw_column) for data in column]
        if len(set(map(tuple, column))) > 1:
            raise _Irregular
    columns = dict(Rows.of(cast(Sequence[Fields], column)).columns)
    check_distinct(columns)
    return columns


def _plain_text(items: Sequence[bytes]) -> list[str] | None:
    """The items as text, if all are UTF-8 and none can be a JSON object."""
    if b"{" in b"".join(items):
        return None
    try:
        return list(map(bytes.decode, items))
    except UnicodeDecodeError:
        return None


def _upsert(
    db: sqlite3.Connection, table: str, key_columns: Sequence[str], columns: Columns, count: int
) -> None:
    width = len(columns)
    flat: list[Any] = [None] * (count * width)
    for index, values in enumerate(columns.values()):
        flat[index::width] = values

    on_conflict = ""
    if key_columns:
        changed = [column for column in columns if column not in key_columns] or key_columns
        changes = ", ".join(f"{column} = excluded.{column}" for column in map(quote, changed))
        on_conflict = f"ON CONFLICT ({quote_all(key_columns)}) DO UPDATE SET {changes}"
    row = f"({', '.join('?' * width)})"
    most = min(_ROWS_PER_STATEMENT, db.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width) or 1
    start = 0
    for rows in (most, 1):
        step = rows * width
        stop = len(flat) - (len(flat) - start) % step
        if stop > start:
            # OR FAIL spares SQLite a journal for each statement.
            insert = f"INSERT OR FAIL INTO {quote(table)} ({quote_all(columns)})"
            db.executemany(
                f"{insert} VALUES {', '.join([row] * rows)} {on_conflict}",
                (flat[offset : offset + step] for offset in range(start, stop, step)),
            )
        start = stop
