"""Statements that change many rows. Each takes one array for each column."""

from collections.abc import Collection, Iterable, Sequence

from headrace.sql.names import quote, quote_all
from headrace_postgres.destination.table import PostgresTable


def delete(table: PostgresTable, key: Sequence[str]) -> str:
    given, match = _given(table, key), _match(table, key)
    return f"DELETE FROM {table.own_rows} t USING ({given}) given WHERE {match}"


def upsert(table: PostgresTable, key: Sequence[str], columns: Collection[str]) -> str:
    """Takes the rows in order. With no key, it only inserts."""
    return f"{insert(table, columns)} {_given(table, columns)} {on_conflict(key, columns)}"


def merge(table: PostgresTable, key: Sequence[str], columns: Collection[str]) -> str:
    """Updates the rows that are there and inserts the others, in no order.

    Unlike ON CONFLICT, it proposes no new row for an old one, which would have to be complete.
    """
    match, changes = _match(table, key), _assignments(key, columns, "given")
    update = f", updated AS (UPDATE {table.own_rows} t SET {changes} FROM given WHERE {match})"
    return (
        f"WITH given AS ({_given(table, columns)}){update if changes else ''} "
        f"{insert(table, columns)} SELECT * FROM given "
        f"WHERE NOT EXISTS (SELECT FROM {table.own_rows} t WHERE {match})"
    )


def insert(table: PostgresTable, columns: Iterable[str]) -> str:
    return (
        f"INSERT INTO {table.identifier} AS target ({quote_all(columns)}) OVERRIDING SYSTEM VALUE"
    )


def on_conflict(key: Sequence[str], columns: Iterable[str]) -> str:
    changes = _assignments(key, columns, "excluded")
    action = f"UPDATE SET {changes}" if changes else "NOTHING"
    return f"ON CONFLICT ({quote_all(key)}) DO {action}" if key else ""


def _assignments(key: Sequence[str], columns: Iterable[str], source: str) -> str:
    return ", ".join(f"{quote(c)} = {source}.{quote(c)}" for c in columns if c not in key)


def _match(table: PostgresTable, key: Sequence[str]) -> str:
    # The cast is for a domain over an enum, which has no `=` of its own.
    casts = {quote(column): table.columns[column].codec.cast for column in key}
    return " AND ".join(f"t.{name}::{cast} = given.{name}" for name, cast in casts.items())


def _given(table: PostgresTable, columns: Iterable[str]) -> str:
    """In the select list, the arrays are unnested in step and without a copy."""
    items = []
    for number, column in enumerate(columns, 1):
        codec = table.columns[column].codec
        sent_as = "text" if codec.is_array or codec.delimiter != "," else codec.cast
        items.append(f"unnest(${number}::{sent_as}[])::{codec.cast} AS {quote(column)}")
    return "SELECT " + ", ".join(items)
