"""A table, and how a record's fields and key map onto it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from headrace import Batch, Operation, Rows
from headrace.changes import BadRecord
from headrace.record import Fields
from headrace.sql.names import match_name
from headrace.sql.shapes import Columns, Irregular, Shape
from headrace.sql.table import Table
from headrace.suggest import did_you_mean
from headrace_postgres.destination.codecs import Codec


class Column(NamedTuple):
    declared: str
    codec: Codec
    not_null: bool
    is_computed: bool
    is_fixed: bool
    """An identity that an insert can set, and an update cannot."""
    may_be_left_out: bool
    """Whether proposing a row without it can neither fail nor use up a number."""


@dataclass(eq=False)
class PostgresTable(Table[Column]):
    identifier: str
    own_rows: str
    """What to update: with its partitions, but without tables that inherit from it."""
    chosen_key: Sequence[str]
    unique_indexes: int
    """Exclusion constraints count too."""
    has_checks: bool
    has_foreign_keys: bool
    """To it or from it."""
    has_triggers: bool
    is_partition: bool
    checks_after_statements: bool
    """Whether a constraint among its own rows would see only a statement's last state."""
    _matched: dict[str, str] = field(default_factory=dict)

    def column_of(self, field: str) -> str:
        if field in self.columns:
            return field
        if field not in self._matched:
            if not (column := match_name(field, self.columns)):
                return field
            self._matched[field] = column
        return self._matched[field]

    def convert(self, field: str, values: Sequence[Any]) -> Sequence[Any]:
        if not (column := self.columns.get(self.column_of(field))):
            raise BadRecord(f'field "{field}" has no column{did_you_mean(field, self.columns)}')
        try:
            return column.codec.convert(values)
        except ValueError as error:
            raise BadRecord(f'field "{field}" ({column.declared}) {error}') from None

    def has_index_on(self, key_columns: Collection[str]) -> bool:
        """Whether ON CONFLICT can go by these columns."""
        return any(set(key) == set(key_columns) for key in self.unique_keys)

    def shape(self, records: Batch) -> Shape:
        """For records of one shape. Raises BadRecord or Irregular."""
        deletes = records.operations[0] is Operation.DELETE
        if not deletes and not isinstance(records.afters[0], dict):
            problem = "has no payload" if records.afters[0] is None else "is not a JSON object"
            raise BadRecord(f"the record {problem}")
        key, before = _by_field(records.keys), _by_field(records.befores)
        after = {} if deletes else _by_field(records.afters)
        for fields in (key, after):
            self._check_writable(fields)

        key_columns = tuple(map(self.column_of, self.chosen_key)) or self.key_for(key)
        if key_columns is None:
            key_columns = tuple(map(self.column_of, key))
        # A raw key has no name. It stands for a column only where nothing else does.
        if isinstance(records.keys[0], bytes) and len(key_columns) == 1:
            is_given = key_columns[0] in map(self.column_of, before if deletes else after)
            if (deletes or self.chosen_key) and not is_given:
                key = self._raw_key(key_columns[0], records.keys)
        return Shape(records, key_columns, key, before, after)

    def _check_writable(self, fields: Collection[str]) -> None:
        seen = set()
        for name in fields:
            column = self.column_of(name)
            if column in seen:
                raise BadRecord(f'field "{name}" is not the only one for the column "{column}"')
            if column in self.columns and self.columns[column].is_computed:
                raise BadRecord(f'field "{name}" has a generated column, which cannot be written')
            seen.add(column)

    def _raw_key(self, column: str, keys: Sequence[Any]) -> Columns:
        if not all(keys):  # an empty key is no key
            if any(keys):
                raise Irregular
            return {}
        if self.columns[column].codec.cast == "bytea":
            return {column: keys}
        try:
            return {column: list(map(bytes.decode, keys))}
        except UnicodeDecodeError:
            raise BadRecord(f'the raw key is not UTF-8 text, as "{column}" needs') from None


def only_row(columns: Columns) -> Fields:
    return {name: values[0] for name, values in columns.items()}


def _by_field(column: Sequence[Any]) -> Columns:
    return Rows.of(column).columns if isinstance(column[0], dict) else {}
