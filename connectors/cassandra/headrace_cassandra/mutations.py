"""From records of one table and one shape to statements with their values, a column at a time."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple, cast

from headrace import Batch, Operation, Reject, Rows, Template
from headrace.changes import BadRecord, is_full_image, resolve_keys
from headrace.columns import is_uniform
from headrace.record import Data, Fields
from headrace.sql.names import match_name
from headrace.suggest import did_you_mean
from headrace_cassandra.codecs import encode_column
from headrace_cassandra.config import DROP
from headrace_cassandra.frames import INT, SHORT, Column, queries
from headrace_cassandra.scalars import signed
from headrace_cassandra.schema import Table
from headrace_cassandra.times import parse_ttl

RAW_KEY = "_key"

type Columns = dict[str, Sequence[Any]]

# What the server adds to the bytes of a query when it measures a batch against its thresholds.
_ROW_BYTES, _CELL_BYTES, _ITEM_BYTES = 16, 16, 40
_LONG = struct.Struct(">q").pack
_LONGEST_KEY = 2**16 - 1


class Mutation(NamedTuple):
    record: int
    """Its index in the batch."""
    query: bytes
    partition: bytes
    size: int


class Group:
    """Encodes records of one operation and shape. `problems` is by index among them."""

    def __init__(self, table: Table, records: Batch) -> None:
        """Raises BadRecord if the shape itself does not fit the table."""
        self.table, self._records = table, records
        self.problems: dict[int, str] = {}
        self._operation = records.operations[0]
        self.deletes = self._operation is Operation.DELETE
        if not self.deletes and not isinstance(records.afters[0], dict):
            raise BadRecord("the payload is not a JSON object")
        after = {} if self.deletes else self._encode(_fields(records.afters))
        creates = self._operation in (Operation.CREATE, Operation.SNAPSHOT)
        before = {} if creates else self._encode(_fields(records.befores), only_key=True)
        key = self._encode(self._key_fields(found={*after, *before}), only_key=self.deletes)
        self._old_keys: dict[int, Fields] = {}
        self._columns = key | after | self._primary_key(key, before, after)
        if table.options.write_time and (lists := table.lists & after.keys()):
            raise BadRecord(
                f'the list "{min(lists)}" would double if it were written again with the same '
                '"writeTime"; make the column frozen, or leave "writeTime" out'
            )
        if not self.deletes and is_full_image(records.metadata[0]):
            self._columns = dict.fromkeys(table.regular, [None] * len(records)) | self._columns

    def keys(self) -> Iterator[list[tuple[Any, ...]]]:
        """For each record, the key of its row, and then the old key if it changes that."""
        columns = (self._columns[name] for name in self.table.primary_key)
        for index, key in enumerate(zip(*columns, strict=True)):
            old = self._old_keys.get(index)
            yield [key, tuple(old.values())] if old else [key]

    def render(self, template: Template) -> list[str | None]:
        """The template's output for each record. A delete may well lack what the template reads."""
        try:
            return list(template.render_each(self._records))
        except Reject as reject:
            if not self.deletes:
                self.problems |= reject.reasons
            records = enumerate(self._records)
            return [
                None if i in reject.reasons else template.render(record) for i, record in records
            ]

    def mutations(self, indexes: Sequence[int], times: Sequence[int]) -> list[Mutation]:
        """Leaves out the records that have problems."""
        table, stamps = self.table, list(map(_LONG, times))
        if self.deletes:
            values = [stamps, *(self._columns[name] for name in table.primary_key)]
            encoded = list(queries(table.delete(), values))
        else:
            statement, names = table.insert(self._columns)
            encoded = self._with_ttls(statement, [*map(self._columns.get, names), stamps])
        partitions = _partitions([self._columns[name] for name in table.partition_key])
        rows = zip(indexes, encoded, partitions, self._sizes(encoded), strict=True)
        mutations: list[Mutation] = list(map(tuple.__new__, repeat(Mutation), rows))
        if self.problems:
            mutations = [one for index, one in enumerate(mutations) if index not in self.problems]
        for index, old in self._old_keys.items():
            if index not in self.problems:
                (query,) = queries(table.delete(), [[v] for v in (stamps[index], *old.values())])
                (partition,) = _partitions([[old[name]] for name in table.partition_key])
                size = _ROW_BYTES + len(query)
                mutations.append(Mutation(indexes[index], query, partition, size))
        return mutations

    def _key_fields(self, found: set[str]) -> Columns:
        """A raw key has no name. It is used if it is mapped, or is all that a delete has."""
        keys, primary_key = self._records.keys, self.table.primary_key
        if not isinstance(keys[0], bytes):
            return _fields(keys)
        column = self.table.options.columns.get(RAW_KEY)
        name = RAW_KEY if column else primary_key[0]
        if not column and not (self.deletes and len(primary_key) == 1 and name not in found):
            return {}
        if self.table.types.get(match_name(column or name, self.table.types) or "") == "blob":
            return {name: keys}
        return {name: [cast(bytes, key).decode(errors="surrogateescape") for key in keys]}

    def _encode(self, fields: Columns, only_key: bool = False) -> Columns:
        table, encoded = self.table, {}
        for field, values in fields.items():
            name = table.options.columns.get(field, field)
            column = match_name(name, table.types)
            if name == DROP or (only_key and column not in table.primary_key):
                continue
            if column is None:
                advice = f'; to leave it out, set "columns.{field}" to -'
                hint = did_you_mean(name, table.types) or advice
                raise BadRecord(f'field "{field}" has no column{hint}')
            if column in encoded:
                raise BadRecord(f'field "{field}" is not the only one for the column "{column}"')
            encoded[column], problems = encode_column(table.codecs[column], values)
            for index, problem in problems.items():
                reason = f'field "{field}" ({table.types[column]}) {problem}'
                self.problems.setdefault(index, reason)
        return cast(Columns, encoded)

    def _primary_key(self, key: Columns, before: Columns, after: Columns) -> Columns:
        names, parts = self.table.primary_key, (key, before, after)
        found = {name: [part[name] for part in parts if name in part] for name in names}
        if all(same and None not in same[0] and is_uniform(same) for same in found.values()):
            return {name: same[0] for name, same in found.items()}
        resolved = {name: [b""] * len(self._records) for name in names}
        for index in range(len(self._records)):
            rows = ({name: part[name][index] for name in names if name in part} for part in parts)
            row_key, row_before, row_after = rows
            try:
                new, old = resolve_keys(self._operation, row_key, row_before, row_after, names)
            except BadRecord as error:
                self.problems.setdefault(index, str(error))
                continue
            for name in names:
                resolved[name][index] = new[name]
            if old and self.table.identity(old) != self.table.identity(new):
                self._old_keys[index] = old
        return cast(Columns, resolved)

    def _with_ttls(self, statement: bytes, values: list[Column]) -> list[bytes]:
        """Where the time to live is unset, the table's default applies."""
        if not (template := self.table.options.ttl):
            return list(queries(statement, values))
        ttls: list[bytes | None] = [None] * len(self._records)
        for index, text in enumerate(self.render(template)):
            try:
                ttls[index] = INT(parse_ttl(text)) if text else None
            except ValueError as error:
                self.problems.setdefault(index, f'"ttl" {error}')
        timed = queries(statement, [*values, ttls])
        if None not in ttls:
            return list(timed)
        usual = queries(statement, [*values, None])
        return [own if ttl else other for ttl, own, other in zip(ttls, timed, usual, strict=True)]

    def _sizes(self, encoded: list[bytes]) -> Iterable[int]:
        cells = len(self._columns) - len(self.table.primary_key)
        parts: list[Iterable[int]] = [map(len, encoded), repeat(_ROW_BYTES + _CELL_BYTES * cells)]
        for name, values in self._columns.items():
            if self.table.types[name].startswith(("list<", "set<", "map<")):  # a cell for each item
                parts.append(_ITEM_BYTES * signed((value or b"")[:4]) for value in values)
        return map(sum, zip(*parts, strict=False))


def _fields(column: Sequence[Data]) -> Columns:
    return Rows.of(cast(Sequence[Fields], column)).columns if isinstance(column[0], dict) else {}


def _partitions(parts: list[Sequence[bytes]]) -> Iterable[bytes]:
    """Partition keys in the form that is hashed. The server refuses one that is too long."""
    if len(parts) == 1:
        return parts[0]
    return (
        b"".join([SHORT(min(len(part), _LONGEST_KEY)) + part + b"\0" for part in key])
        for key in zip(*parts, strict=True)
    )
