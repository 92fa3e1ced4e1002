"""Writes one record. This is the definition of what every record does to a table."""

from collections.abc import Sequence
from typing import Any

from headrace import Operation, Record
from headrace.changes import BadRecord, is_full_image, resolve_keys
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
from headrace_sqlite.values import convert, from_raw


def write(schema: Schema, name: str, record: Record) -> None:
    """Raises BadRecord, or an SQLite error, possibly after changing something."""
    deleting = record.operation is Operation.DELETE
    if deleting and not schema.find(name):
        return None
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
    rows = _Rows(schema, table)

    key = rows.stored({k: v for k, v in key.items() if k != RAW_KEY or RAW_KEY in key_columns})
    after = rows.stored(after)
    cleared = dict.fromkeys(table.others([*key, *after])) if is_full_image(record.metadata) else {}
    if not key_columns:
        return _write_keyless(rows, record.operation, before, after, cleared)

    before = rows.stored({k: v for k, v in before.items() if fold_case(k) in key_columns})
    identity, old_identity = resolve_keys(record.operation, key, before, after, key_columns)
    if deleting:
        rows.delete(identity)
        return None
    if old_identity:
        # On a replay the new row exists already, and the old key may belong to a later row.
        if not rows.exists(identity):
            rows.update(old_identity, identity)
        rows.delete(old_identity)
    # Not an upsert, which would check NOT NULL against the fields that an update leaves out.
    values = cleared | key | after | identity
    changed = {column: value for column, value in values.items() if column not in identity}
    if not (rows.update(identity, changed) if changed else rows.exists(identity)):
        rows.insert(values)
    return None


def _fields(data: Data, raw_column: str) -> Fields:
    if isinstance(data, bytes):
        return {raw_column: from_raw(data)}
    check_distinct(data or ())
    return data or {}


def _write_keyless(
    rows: "_Rows", operation: Operation, before: Fields, after: Fields, cleared: Fields
) -> None:
    if not (after or operation is Operation.DELETE):
        raise BadRecord("the record has no fields")
    if operation in (Operation.CREATE, Operation.SNAPSHOT):
        return rows.insert(cleared | after)
    if not before:
        raise BadRecord(f'a keyless {operation} needs "before" to find its row')
    before = rows.stored(before)
    row = rows.first(before)
    if operation is Operation.DELETE:
        if row:
            rows.delete(row)
    elif row:
        rows.update(row, cleared | after)
    elif not rows.exists(before | cleared | after):  # which would mean that this is a replay
        raise BadRecord('no row matches the "before" of this keyless update')
    return None


class _Rows:
    """Statements on one table. Rows are given by column name, and matched on every given value."""

    def __init__(self, schema: Schema, table: Table) -> None:
        self._execute = schema.db.execute
        self._table = table
        self._name = quote(table.name)

    def stored(self, fields: Fields) -> Fields:
        """The fields with their columns' names and values."""
        row = {}
        for field, value in fields.items():
            column = fold_case(field)
            if column not in self._table.columns:
                raise BadRecord(f'field "{field}" has no column')
            row[column] = convert(value, self._table.columns[column], field)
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

    def exists(self, match: Fields) -> bool:
        return bool(
            self._run(f"SELECT 1 FROM {self._name} WHERE {_where(match)}", match).fetchone()
        )

    def first(self, match: Fields) -> Fields | None:
        """What identifies one of the matching rows, in a table that has no key."""
        free = [alias for alias in ("rowid", "_rowid_", "oid") if alias not in self._table.columns]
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
