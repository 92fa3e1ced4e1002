"""The statements with which one record is written."""

from collections.abc import Sequence

import psycopg
from psycopg.pq.abc import PGresult

from headrace import Batch
from headrace.changes import BadRecord
from headrace.record import Fields
from headrace.sql import single
from headrace.sql.names import quote, quote_all
from headrace.values import from_json, to_text
from headrace_postgres.connection import is_outage
from headrace_postgres.destination import statements
from headrace_postgres.destination.codecs import Equality
from headrace_postgres.destination.session import Session
from headrace_postgres.destination.table import PostgresTable, only_row

_PLACE = {"tableoid": "oid", "ctid": "tid"}
"""The system columns that locate a row, with their types."""


def write(session: Session, table: PostgresTable, record: Batch, *, blaming: bool) -> None:
    """With `blaming`, the server checks each value first, since its errors name no column."""
    shape = table.shape(record)
    rows = _Rows(session, table, shape.key_columns, blaming)
    key, before, after = map(only_row, (shape.key, shape.before, shape.after))
    single.write(rows, shape.key_columns, record[0], key, before, after)


class _Rows(single.RowStore):
    table: PostgresTable

    def __init__(self, session: Session, table: PostgresTable, key: Sequence[str], blaming: bool):
        self._session, self.table, self._key, self._blaming = session, table, key, blaming
        self._values: list[bytes | None] = []

    def stored(self, fields: Fields) -> Fields:
        row = {}
        for field, value in fields.items():
            name = self.table.column_of(field)
            (row[name],) = self.table.convert(field, [value])
            if self._blaming and not self.table.columns[name].codec.is_certain([row[name]]):
                self._check(field, name, row[name])
        return row

    def insert(self, row: Fields) -> None:
        table, values = self.table, ", ".join(self._mark(*item) for item in row.items())
        # Someone else may have added the row since the update missed it.
        may_upsert = table.has_index_on(self._key) and not table.checks_after_statements
        key = self._key if may_upsert and not table.has_triggers else ()
        conflict = statements.on_conflict(key, [c for c in row if not table.columns[c].is_fixed])
        self._send(f"{statements.insert(table, row)} VALUES ({values}) {conflict}")

    def update(self, match: Fields, values: Fields) -> bool:
        fixed = {c: value for c, value in values.items() if self.table.columns[c].is_fixed}
        if fixed and not self.exists(match, fixed) and self.exists(match):
            raise BadRecord(f'field "{min(fixed)}" would change a GENERATED ALWAYS identity')
        changes = [f"{quote(c)} = {self._mark(c, v)}" for c, v in values.items() if c not in fixed]
        if not changes:
            return self.exists(match)
        statement = f"UPDATE {self.table.own_rows} SET {', '.join(changes)}"
        if self._run(f"{statement} WHERE {self._where(match)}").command_tuples:
            return True
        return self.table.has_triggers and self.exists(match)  # one may have skipped the update

    def move(self, old_key: Fields, key: Fields) -> None:
        table = self.table
        if not any(table.columns[c].is_fixed and old_key[c] != key[c] for c in key):
            return super().move(old_key, key)
        names = [name for name, column in table.columns.items() if not column.is_computed]
        values = ", ".join(self._mark(c, key[c]) if c in key else quote(c) for c in names)
        delete = f"DELETE FROM {table.own_rows} WHERE {self._where(old_key)}"
        return self._send(
            f"WITH moved AS ({delete} RETURNING {quote_all(names)}) "
            f"{statements.insert(table, names)} SELECT {values} FROM moved"
        )

    def delete(self, match: Fields) -> None:
        self._send(f"DELETE FROM {self.table.own_rows} WHERE {self._where(match)}")

    def exists(self, *matches: Fields) -> bool:
        where = " AND ".join(map(self._where, matches))
        return bool(self._run(f"SELECT FROM {self.table.own_rows} WHERE {where} LIMIT 1").ntuples)

    def first(self, match: Fields) -> Fields | None:
        found = self._run(
            f"SELECT json_build_array({', '.join(_PLACE)}) FROM {self.table.own_rows} "
            f"WHERE {self._where(match)} LIMIT 1 FOR UPDATE"
        )
        place = found.ntuples and found.get_value(0, 0)
        return dict(zip(_PLACE, from_json(place), strict=True)) if place else None

    def _check(self, field: str, name: str, value: str) -> None:
        try:
            self._run(f"SELECT {self._mark(name, value)}")
        except psycopg.Error as error:
            if is_outage(error):
                raise
            declared = self.table.columns[name].declared
            raise BadRecord(
                f'field "{field}" ({declared}) is not valid text for its type'
            ) from None

    def _where(self, match: Fields) -> str:
        return " AND ".join(self._condition(*item) for item in match.items())

    def _condition(self, name: str, value: object) -> str:
        if value is None:
            return f"{quote(name)}::text IS NULL"  # without the cast, a composite of nulls is too
        if name in _PLACE:
            return f"{name} = {self._mark(name, value)}"
        column = self.table.columns[name]
        if name in self._key or column.codec.equality > Equality.NONE:
            return f"{quote(name)}::{column.codec.cast} = {self._mark(name, value)}"
        return f"{quote(name)}::text = {self._mark(name, value)}::{column.declared}::text"

    def _mark(self, name: str, value: object) -> str:
        """Makes the value a parameter of the next statement."""
        self._values.append(None if value is None else to_text(value).encode())
        return f"${len(self._values)}::{_PLACE.get(name) or self.table.columns[name].codec.cast}"

    def _send(self, statement: str) -> None:
        values, self._values = self._values, []
        self._session.send(statement, values)

    def _run(self, statement: str) -> PGresult:
        values, self._values = self._values, []
        return self._session.run(statement, values)
