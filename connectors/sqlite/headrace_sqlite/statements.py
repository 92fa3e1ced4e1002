"""Statements that change many rows."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from headrace import Rows
from headrace.columns import DelimitedRows
from headrace.sql.names import quote, quote_all

_ROWS_PER_STATEMENT = 32


def delete(db: sqlite3.Connection, table: str, key: Sequence[str], keys: Iterable[Any]) -> None:
    match = " AND ".join(f"{quote(column)} = ?" for column in key)
    db.executemany(f"DELETE FROM {quote(table)} WHERE {match}", keys)


def upsert(db: sqlite3.Connection, table: str, key: Sequence[str], rows: Rows) -> None:
    columns = list(rows.columns.values())

    def parameters(starts: range) -> Iterator[Sequence[Any]]:
        width, count = len(columns), starts.step
        if count == 1:
            yield from zip(*(values[starts.start :] for values in columns), strict=True)
            return
        flat: list[Any] = [None] * (width * count)
        for start in starts:
            for index, values in enumerate(columns):
                flat[index::width] = values[start : start + count]
            yield flat

    _upsert(db, table, key, list(rows.columns), len(rows), parameters)


def upsert_text(
    db: sqlite3.Connection, table: str, key: Sequence[str], rows: DelimitedRows
) -> None:
    """Splits only one statement's rows at a time, so that the cells never leave the CPU's cache."""
    lines, separator = rows.lines, rows.separator

    def parameters(starts: range) -> Iterator[Sequence[str]]:
        return (separator.join(lines[i : i + starts.step]).split(separator) for i in starts)

    _upsert(db, table, key, rows.names, len(rows), parameters)


def _upsert(
    db: sqlite3.Connection,
    table: str,
    key: Sequence[str],
    columns: Sequence[str],
    length: int,
    parameters: Callable[[range], Iterable[Sequence[Any]]],
) -> None:
    """`parameters` gives, for each start, the values of the rows up to the next, row after row."""
    on_conflict = ""
    if key:
        changed = [quote(column) for column in columns if column not in key]
        changes = ", ".join(f"{column} = excluded.{column}" for column in changed)
        action = f"UPDATE SET {changes}" if changed else "NOTHING"
        on_conflict = f"ON CONFLICT ({quote_all(key)}) DO {action}"
    # OR FAIL spares SQLite a journal for each statement.
    insert = f"INSERT OR FAIL INTO {quote(table)} ({quote_all(columns)}) VALUES"
    row = f"({', '.join('?' * len(columns))})"
    fitting = db.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // len(columns)
    start = 0
    for count in (min(_ROWS_PER_STATEMENT, fitting) or 1, 1):
        if starts := range(start, length - count + 1, count):
            db.executemany(f"{insert} {', '.join([row] * count)} {on_conflict}", parameters(starts))
            start = starts[-1] + count
