"""The source: its connections, and what the shared policy asks of it."""

import contextlib
import time
from collections.abc import Iterator, Sequence

import psycopg
from psycopg import sql

from headrace import Batch, Fatal, Retry
from headrace.cdc import ChangeSource, Event, HistoryGone, Reconnect, Start
from headrace.values import as_fields
from headrace_postgres.connection import Connection, check_url, connect, translating_errors
from headrace_postgres.source import pgoutput
from headrace_postgres.source.config import USUAL_SLOT, PostgresSourceConfig
from headrace_postgres.source.copying import Copy
from headrace_postgres.source.decoder import Decoder
from headrace_postgres.source.publication import Publication
from headrace_postgres.source.selection import Selection, note_of_departures, note_of_tables
from headrace_postgres.source.slot import Slot, spell_lsn, token_of
from headrace_postgres.source.snapshot import TableCopy
from headrace_postgres.source.values import Readers
from headrace_postgres.source.views import Views

_SERVER = """
SELECT system_identifier, current_database(), current_setting('wal_level') FROM pg_control_system()
"""
# A policy that hides rows must fail the snapshot, not thin it out.
_FOR_READING = """
    SET row_security = off; SET idle_in_transaction_session_timeout = 0;
    SET statement_timeout = '{}s'; SET lock_timeout = '{}s'
"""
_REWRITTEN = """
SELECT 1 FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relfilenode NOT IN (0, pg_relation_filenode(c.oid))
"""
_STATEMENT_SECONDS, _LOCK_SECONDS, _GRACE_SECONDS = 60, 600, 30
_SILENCE_SECONDS = 60
_CATALOG_SECONDS = 2
_CONDUITS_STREAM = 2


