"""Tables as they are in the file, and their growth to fit the records."""

import os
import re
import sqlite3
import string
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from headrace.changes import BadRecord
from headrace.sql.names import quote, quote_all
from headrace.sql.table import NO_COLLECTION, Table
from headrace_sqlite.values import Affinity, affinity_of, convert_column

RAW_KEY = "_key"
"""The column for a key that has no fields."""
RAW_PAYLOAD = "_payload"

_RULES = re.compile(r"\b(CHECK|COLLATE|NOT|STRICT|TRIGGER|UNIQUE)\b", re.IGNORECASE)
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@lru_cache(4096)
def fold_case(name: str) -> str:
    """SQLite ignores the case of names, but only of their ASCII letters."""
    return name.translate(_LOWER_ASCII)


@dataclass(eq=False)
class SqliteTable(Table[Affinity]):
    """Column names are case-folded throughout."""

    has_rules: bool
    """Whether constraints, collations or triggers must see every change, in order."""

    def column_of(self, field: str) -> str:
        return fold_case(field)

    def convert(self, field: str, values: Sequence[Any]) -> Sequence[Any]:
        return convert_column(values, self.columns[fold_case(field)], field)


class Schema:
    """The tables, as seen within one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._tables: dict[str, SqliteTable | None] = {}

    def forget(self) -> None:
        self._tables.clear()

    def find(self, name: str) -> SqliteTable | None:
        if not name:
            raise BadRecord(NO_COLLECTION)
        if name not in self._tables:
            self._tables[name] = self._read(name)
        return self._tables[name]

    def prepare(
        self, name: str, key_fields: Sequence[str], fields: Sequence[str]
    ) -> tuple[SqliteTable, tuple[str, ...]]:
        """Makes the table fit records with these fields. Returns it, and the key to write by."""
        table = self.find(name)
        if table is None:
            # With no declared type, SQLite stores every value exactly as it is given.
            columns = quote_all(_distinct([*key_fields, *fields]))
            if not columns:
                raise BadRecord("the record has no fields")
            key = f", PRIMARY KEY ({quote_all(key_fields)})" if key_fields else ""
            table = self._alter(name, f"CREATE TABLE {quote(name)} ({columns}{key})")
        key_columns = table.key_for(key_fields)
        # A raw key is not data, so it gets a column only if rows are to be found by it.
        stored = [f for f in key_fields if f != RAW_KEY or key_columns is None]
        for field in (*stored, *fields):
            if fold_case(field) not in table.columns:
                if field == RAW_PAYLOAD and table.primary_key != (RAW_KEY,):
                    raise BadRecord("the payload is not a JSON object")
                table = self._alter(name, f"ALTER TABLE {quote(name)} ADD COLUMN {quote(field)}")
        if key_columns is None:
            key_columns = tuple(map(fold_case, key_fields))
            index = quote(
                f"{name}_key_{os.urandom(4).hex()}"
            )  # a renamed table keeps its index's name
            create = f"CREATE UNIQUE INDEX {index} ON {quote(name)} ({quote_all(key_columns)})"
            try:
                table = self._alter(name, create)
            except sqlite3.IntegrityError:
                raise BadRecord(f"its rows repeat the key {quote_all(key_columns)}") from None
        return table, key_columns

    def _alter(self, name: str, statement: str) -> SqliteTable:
        self.db.execute(statement)
        self.forget()
        table = self.find(name)
        assert table
        return table

    def _read(self, name: str) -> SqliteTable | None:
        columns = self.db.execute(f"PRAGMA table_xinfo({quote(name)})").fetchall()
        if not columns:
            return None
        strict = any(row[5] for row in self.db.execute(f"PRAGMA table_list({quote(name)})"))
        indexes = self.db.execute(
            'SELECT name FROM pragma_index_list(?) WHERE "unique" AND NOT partial', [name]
        ).fetchall()
        query = "SELECT name FROM pragma_index_info(?)"
        indexed = [[column for (column,) in self.db.execute(query, index)] for index in indexes]
        definitions = self.db.execute(
            "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql NOT NULL",
            [name],
        )
        return SqliteTable(
            name,
            {fold_case(row[1]): affinity_of(row[2], strict) for row in columns},
            {fold_case(row[1]) for row in columns if row[6]},
            tuple(fold_case(row[1]) for row in columns if row[5]),
            # An index on an expression has no name for it.
            [tuple(map(fold_case, names)) for names in indexed if None not in names],
            any(_RULES.search(sql) for (sql,) in definitions),
        )


def check_distinct(fields: Collection[str]) -> None:
    if len(set(map(fold_case, fields))) < len(fields):
        clash = next(name for name in fields if name not in _distinct(fields))
        raise BadRecord(
            f'field "{clash}" differs from another only in case, so they share a column'
        )


def _distinct(names: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(fold_case(name), name)
    return list(first.values())
