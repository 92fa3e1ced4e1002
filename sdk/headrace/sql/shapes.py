"""Checks records of one shape by column, and takes only those that are plain upserts or deletes."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from headrace.batch import Batch
from headrace.changes import is_full_image
from headrace.record import Operation
from headrace.sql.table import Table

type Columns = dict[str, Sequence[Any]]


class Irregular(Exception):
    """Some record needs attention of its own."""


class Run(NamedTuple):
    """Rows for one statement to upsert or delete, with the table's names and values."""

    table: Table[Any]
    key_columns: tuple[str, ...]
    columns: Columns
    deletes: bool

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    def keys(self) -> Iterator[tuple[Any, ...]]:
        return zip(*(self.columns[column] for column in self.key_columns), strict=True)

    def part(self, start: int, stop: int) -> Run:
        columns = {column: values[start:stop] for column, values in self.columns.items()}
        return Run(self.table, self.key_columns, columns, self.deletes)


class Shape(NamedTuple):
    """Records with the same operation, image and fields, and their data by field."""

    records: Batch
    key_columns: tuple[str, ...]
    key: Columns
    before: Columns
    after: Columns

    def checked(self, table: Table[Any]) -> Run:
        """Raises Irregular or BadRecord."""
        records, key_columns, key, before, after = self
        deletes = records.operations[0] is Operation.DELETE
        creates = records.operations[0] in (Operation.CREATE, Operation.SNAPSHOT)
        if not (key_columns or (after and creates)):
            raise Irregular
        old = {f: v for f, v in before.items() if not creates and table.column_of(f) in key_columns}

        columns: Columns = {}
        for field, values in chain(key.items(), after.items(), old.items()):
            column, converted = table.column_of(field), table.convert(field, values)
            if column in columns and list(columns[column]) != list(converted):
                raise Irregular  # a changed key, or one that contradicts its payload
            columns[column] = converted
        if any(column not in columns or None in columns[column] for column in key_columns):
            raise Irregular
        if deletes:
            columns = {column: columns[column] for column in key_columns}
        elif is_full_image(records.metadata[0]):
            columns |= dict.fromkeys(table.others(columns), [None] * len(records))
        return Run(table, key_columns, columns, deletes)
