"""Writes one record, after making its table fit."""

from collections.abc import Sequence
from typing import Any

from headrace import Operation, Record
from headrace.changes import BadRecord
from headrace.record import Data, Fields
from headrace.sql import single
from headrace.sql.names import quote, quote_all
from headrace_sqlite.schema import (
    RAW_KEY,
    RAW_PAYLOAD,
    Schema,
    SqliteTable,
    check_distinct,
    fold_case,
)
from headrace_sqlite.values import convert, from_raw


def write(schema: Schema, name: str, record: Record) -> None:
    """Raises BadRecord, or an SQLite error, possibly after changing something."""
    deleting = record.operation is Operation.DELETE
    if deleting and not schema.find(name):
        return
    key = _fields(record.key or None, RAW_KEY)
    after = {} if deleting else _fields(record.after, RAW_PAYLOAD)
    before = _fields(record.before, RAW_PAYLOAD)
    if not deleting and record.after is None:
        raise BadRecord("the record has no payload")
    if RAW_KEY in key and key[RAW_KEY] != after.get(RAW_KEY, key[RAW_KEY]):
        raise BadRecord(
            f'field "{RAW_KEY}" clashes with the raw key; make it the key at the source'
        )
    table, key_columns = schema.prepare(name, list(key), list(after))
    key = {k: v for k, v in key.items() if k != RAW_KEY or RAW_KEY in key_columns}
    single.write(_Rows(schema, table), key_columns, record, key, before, after)


def _fields(data: Data, raw_column: str) -> Fields:
    if isinstance(data, bytes):
        return {raw_column: from_raw(data)}
    check_distinct(data or ())
    return data or {}


class _Rows(single.RowStore):
    def __init__(self, schema: Schema, table: SqliteTable) -> None:
        self._execute = schema.db.execute
        self.table = table
        self._name = quote(table.name)

    def stored(self, fields: Fields) -> Fields:
        row = {}
        for field, value in fields.items():
            column = fold_case(field)
            if column not in self.table.columns:
                raise BadRecord(f'field "{field}" has no column')
            row[column] = convert(value, self.table.columns[column], field)
        return row

    def insert(self, row: Fields) -> None:
        # OR ABORT overrides a table's own ON CONFLICT IGNORE, which would drop the row unseen.
        marks = ", ".join("?" * len(row))
        self._run(f"INSERT OR ABORT INTO {self._name} ({quote_all(row)}) VALUES ({marks})", row)

    def update(self, match: Fields, values: Fields) -> bool:
        changes = ", ".join(f"{quote(column)} = ?" for column in values)
        statement = f"UPDATE OR ABORT {self._name} SET {changes} WHERE {_where(match)}"
        return bool(self._run(statement, values, match).rowcount)

    def delete(self, match: Fields) -> None:
        self._run(f"DELETE FROM {self._name} WHERE {_where(match)}", match)

    def exists(self, *matches: Fields) -> bool:
        statement = f"SELECT 1 FROM {self._name} WHERE {' AND '.join(map(_where, matches))}"
        return bool(self._run(statement, *matches).fetchone())

    def first(self, match: Fields) -> Fields | None:
        free = [alias for alias in ("rowid", "_rowid_", "oid") if alias not in self.table.columns]
        if not free:
            raise BadRecord("its columns hide the rowid, so a keyless row cannot be found")
        statement = f"SELECT {free[0]} FROM {self._name} WHERE {_where(match)} LIMIT 1"
        found = self._run(statement, match).fetchone()
        return {free[0]: found[0]} if found else None

    def _run(self, statement: str, *rows: Fields) -> Any:
        values: Sequence[Any] = [value for row in rows for value in row.values()]
        return self._execute(statement, values)


def _where(match: Fields) -> str:
    return " AND ".join(f"{quote(column)} IS ?" for column in match)
