"""Tables as they are in the file, and their growth to fit the records."""

import os
import re
import sqlite3
import string
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from headrace.changes import BadRecord
from headrace_sqlite.values import Affinity, affinity_of

RAW_KEY = "_key"
"""The column for a key that has no fields."""
RAW_PAYLOAD = "_payload"

_RULES = re.compile(r"\b(CHECK|COLLATE|NOT|STRICT|TRIGGER|UNIQUE)\b", re.IGNORECASE)
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@lru_cache(4096)
def fold_case(name: str) -> str:
    """SQLite ignores the case of names, but only of their ASCII letters."""
    return name.translate(_LOWER_ASCII)


@lru_cache(4096)
def quote(name: str) -> str:
    if "\0" in name:
        raise BadRecord(f"the name {name!r} holds a NUL character, which SQLite cannot take")
    return '"' + name.replace('"', '""') + '"'


def quote_all(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


@dataclass
class Table:
    """Column names are case-folded throughout."""

    name: str
    columns: dict[str, Affinity]
    generated: set[str]
    primary_key: tuple[str, ...]
    unique_keys: list[tuple[str, ...]]
    has_rules: bool
    """Whether constraints, collations or triggers must see every change, in order."""

    def key_for(self, key_fields: Collection[str]) -> tuple[str, ...] | None:
        """The columns that identify a record with such a key. None if that needs a new index."""
        wanted = set(map(fold_case, key_fields))
        for columns in self.unique_keys:
            if set(columns) == wanted:
                return columns
        if self.primary_key and set(self.primary_key) < wanted:
            extra = min(wanted.difference(self.primary_key))
            raise BadRecord(f'the primary key lacks the key field "{extra}", so rows would merge')
        return self.primary_key or (None if wanted else ())

    def others(self, columns: Collection[str]) -> list[str]:
        """The columns that a full image with only these fields clears."""
        kept = {*columns, *self.generated, *self.primary_key}
        return [name for name in self.columns if name not in kept]


class Schema:
    """The tables, as seen within one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._tables: dict[str, Table | None] = {}

    def forget(self) -> None:
        self._tables.clear()

    def find(self, name: str) -> Table | None:
        if not name:
            raise BadRecord('the record has no collection to name its table; set "table"')
        if name not in self._tables:
            self._tables[name] = self._read(name)
        return self._tables[name]

    def prepare(
        self, name: str, key_fields: Sequence[str], fields: Sequence[str]
    ) -> tuple[Table, tuple[str, ...]]:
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

    def _alter(self, name: str, statement: str) -> Table:
        self.db.execute(statement)
        self.forget()
        table = self.find(name)
        assert table
        return table

    def _read(self, name: str) -> Table | None:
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
        return Table(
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
