"""Writes records by column, with many rows to a statement.

It takes only records for which that gives the same table as writing them one by one.
"""

from collections.abc import Sequence
from typing import cast

from headrace import Batch, Operation, Rows
from headrace.changes import group_by_shape, is_full_image
from headrace.columns import DelimitedRows, is_blank
from headrace.record import Data, Fields
from headrace.sql.plan import Order, plan
from headrace.sql.shapes import Columns, Irregular, Shape
from headrace_sqlite import statements
from headrace_sqlite.schema import RAW_KEY, RAW_PAYLOAD, Schema, check_distinct, fold_case
from headrace_sqlite.values import Affinity, from_raw


def write(schema: Schema, name: str, records: Batch) -> None:
    """Raises Irregular, BadRecord or an SQLite error, possibly after changing something."""
    places = group_by_shape(records)
    if len(places) == 1 and _write_text(schema, name, records):
        return
    shapes = [_prepare(schema, name, records.select(indexes)) for indexes in places]
    table = schema.find(name)
    assert table
    runs = [shape.checked(table) for shape in shapes]
    # SQLite takes a statement's rows one by one, so a lone run needs no folding.
    order = Order.STRICT if table.has_rules or len(runs) == 1 else Order.LAST
    for run in plan(list(zip(places, runs, strict=True)), order):
        if run.deletes:
            statements.delete(schema.db, name, run.key_columns, run.keys())
        else:
            statements.upsert(schema.db, name, run.key_columns, Rows(run.columns))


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


def _prepare(schema: Schema, name: str, records: Batch) -> Shape:
    deletes = records.operations[0] is Operation.DELETE
    if (deletes and not schema.find(name)) or (not deletes and records.afters[0] is None):
        raise Irregular
    if isinstance(records.keys[0], bytes) and not all(records.keys):  # an empty key is no key
        raise Irregular
    key = _by_field(records.keys, RAW_KEY)
    after = {} if deletes else _by_field(records.afters, RAW_PAYLOAD)
    _, key_columns = schema.prepare(name, list(key), list(after))
    if RAW_KEY not in key_columns:
        key.pop(RAW_KEY, None)
    return Shape(records, key_columns, key, _by_field(records.befores, RAW_PAYLOAD), after)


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
