"""Writes one record. This is the definition of what every record does to a table."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from headrace.changes import BadRecord, is_full_image, resolve_keys
from headrace.record import Fields, Operation, Record
from headrace.sql.table import Table


class RowStore(ABC):
    """Statements on one table. Rows are given by column name, and matched on every given value."""

    table: Table[Any]

    @abstractmethod
    def stored(self, fields: Fields) -> Fields:
        """The fields with their columns' names and values. Raises BadRecord."""

    @abstractmethod
    def insert(self, row: Fields) -> None: ...

    @abstractmethod
    def update(self, match: Fields, values: Fields) -> bool:
        """Returns whether there was such a row."""

    @abstractmethod
    def delete(self, match: Fields) -> None: ...

    @abstractmethod
    def exists(self, *matches: Fields) -> bool:
        """Whether some row fits all of these."""

    @abstractmethod
    def first(self, match: Fields) -> Fields | None:
        """What identifies one of the matching rows, in a table that has no key."""

    def move(self, old_key: Fields, key: Fields) -> None:
        self.update(old_key, key)


def write(
    rows: RowStore,
    key_columns: Sequence[str],
    record: Record,
    key: Fields,
    before: Fields,
    after: Fields,
) -> None:
    """Takes the record's data as fields. It may raise after it has changed something."""
    key, after = rows.stored(key), rows.stored(after)
    others = rows.table.others([*key, *after]) if is_full_image(record.metadata) else []
    cleared = dict.fromkeys(others)
    if not key_columns:
        return _write_keyless(rows, record.operation, before, after, cleared)

    before = {f: value for f, value in before.items() if rows.table.column_of(f) in key_columns}
    identity, old = resolve_keys(record.operation, key, rows.stored(before), after, key_columns)
    if record.operation is Operation.DELETE:
        return rows.delete(identity)
    if old:
        # On a replay the new row exists already, and the old key may belong to a later row.
        # To a collation, though, the two keys may be one.
        if rows.exists(identity) and not rows.exists(identity, old):
            rows.delete(old)
        else:
            rows.move(old, identity)
    # Not an upsert, which would check NOT NULL against the fields that an update leaves out.
    values = cleared | key | after | identity
    changed = {column: value for column, value in values.items() if column not in identity}
    if not (rows.update(identity, changed) if changed else rows.exists(identity)):
        rows.insert(values)
    return None


def _write_keyless(
    rows: RowStore, operation: Operation, before: Fields, after: Fields, cleared: Fields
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
