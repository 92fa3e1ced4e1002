"""The publication. One that this connector made is kept in step; any other is only checked."""

import time
from collections.abc import Collection, Iterable

from psycopg import sql

from headrace import Fatal, Retry
from headrace.component import Context
from headrace.folder import Note
from headrace_postgres.connection import Connection
from headrace_postgres.source.config import PostgresSourceConfig
from headrace_postgres.source.tables import Table

_CLAIM = "Headrace reads this through the slot {} for the connector {}"
_PUBLICATIONS = """
SELECT pubname, coalesce(obj_description(oid, 'pg_publication'), ''),
       pubinsert AND pubupdate AND pubdelete AND pubtruncate
FROM pg_publication
"""
_TABLES = """
SELECT c.oid, c.oid::regclass::text FROM pg_publication_tables p, pg_namespace n, pg_class c
WHERE p.pubname = %(name)s AND n.nspname = p.schemaname
  AND (c.relnamespace, c.relname) = (n.oid, p.tablename)
UNION SELECT prrelid, prrelid::regclass::text FROM pg_publication_rel r, pg_publication p
WHERE p.pubname = %(name)s AND r.prpubid = p.oid AND p.pubviaroot
"""
# A table that is taken out and put back has an entry with another OID.
_ENTRIES = """
SELECT prrelid::text, r.oid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
WHERE pubname = %s
"""
_FILTERED = """
SELECT prrelid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
WHERE pubname = %s AND coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL
"""
_WRITERS_SECONDS = 30


class Publication:
    def __init__(self, connection: Connection, config: PostgresSourceConfig, context: Context):
        self._connection, self._name = connection, config.publication
        self._identifier = sql.Identifier(self._name)
        self._claim = _CLAIM.format(config.slot, context.connector_id)
        self._slot = config.slot
        self._note = Note(context.state_dir, "publication")
        self._look()

    def rival(self) -> str | None:
        """Another connector's claim on this publication or on this slot."""
        any_claim, same_slot = _CLAIM.partition("{}")[0], _CLAIM.format(self._slot, "")
        for name, (comment, _) in self._all.items():
            clashes = comment.startswith(any_claim if name == self._name else same_slot)
            if clashes and comment != self._claim:
                return f'the publication "{name}" says "{comment}"'
        return None

    def has_held(self, tables: Collection[Table]) -> bool:
        """Whether these have been in it ever since they were last covered."""
        earlier, present = self._note.load() or {}, self._entries()
        compared = {str(table.oid) for table in tables}.intersection(earlier, present)
        is_unbroken = all(earlier[oid] == present[oid] for oid in compared)
        return self._exists and is_unbroken and not self._lacks(tables)

    def cover(self, tables: Collection[Table]) -> None:
        """Afterwards, every change to these tables is in the stream or visible to a snapshot."""
        self._look()
        if self._exists and not self.is_ours:
            self._check(tables, self._lacks(tables))
        else:
            self._align(tables, self._lacks(tables))
        if (entries := self._entries()) != self._note.load():
            self._note.save(entries)

    def outwait_writers(self) -> None:
        """One that began before its table was published would be in neither snapshot nor stream."""
        execute, deadline = self._connection.execute, time.monotonic() + _WRITERS_SECONDS
        ((now,),) = execute("SELECT pg_current_xact_id()::text")
        running = "SELECT 1 WHERE pg_snapshot_xmin(pg_current_snapshot()) < %s::xid8"
        while execute(running, [now]).fetchone():
            if time.monotonic() > deadline:
                raise Retry("a new table's snapshot is waiting for older transactions to end")
            time.sleep(0.05)

    def drop(self) -> None:
        if self.is_ours:
            self._run("DROP PUBLICATION IF EXISTS {}")

    def _look(self) -> None:
        self._all = {row[0]: row[1:] for row in self._connection.execute(_PUBLICATIONS)}
        self._exists = self._name in self._all
        self.is_ours = self._exists and self._all[self._name][0] == self._claim

    def _align(self, tables: Collection[Table], missing: list[Table]) -> None:
        wanted = {table.oid for table in tables}
        with self._connection.transaction():
            if not self._exists:
                self._run("CREATE PUBLICATION {} WITH (publish_via_partition_root = true)")
                self._run("COMMENT ON PUBLICATION {} IS {}", sql.Literal(self._claim))
            for oid, quoted in self._published().items():
                if oid not in wanted:
                    self._run("ALTER PUBLICATION {} DROP TABLE ONLY {}", sql.SQL(quoted))
            for table in missing:
                self._run("ALTER PUBLICATION {} ADD TABLE ONLY {}", table.identifier)
        self._exists = self.is_ours = True

    def _check(self, tables: Collection[Table], missing: list[Table]) -> None:
        subject = f'the publication "{self._name}" is not this connector\'s own, and'
        alter = f"run: ALTER PUBLICATION {self._identifier.as_string()}"
        if any(table.is_partitioned for table in missing):
            fix = "SET (publish_via_partition_root = true), and add the table if it is missing"
            raise Fatal(f"{subject} does not publish a partitioned table as one; {alter} {fix}")
        if missing:
            names = ", ".join(table.identifier.as_string() for table in missing)
            raise Fatal(f"{subject} lacks a table; {alter} ADD TABLE {names}")
        if not self._all[self._name][1]:
            fix = "SET (publish = 'insert, update, delete, truncate')"
            raise Fatal(f"{subject} leaves out some kinds of change; {alter} {fix}")
        filtered = {oid for (oid,) in self._connection.execute(_FILTERED, [self._name])}
        for table in tables:
            if table.oid in filtered:
                raise Fatal(
                    f'{subject} has only some rows or columns of "{table.collection}", which a '
                    'snapshot would not match; give "logrepl.publicationName" another name'
                )

    def _lacks(self, tables: Iterable[Table]) -> list[Table]:
        published = self._published()
        return [table for table in tables if table.oid not in published]

    def _entries(self) -> dict[str, int]:
        return dict(self._connection.execute(_ENTRIES, [self._name]).fetchall())

    def _published(self) -> dict[int, str]:
        return dict(self._connection.execute(_TABLES, {"name": self._name}).fetchall())

    def _run(self, statement: str, *parts: sql.Composable) -> None:
        self._connection.execute(sql.SQL(statement).format(self._identifier, *parts))
