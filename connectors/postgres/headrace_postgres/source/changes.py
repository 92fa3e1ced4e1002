"""From the changes of one table to records."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from headrace import Operation, Rows
from headrace.record import Data, Fields
from headrace_postgres.source import pgoutput
from headrace_postgres.source.pgoutput import DELETE, INSERT, NEW, OLD_ROW, UNCHANGED, Relation
from headrace_postgres.source.values import Readers

Columns = dict[str, Sequence[Any]]
Lookup = Callable[[int, dict[str, str], Sequence[str]], dict[str, str | None]]
"""Takes a change's index, its new key as text, and columns. Returns the text of those it finds."""


class Decoded(NamedTuple):
    indexes: Sequence[int]
    """Which change each record comes from."""
    operations: Sequence[Operation]
    keys: Sequence[Data]
    befores: Sequence[Data]
    afters: Sequence[Data]


class Shape:
    """A table's columns, as they were when the changes were made."""

    def __init__(self, relation: Relation, present_key: Sequence[str], readers: Readers) -> None:
        self._readers = {column.name: readers(column.type_oid) for column in relation.columns}
        identity = [column.name for column in relation.columns if column.is_identity]
        if relation.identity == "f":  # every column is flagged
            identity = list(present_key) if set(present_key) <= set(identity) else []
        self._key = list(present_key) if set(present_key) == set(identity) else identity

    def decode(self, messages: Sequence[bytes], lookup: Lookup) -> Decoded:
        """For changes with the same head. Raises UnicodeDecodeError."""
        head = messages[0][pgoutput.HEAD]
        kind, first, count = head[0], head[-1], len(messages)
        has_both = kind != DELETE and first != NEW
        parts = pgoutput.tuples(messages, len(self._readers), 1 + has_both)
        cells = [dict(zip(self._readers, part, strict=True)) for part in parts]
        old = {} if first == NEW else cells[0] if first == OLD_ROW else self._key_of(cells[0])
        new = {} if kind == DELETE else cells[-1]
        if kind not in (INSERT, DELETE) and (
            (old and self._key_of(old) != self._key_of(new))
            or any(UNCHANGED in column for column in new.values())
        ):
            records = self._irregular_updates(_texts(old), _texts(new), lookup)
            return Decoded(*zip(*records, strict=True))
        before, after = self._read(_texts(old)), self._read(_texts(new))
        operation = {INSERT: Operation.CREATE, DELETE: Operation.DELETE}.get(kind, Operation.UPDATE)
        key, before_rows, after_rows = (
            Rows(columns) if columns else [None] * count
            for columns in (self._key_of(after or before), before, after)
        )
        return Decoded(range(count), [operation] * count, key, before_rows, after_rows)

    def _irregular_updates(
        self, old: Columns, new: Columns, lookup: Lookup
    ) -> Iterator[tuple[int, Operation, Data, Data, Data]]:
        """Some change their key, or lack a value that did not change."""
        before_rows, after_rows = Rows(self._read(old)), Rows(self._read(new))
        for index, after in enumerate(after_rows):
            before = before_rows[index]
            # An unchanged value is never null, but a partition without a full identity says so.
            after = {
                n: before[n] if v is UNCHANGED and before.get(n) is not None else v
                for n, v in after.items()
            }
            absent = [name for name, value in after.items() if value is UNCHANGED]
            moved = old and any(new[n][index] not in (old[n][index], UNCHANGED) for n in self._key)
            if moved and absent:
                key = {n: (old if new[n][index] is UNCHANGED else new)[n][index] for n in self._key}
                for name, text in lookup(index, key, absent).items():
                    after[name] = self._readers[name].read([text])[0]
            if absent:
                after = {name: value for name, value in after.items() if value is not UNCHANGED}
            key = self._key_of(after)
            if moved:
                yield index, Operation.DELETE, self._key_of(before), before, None
                yield index, Operation.CREATE, key, None, after
            else:
                yield index, Operation.UPDATE, key or None, before or None, after

    def _key_of(self, fields: Fields) -> Fields:
        return {name: fields[name] for name in self._key if name in fields}

    def _read(self, columns: Columns) -> Columns:
        return {name: self._readers[name].read(texts) for name, texts in columns.items()}


def _texts(columns: Columns) -> Columns:
    return {name: pgoutput.texts(cells) for name, cells in columns.items()}
