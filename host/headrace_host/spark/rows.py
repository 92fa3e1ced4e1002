"""On an executor: the rows of a user's DataFrame, as records with exactly their values."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

from headrace import Batch, Operation, Record, Rows, SourceConfig
from headrace.columns import NumberedPositions
from headrace.record import COLLECTION, READ_AT
from headrace.values import to_json

type _Convert = Callable[[Any], Any]

# For a date beyond the year 9999, or text that is not UTF-8.
_BEYOND_PYTHON = ValueError, OverflowError


@dataclass
class RowReader:
    """It gets the named columns, and then one that says whether the row is a delete."""

    names: Sequence[str]
    key: Sequence[str]
    collection: str | None
    config: SourceConfig = field(default_factory=SourceConfig)

    def read(self, tables: Iterator[Any]) -> Iterator[Batch]:
        # A destination may take a position that it has seen for a replay, so none comes twice.
        prefix, count = f"{uuid.uuid4().hex}:".encode(), 0
        # One time for the whole task, so that one which was frozen loses to its replacement.
        metadata = {READ_AT: str(time.time_ns())}
        if self.collection:
            metadata[COLLECTION] = self.collection
        for table in tables:
            numbers = range(count, count + len(table))
            count = numbers.stop
            yield self._batch(table, NumberedPositions([prefix] * len(table), numbers), metadata)

    def _batch(self, table: Any, positions: Sequence[bytes], metadata: dict[str, str]) -> Batch:
        problems: dict[int, str] = {}
        *data, deletes = table.columns
        columns: dict[str, Sequence[Any]] = {
            name: _values(name, column, problems)
            for name, column in zip(self.names, data, strict=True)
        }
        rows, nothing = Rows(columns), [None] * len(table)
        keys = Rows({name: columns[name] for name in self.key}) if self.key else nothing
        batch = Batch.uniform(positions, Operation.CREATE, metadata, keys, rows)
        if not (problems or deletes.true_count):
            return batch
        records = list(batch)
        for record, is_delete in zip(records, deletes.to_pylist(), strict=True):
            if is_delete:
                record.operation, record.before, record.after = Operation.DELETE, record.after, None
        for index, problem in problems.items():
            rest = to_json(rows[index])
            records[index] = Record.unreadable(positions[index], rest, problem, metadata)
        return Batch.of(records)


def _values(name: str, column: Any, problems: dict[int, str]) -> list[Any]:
    convert = _converter(column.type)
    try:
        values: list[Any] = column.to_pylist()
        return list(map(convert, values)) if convert else values
    except _BEYOND_PYTHON:
        values = [None] * len(column)
    for index, cell in enumerate(column):
        try:
            values[index] = convert(cell.as_py()) if convert else cell.as_py()
        except _BEYOND_PYTHON as error:
            problems.setdefault(index, f'column "{name}" cannot be read: {error}')
    return values


def _converter(kind: Any) -> _Convert | None:
    """From what Arrow gives to what a record holds. None if they are the same."""
    convert = _converter_of_present(kind)
    return convert and (lambda value: None if value is None else convert(value))


def _converter_of_present(kind: Any) -> _Convert | None:
    from pyarrow import types

    if types.is_timestamp(kind) and kind.tz:  # the zone is the session's, and not the value's
        return lambda moment: moment.astimezone(UTC)
    if types.is_map(kind):
        key, item = (_converter(part) or _same for part in (kind.key_type, kind.item_type))
        if types.is_string(kind.key_type) or types.is_large_string(kind.key_type):
            return lambda pairs: {k: item(v) for k, v in pairs}
        return lambda pairs: [{"key": key(k), "value": item(v)} for k, v in pairs]
    if types.is_list(kind) and (each := _converter(kind.value_type)):
        return lambda items: list(map(each, items))
    if types.is_struct(kind):
        parts = {part.name: convert for part in kind if (convert := _converter(part.type))}
        if parts:
            return lambda row: row | {name: convert(row[name]) for name, convert in parts.items()}
    return None


def _same(value: Any) -> Any:
    return value