class PostgresSource(ChangeSource[PostgresSourceConfig]):
    def configure(self, config: PostgresSourceConfig) -> None:
        check_url(config.url)
        self._connections = contextlib.ExitStack()

    def on_created(self) -> None:
        super().on_created()
        note_of_tables(self.context).delete()
        note_of_departures(self.context).delete()

    @translating_errors()
    def on_deleted(self) -> None:
        if self.config.auto_cleanup:
            with connect(self.config.url) as connection:
                publication = Publication(connection, self.config, self.context)
                has_run = publication.is_ours or note_of_tables(self.context).load()
                # The usual slot may be another pipeline's, as `begin` has then said.
                if (has_run or self.config.slot != USUAL_SLOT) and not publication.rival():
                    Slot(connection, self.config.slot).drop()
                    publication.drop()

    @translating_errors()
    def connect(self) -> str:
        self._stream: Copy | None = None
        self._copier: Connection | None = None
        self._copier_is_exact = self._is_settled = False
        self._confirmed = 0
        self._catalog = self._open(_STATEMENT_SECONDS)
        ((server, database, wal_level),) = self._catalog.execute(_SERVER)
        if wal_level != "logical":
            raise Fatal("run ALTER SYSTEM SET wal_level = logical, and restart PostgreSQL")
        self._slot, self._views = Slot(self._catalog, self.config.slot), Views(self.context)
        self._selection = Selection(self._catalog, self.config, self.context)
        self._selection.check()
        self._publication = Publication(self._catalog, self.config, self.context)
        if rival := self._publication.rival():
            raise Fatal(
                f'{rival}; give this connector its own "logrepl.publicationName" and '
                '"logrepl.slotName"'
            )
        self._is_published = self._publication.has_held(self._selection.familiar)
        return f"postgres/{server}/{database}/{self.config.slot}"

    def collections(self) -> Sequence[str]:
        """With the OID, so that a table which is made anew is copied anew."""
        return [f"{oid} {table.collection}" for oid, table in self._selection.tables.items()]

    @translating_errors()
    def adopt(self, position: bytes) -> tuple[bytes, bool] | None:
        """Conduit's connector has confirmed to the slot whatever was acked."""
        if not isinstance(kind := (as_fields(position) or {}).get("type"), int):
            return None
        return token_of(self._slot.confirmed() or 0), kind == _CONDUITS_STREAM

    @translating_errors()
    def begin(self, start: Start) -> bytes:
        config, oldest = self.config, self._slot.confirmed()
        is_ours = self._publication.is_ours or self._selection.has_run_before or self._is_settled
        if oldest and not (is_ours or config.resume_reset):
            if config.slot == USUAL_SLOT:
                raise Fatal(
                    f'the slot "{config.slot}" exists, and may be another pipeline\'s; set '
                    '"logrepl.slotName", or else "resumeReset" to take the slot over'
                )
            start = "OLDEST"  # it was made for this connector, in order to keep those changes
        # The log before a gap in the publication cannot be decoded.
        keeps_slot = start == "OLDEST" and (self._is_published or not is_ours)
        self._settle()
        self._is_published, self._confirmed = True, 0
        self._views.forget()
        self._end_copying()
        if oldest and keeps_slot:
            return token_of(oldest)
        self._slot.drop()
        with self._open(0, replication="database") as replication:
            created = self._slot.create(replication)
            if config.takes_snapshot:
                self._begin_copying(created.snapshot)
        return token_of(created.lsn)

    def snapshot(self, collection: str, cursor: bytes | None, token: bytes) -> Iterator[Batch]:
        table = self._selection.tables[int(collection.split()[0])]
        with translating_errors():
            self._check_history(token)
            if not self._copier:
                self._publication.outwait_writers()
            copier = self._copier or self._begin_copying(None)
            if not (table.key or self._copier_is_exact):
                self._views.record(table.oid, copier)
            rows = TableCopy(copier, table, self.config.ordering_column, Readers(self._catalog))
            most = self.config.fetch_size
            yield from rows.read(copier, cursor, lambda: (min(self.limit, most), self.timeout))

    def stream(self, token: bytes) -> Iterator[Event]:
        try:
            with translating_errors():
                yield from self._follow(token)
        finally:
            self._stream = None

    def confirm(self, token: bytes) -> None:
        self._confirmed = max(self._confirmed, int(token))
        self._report(wants_answer=False)

    def keep_alive(self) -> None:
        """The answer says how far the log has moved, and that the server is alive."""
        self._report(wants_answer=True)

    def disconnect(self) -> None:
        self._connections.close()

    def _follow(self, token: bytes) -> Iterator[Event]:
        self._end_copying()
        self._check_history(token)
        selection, lsn = self._selection, int(token)
        decoder = Decoder(
            self._catalog, selection.tables, selection.departed(lsn), self._views, lsn
        )
        publication = sql.Identifier(self.config.publication).as_string().replace("'", "''")
        command = (
            f'START_REPLICATION SLOT "{self.config.slot}" LOGICAL {spell_lsn(lsn)} '
            f"(proto_version '1', publication_names '{publication}')"
        )
        with contextlib.closing(self._open(0, replication="database")) as replication:
            self._stream = stream = Copy(replication, command.encode(), _SILENCE_SECONDS)
            checked_at = time.monotonic()
            while not stream.ended:
                # A change takes one message, or three if it has a transaction to itself.
                yield from decoder.decode(stream.receive(2 * self.limit, self.timeout))
                if decoder.answer_is_wanted:
                    decoder.answer_is_wanted = False
                    self._report(wants_answer=False)
                if time.monotonic() - checked_at > _CATALOG_SECONDS:
                    if selection.is_outdated():
                        raise Reconnect("the tables have changed")
                    if not self._publication.has_held(selection.tables.values()):
                        raise Reconnect("the publication has changed")
                    checked_at = time.monotonic()
            try:
                stream.finish()
            except psycopg.errors.UndefinedObject:
                self._is_published = False
                raise HistoryGone(self._unpublished()) from None
        raise Retry("PostgreSQL has ended the replication stream")

    def _check_history(self, token: bytes) -> None:
        self._slot.check_reaches(int(token))
        if not self._is_published:
            raise HistoryGone(self._unpublished())
        if not self._is_settled:
            self._selection.carry_on()  # first, so that a rename can be taken back with no gap
            self._settle()

    def _settle(self) -> None:
        self._publication.cover(self._selection.tables.values())
        self._selection.remember()
        self._is_settled = True

    def _unpublished(self) -> str:
        return f'the publication "{self.config.publication}" was missing, or lacked a table'

    @translating_errors()
    def _report(self, wants_answer: bool) -> None:
        if self._stream:
            self._stream.send(pgoutput.status(self._confirmed, wants_answer))

    def _begin_copying(self, exported_view: str | None) -> Connection:
        self._copier = copier = self._open(0)
        self._copier_is_exact = bool(exported_view)
        # Sorting a whole table would take long, and disk, before the first row came.
        copier.execute("SET enable_sort = off; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        if exported_view:
            copier.execute(sql.SQL("SET TRANSACTION SNAPSHOT {}").format(exported_view))
        # To an older view, a table that is rewritten by ALTER TABLE looks empty.
        for table in self._selection.tables.values():
            copier.execute(sql.SQL("LOCK {} IN ACCESS SHARE MODE").format(table.rows))
        if copier.execute(_REWRITTEN).fetchone():
            raise Reconnect("a table was rewritten")
        return copier

    def _end_copying(self) -> None:
        if self._copier:
            self._copier.close()
            self._copier = None

    def _open(self, statement_seconds: int, **overrides: str) -> Connection:
        """With 0, a statement has no limit, but each of its waits for a lock has."""
        patience = (statement_seconds or _LOCK_SECONDS) + _GRACE_SECONDS
        connection = connect(self.config.url, patience, **overrides)
        self._connections.callback(connection.close)
        connection.execute(_FOR_READING.format(statement_seconds, _LOCK_SECONDS))
        return connection
