"""The rows of a table, in the order of its key, from any row on."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from psycopg import sql

from headrace import Batch, Fatal, Operation, Record, Rows
from headrace.columns import NumberedPositions
from headrace.record import COLLECTION
from headrace_postgres.connection import Connection
from headrace_postgres.source.copying import Copy
from headrace_postgres.source.tables import Table
from headrace_postgres.source.values import Reader, Readers

log = logging.getLogger(__name__)

# The stream has no generated columns, so neither has the snapshot.
_COLUMNS = """
SELECT attname, atttypid, attnotnull,
       CASE typcategory WHEN 'C' THEN '::' || atttypid::regtype::text ELSE '' END
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum
"""
# ORDER BY finds a type's own order anywhere, but `>` only on the search path. Without this, a
# key such as citext would be sorted one way and compared another, and rows would be skipped.
_FIND_OPERATORS = """
SELECT set_config('search_path', concat_ws(', ', nullif(current_setting('search_path'), ''),
                  string_agg(opcnamespace::regnamespace::text, ', ')), true)
FROM pg_index JOIN pg_opclass o ON o.oid = ANY (indclass)
WHERE indrelid = %s AND opcnamespace <> 'pg_catalog'::regnamespace
"""
_SILENCE_SECONDS = 600
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True))
_NULL = "\\N"


def split_columns(lines: Sequence[bytes], width: int) -> list[Sequence[str]]:
    """The cells of COPY's text format, still escaped."""
    cells = b"".join(lines).decode().replace("\n", "\t").split("\t")
    return [cells[index:-1:width] for index in range(width)]


def unescape(cells: Sequence[str]) -> Sequence[str | None]:
    if "\\" not in "".join(cells):
        return cells
    return [
        cell if "\\" not in cell else None if cell == _NULL else _ESCAPE.sub(_character, cell)
        for cell in cells
    ]


def _character(escape: re.Match[str]) -> str:
    return _ESCAPED.get(escape[1], escape[1])


class TableCopy:
    """A cursor is the names of the ordering columns, and then a row's cells for them."""

    def __init__(self, connection: Connection, table: Table, ordering: str, readers: Readers):
        self._table = table
        columns = connection.execute(_COLUMNS, [table.oid]).fetchall()
        self._readers: dict[str, Reader] = {name: readers(oid) for name, oid, *_ in columns}
        self._casts = {name: cast for name, *_, cast in columns}  # a composite's literal needs one
        if ordering and ordering not in [name for name, _, not_null, _ in columns if not_null]:
            raise Fatal(
                f'setting "orderingColumn": the table "{table.collection}" has no column '
                f'"{ordering}" that is NOT NULL'
            )
        self._order = list(dict.fromkeys(filter(None, [ordering, *table.key]))) if table.key else []
        self._prefix = f"{'/'.join(self._order)}=".encode()
        self._rows_read = 0

    def read(
        self, connection: Connection, cursor: bytes | None, pace: Callable[[], tuple[int, float]]
    ) -> Iterator[Batch]:
        """`pace` gives each batch's limit and timeout."""
        if cursor:
            connection.execute(_FIND_OPERATORS, [self._table.oid])
        copy = Copy(connection, self._statement(cursor), _SILENCE_SECONDS)
        while not copy.ended:
            lines = copy.receive(*pace())
            try:
                batch = self._batch(lines)
            except UnicodeDecodeError:
                runs = groupby(lines, _is_utf8)
                batch = Batch.join([(self._batch if ok else self._bad)(list(r)) for ok, r in runs])
            yield batch
        copy.finish()
        connection.execute("RESET client_encoding")

    def _statement(self, cursor: bytes | None) -> bytes:
        def listed(names: Sequence[str]) -> sql.Composable:
            return sql.SQL(", ").join(map(sql.Identifier, names))

        table = self._table
        query = sql.SQL("SELECT {} FROM {}").format(listed(list(self._readers)), table.rows)
        if cursor and self._order and cursor.startswith(self._prefix):
            cells = cursor.removeprefix(self._prefix).decode(errors="surrogateescape").split("\t")
            literals = ", ".join(
                "'" + str(cell).replace("'", "''") + "'" + self._casts[name]
                for name, cell in zip(self._order, unescape(cells), strict=True)
            )
            query += sql.SQL(" WHERE ({}) > ({})").format(listed(self._order), sql.SQL(literals))
        elif cursor:
            log.warning('"%s" has no key to resume by, so it is copied again', table.collection)
        if self._order:
            query += sql.SQL(" ORDER BY {}").format(listed(self._order))
        return f"COPY ({query.as_string()}) TO STDOUT".encode(errors="surrogateescape")

    def _batch(self, lines: Sequence[bytes]) -> Batch:
        cells = dict(zip(self._readers, split_columns(lines, len(self._readers)), strict=True))
        columns = {name: self._readers[name].read(unescape(cells[name])) for name in cells}
        key = self._table.key
        return Batch.uniform(
            self._cursors(cells, columns, len(lines)),
            Operation.SNAPSHOT,
            {COLLECTION: self._table.collection},
            Rows({name: columns[name] for name in key}) if key else [None] * len(lines),
            Rows(columns) if columns else [{}] * len(lines),
        )

    def _cursors(
        self, cells: dict[str, Sequence[str]], columns: dict[str, Sequence[Any]], count: int
    ) -> Sequence[bytes]:
        self._rows_read += count
        if not self._order:
            numbers = range(self._rows_read - count, self._rows_read)
            return NumberedPositions([self._prefix] * count, numbers)
        if len(self._order) == 1 and self._readers[self._order[0]].parse is int:
            return NumberedPositions([self._prefix] * count, columns[self._order[0]])
        keys = map("\t".join, zip(*map(cells.__getitem__, self._order), strict=True))
        return list(map(self._prefix.__add__, map(str.encode, keys)))

    def _bad(self, lines: Sequence[bytes]) -> Batch:
        collection = self._table.collection
        records = []
        for line in lines:
            cells = dict(zip(self._readers, line[:-1].split(b"\t"), strict=True))
            key = b"\t".join(map(cells.__getitem__, self._order)) or b"%d" % self._rows_read
            self._rows_read += 1
            reason = f'a row of "{collection}" is not UTF-8 text'
            records.append(
                Record.unreadable(self._prefix + key, line, reason, {COLLECTION: collection})
            )
        return Batch.of(records)


def _is_utf8(line: bytes) -> bool:
    return line.decode(errors="replace").encode() == line
