"""Writes records by column, with many rows to a statement.

It takes only records for which that gives the same table as writing them one by one.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby, repeat
from typing import Any, NamedTuple, TypeAlias, cast

from headrace import Batch, Operation, Rows
from headrace.changes import Change, fold, group_by_shape, is_full_image
from headrace.columns import DelimitedRows, group_indexes, is_blank
from headrace.record import Data, Fields
from headrace_sqlite import statements
from headrace_sqlite.schema import (
    RAW_KEY,
    RAW_PAYLOAD,
    Schema,
    check_distinct,
    fold_case,
)
from headrace_sqlite.values import Affinity, convert_column, from_raw

Columns: TypeAlias = dict[str, Sequence[Any]]


class Irregular(Exception):
    """Some record needs attention of its own."""


class _Group(NamedTuple):
    """Records of one shape, with the table's names and values."""

    key_columns: tuple[str, ...]
    columns: Columns
    deletes: bool
    full_image: bool

    def keys(self) -> Iterator[tuple[Any, ...]]:
        return zip(*(self.columns[column] for column in self.key_columns), strict=True)

    def changes(self) -> Iterator[Change]:
        keys = self.keys() if self.key_columns else repeat(())
        return map(Change, keys, repeat(None) if self.deletes else Rows(self.columns))


def write(schema: Schema, name: str, records: Batch) -> None:
    """Raises Irregular, BadRecord or an SQLite error, possibly after changing something."""
    shapes = group_by_shape(records)
    if len(shapes) == 1 and _write_text(schema, name, records):
        return
    groups = [_group(schema, name, records.select(indexes)) for indexes in shapes]
    table, key_columns = schema.find(name), groups[0].key_columns
    assert table
    for group, indexes in zip(groups, shapes, strict=True):
        if group.key_columns != key_columns:
            raise Irregular
        if group.full_image and not group.deletes:
            group.columns.update(dict.fromkeys(table.others(group.columns), [None] * len(indexes)))

    if len(groups) == 1 or not (key_columns or table.has_rules):
        for group in groups:
            if group.deletes:
                statements.delete(schema.db, name, key_columns, group.keys())
            else:
                statements.upsert(schema.db, name, key_columns, Rows(group.columns))
        return

    by_index = dict(zip(chain(*shapes), chain(*map(_Group.changes, groups)), strict=True))
    changes = list(map(by_index.__getitem__, range(len(records))))
    for run in _in_order(changes) if table.has_rules else _folded(changes):
        if run[0].fields is None:
            statements.delete(schema.db, name, key_columns, (change.key for change in run))
        else:
            statements.upsert(
                schema.db, name, key_columns, Rows.of([change.fields or {} for change in run])
            )


def _write_text(schema: Schema, name: str, records: Batch) -> bool:
    """Takes rows of a CSV file whose cells need no conversion, without looking at the cells."""
    rows, keys = records.afters, records.keys
    if not isinstance(rows, DelimitedRows) or not is_blank(records.befores):
        return False
    if records.operations[0] is not Operation.CREATE or is_full_image(records.metadata[0]):
        return False
    key = _by_field(keys, RAW_KEY)
    check_distinct(rows.names)
    table, key_columns = schema.prepare(name, list(key), rows.names)
    names = list(map(fold_case, rows.names))
    lines, separator = rows.lines, rows.separator
    if key_columns == (RAW_KEY,) == tuple(key) and RAW_KEY not in names:
        origins = key[RAW_KEY]
        if set(map(type, origins)) != {str} or not all(origins) or separator in "".join(origins):
            return False
        names, lines = (
            [RAW_KEY, *names],
            list(map(separator.join, zip(origins, lines, strict=True))),
        )
    elif key_columns or not is_blank(keys):
        return False
    if any(table.columns[column] not in (Affinity.NONE, Affinity.TEXT) for column in names):
        return False
    statements.upsert_text(schema.db, name, key_columns, DelimitedRows(names, separator, lines))
    return True


def _folded(changes: list[Change]) -> Iterator[list[Change]]:
    """As few runs of like changes as there can be."""
    changes = list(fold(changes))
    if deletes := [Change(c.key, None) for c in changes if c.replace or c.fields is None]:
        yield deletes
    for shape, indexes in group_indexes(map(_shape, changes)).items():
        if shape:
            yield list(map(changes.__getitem__, indexes))


def _in_order(changes: list[Change]) -> Iterator[list[Change]]:
    return (list(run) for _, run in groupby(changes, _shape))


def _shape(change: Change) -> tuple[str, ...]:
    return tuple(change.fields or ())


def _group(schema: Schema, name: str, records: Batch) -> _Group:
    operation = records.operations[0]
    deletes = operation is Operation.DELETE
    creates = operation in (Operation.CREATE, Operation.SNAPSHOT)
    if (deletes and not schema.find(name)) or (not deletes and records.afters[0] is None):
        raise Irregular
    if isinstance(records.keys[0], bytes) and not all(records.keys):  # an empty key is no key
        raise Irregular
    key = _by_field(records.keys, RAW_KEY)
    after = {} if deletes else _by_field(records.afters, RAW_PAYLOAD)
    table, key_columns = schema.prepare(name, list(key), list(after))
    if RAW_KEY not in key_columns:
        key.pop(RAW_KEY, None)
    if not (key_columns or (after and creates)):
        raise Irregular
    before = _by_field(records.befores, RAW_PAYLOAD)
    before = {
        f: values for f, values in before.items() if not creates and fold_case(f) in key_columns
    }

    columns: Columns = {}
    for field, values in chain(key.items(), after.items(), before.items()):
        column = fold_case(field)
        converted = convert_column(values, table.columns[column], field)
        if column in columns and list(columns[column]) != list(converted):
            raise Irregular  # a changed key, or one that contradicts its payload
        columns[column] = converted
    if any(column not in columns or None in columns[column] for column in key_columns):
        raise Irregular
    return _Group(key_columns, columns, deletes, is_full_image(records.metadata[0]))


def _by_field(column: Sequence[Data], raw_column: str) -> Columns:
    if column[0] is None:
        return {}
    if isinstance(column[0], bytes):
        raw = cast(Sequence[bytes], column)
        try:
            return {raw_column: list(map(bytes.decode, raw))}
        except UnicodeDecodeError:
            return {raw_column: list(map(from_raw, raw))}
    columns = dict(Rows.of(cast(Sequence[Fields], column)).columns)
    check_distinct(columns)
    return columns
