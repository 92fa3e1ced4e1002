"""The tables that the settings name, as the catalog has them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from psycopg import sql

from headrace_postgres.connection import Connection

# The key is the replica identity's index; or, where that is FULL, a primary key that always holds.
_TABLES = """
SELECT c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind = 'p', c.relispartition,
       c.relpersistence = 'p', c.relreplident::text,
       ARRAY(SELECT a.attname::text
             FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k(number, place), pg_attribute a
             WHERE i.indrelid = c.oid AND i.indimmediate AND i.indisvalid
               AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
               AND a.attrelid = c.oid AND a.attnum = k.number AND k.place <= i.indnkeyatts
             ORDER BY k.place),
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> ''),
       (SELECT min(p.oid::regclass::text) FROM pg_partition_tree(c.oid) t, pg_class p
        WHERE c.relkind = 'p' AND p.oid = t.relid AND t.isleaf AND p.relreplident <> c.relreplident)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384
ORDER BY 2, 3
"""
_PART = r'"(?:[^"]|"")+"|[^".]+'
_QUALIFIED = re.compile(rf"(?:({_PART})\.)?({_PART})")


class Table(NamedTuple):
    oid: int
    schema: str
    name: str
    is_on_the_search_path: bool
    is_partitioned: bool
    is_partition: bool
    is_logged: bool
    identity: str
    key: list[str]
    generated: list[str]
    odd_partition: str | None
    """One whose replica identity is not that of the whole."""

    @property
    def collection(self) -> str:
        return collection_of(self.schema, self.name)

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.name)

    @property
    def rows(self) -> sql.Composable:
        """What to select from: with its partitions, but without tables that inherit from it."""
        return sql.SQL("{}" if self.is_partitioned else "ONLY {}").format(self.identifier)

    @property
    def problem(self) -> str | None:
        """Why it must not be published. Without an identity, its updates and deletes would fail."""
        alter = f"ALTER TABLE {self.identifier.as_string()}"
        if not self.is_logged:
            return f"is unlogged, so its changes cannot be read; run: {alter} SET LOGGED"
        if not self.key and self.is_partitioned:  # a later partition would have no identity
            return f"is partitioned and has no primary key; run: {alter} ADD PRIMARY KEY (...)"
        if self.identity == "n" or not (self.key or self.identity == "f"):
            return f"has no replica identity; run: {alter} REPLICA IDENTITY FULL"
        if not set(self.key).isdisjoint(self.generated):
            return "has a generated column in its key, which PostgreSQL does not replicate"
        if self.odd_partition:
            identity = {"f": "FULL", "i": "USING INDEX ..."}.get(self.identity, "DEFAULT")
            statement = f"ALTER TABLE {self.odd_partition} REPLICA IDENTITY {identity}"
            return f"has a partition with another replica identity; run: {statement}"
        return None


def collection_of(schema: str, name: str) -> str:
    return name if schema == "public" else f"{schema}.{name}"


def all_tables(connection: Connection) -> list[Table]:
    return list(map(Table._make, connection.execute(_TABLES)))


def matching(typed: str, tables: Sequence[Table]) -> list[Table]:
    """The exact name goes first. Without quotes, another letter case will do if only one fits."""
    parts = _QUALIFIED.fullmatch(typed)
    schema, name = parts.groups() if parts else (None, typed)
    for fold in (False, True):
        if name == "*":
            in_schema = [t for t in tables if _is_spelled(t.schema, schema or "public", fold)]
            if in_schema:
                return [table for table in in_schema if not table.is_partition]
        found = [
            table
            for table in tables
            if _is_spelled(table.name, name, fold)
            and (_is_spelled(table.schema, schema, fold) if schema else table.is_on_the_search_path)
        ]
        if len(found) == 1:
            return found
    return []


def _is_spelled(name: str, typed: str, fold: bool) -> bool:
    if typed.startswith('"'):
        return name == typed[1:-1].replace('""', '"')
    return name.lower() == typed.lower() if fold else name == typed
