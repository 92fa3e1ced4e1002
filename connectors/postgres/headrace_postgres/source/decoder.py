"""From the messages of the replication stream to events, in their order."""

import math
import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import psycopg
from psycopg import sql

from headrace import Batch, Record
from headrace.cdc import Event, Quiet, Terminate
from headrace.columns import MetadataColumns, group_indexes, is_uniform, select
from headrace.record import COLLECTION, CREATED_AT
from headrace_postgres.connection import Connection
from headrace_postgres.source import pgoutput
from headrace_postgres.source.changes import Shape
from headrace_postgres.source.pgoutput import (
    BEGIN,
    COMMIT,
    KEEPALIVE,
    KIND,
    RELATION,
    TRUNCATE,
    Malformed,
)
from headrace_postgres.source.slot import token_of
from headrace_postgres.source.tables import Table
from headrace_postgres.source.values import Readers
from headrace_postgres.source.views import Views

_CHANGES = frozenset((pgoutput.INSERT, pgoutput.UPDATE, pgoutput.DELETE))
_IS_RUNNING = "SELECT 1 FROM pg_locks WHERE transactionid = %s::text::xid"
_VISIBILITY_SECONDS = 30
_MOST_LOOKED_UP = 2**22


class _TooLarge(Exception):
    """The changes are small, but the values that they lack are too many bytes for one batch."""


class Transaction(NamedTuple):
    token: bytes
    created_at: str
    lsn: int
    xid: int


class Decoder:
    """A change's token is the place of its commit: only those rise when transactions overlap."""

    def __init__(
        self,
        connection: Connection,
        tables: Mapping[int, Table],
        departed: Mapping[int, str],
        views: Views,
        lsn: int,
    ) -> None:
        self._connection, self._tables, self._views = connection, tables, views
        names = {oid: table.collection for oid, table in tables.items()}
        # Where a new table has taken the name, its snapshot has superseded the old one's changes.
        self._collections = {o: n for o, n in departed.items() if n not in names.values()} | names
        self._readers = Readers(connection)
        self._shapes: dict[int, Shape] = {}
        self._transaction: Transaction | None = None
        self._reached = lsn
        self._room = math.inf
        self.answer_is_wanted = False

    def decode(self, messages: Sequence[bytes]) -> Iterator[Event]:
        """Raises Malformed."""
        changes: list[bytes] = []
        owners: list[Transaction] = []
        transaction = self._transaction
        for message in messages:
            try:
                if message[0] == KEEPALIVE:
                    lsn, wants_answer = pgoutput.keepalive(message)
                    self.answer_is_wanted |= wants_answer
                    self._reached = self._reached if transaction else max(self._reached, lsn)
                    continue
                if (kind := message[KIND]) in _CHANGES and transaction is not None:
                    changes.append(message)
                    owners.append(transaction)
                    continue
                if kind == BEGIN:
                    lsn, microseconds, xid = pgoutput.begin(message)
                    fields = token_of(lsn), f"{microseconds}000", lsn, xid
                    transaction = tuple.__new__(Transaction, fields)
                    continue
                if kind == COMMIT:
                    transaction, self._reached = None, pgoutput.commit_end(message)
                    continue
            except struct.error, IndexError:
                raise Malformed("message") from None
            if kind in (RELATION, TRUNCATE) and transaction:
                yield from self._batches(changes, owners)
                changes, owners = [], []
                yield from self._note(message, transaction)
            elif kind not in pgoutput.IGNORED:
                raise Malformed(f"message of kind {chr(kind)!r}")
        self._transaction = transaction
        batch = None
        for batch in self._batches(changes, owners):
            yield batch
        if not batch:
            yield Quiet(None if transaction else token_of(self._reached))

    def _note(self, message: bytes, transaction: Transaction) -> Iterator[Terminate]:
        if message[KIND] == TRUNCATE:
            for oid in pgoutput.truncated(message):
                if name := self._collections.get(oid):
                    yield Terminate(transaction.token, f'the table "{name}" was truncated')
        elif (relation := pgoutput.relation(message)).oid in self._collections:
            table = self._tables.get(relation.oid)
            self._shapes[relation.oid] = Shape(relation, table.key if table else [], self._readers)

    def _batches(self, changes: list[bytes], owners: list[Transaction]) -> Iterator[Batch]:
        start, size = 0, len(changes)
        while start < len(changes):
            self._room = _MOST_LOOKED_UP if size > 1 else math.inf
            try:
                batch = self._records(changes[start : start + size], owners[start : start + size])
            except _TooLarge:
                size //= 2
                continue
            start += size
            if batch:
                yield batch

    def _records(self, changes: list[bytes], owners: list[Transaction]) -> Batch | None:
        heads = list(map(itemgetter(pgoutput.HEAD), changes))
        groups: Mapping[bytes, Sequence[int]]
        groups = dict.fromkeys(heads[:1], range(len(heads)))
        if not is_uniform(heads):
            groups = group_indexes(heads)
        parts = []
        for head, indexes in groups.items():
            oid = pgoutput.table_of(head)
            if view := self._views.of(oid):
                indexes = [i for i in indexes if not view.shows(owners[i].xid, owners[i].lsn)]
            if indexes and oid in self._collections:
                parts += self._group(oid, indexes, changes, owners)
        return Batch.interleave(parts) if parts else None

    def _group(
        self, oid: int, indexes: Sequence[int], changes: list[bytes], owners: list[Transaction]
    ) -> list[tuple[Sequence[int], Batch]]:
        if oid not in self._shapes:
            raise Malformed("change")
        collection = self._collections[oid]
        lookup = partial(self._look_up, oid, select(owners, indexes))
        try:
            sources, *columns = self._shapes[oid].decode(select(changes, indexes), lookup)
        except UnicodeDecodeError, psycopg.errors.CharacterNotInRepertoire:
            if len(indexes) > 1:
                halves = indexes[: len(indexes) // 2], indexes[len(indexes) // 2 :]
                return [part for half in halves for part in self._group(oid, half, changes, owners)]
            token, original = owners[indexes[0]].token, changes[indexes[0]][KIND:]
            reason = f'a change to "{collection}" is not UTF-8 text'
            stand_in = Record.unreadable(token, original, reason, {COLLECTION: collection})
            return [(indexes, Batch.of([stand_in]))]
        indexes = select(indexes, sources)
        transactions = select(owners, indexes)
        metadata = MetadataColumns(
            {
                COLLECTION: [collection] * len(indexes),
                CREATED_AT: list(map(itemgetter(1), transactions)),
            }
        )
        operations, keys, befores, afters = columns
        tokens = list(map(itemgetter(0), transactions))
        return [(indexes, Batch(tokens, operations, metadata, keys, befores, afters))]  # type: ignore[arg-type]

    def _look_up(
        self,
        oid: int,
        owners: Sequence[Transaction],
        index: int,
        key: dict[str, str],
        names: Sequence[str],
    ) -> dict[str, str | None]:
        """A row that moves must arrive whole. If it has changed since, the stream will say so."""
        if not (table := self._tables.get(oid)):
            return {}
        execute, deadline = self._connection.execute, time.monotonic() + _VISIBILITY_SECONDS
        # A commit is in the log a moment before others can see it.
        while execute(_IS_RUNNING, [owners[index].xid]).fetchone():
            if time.monotonic() > deadline:
                raise psycopg.OperationalError("a committed transaction is not visible yet")
            time.sleep(0.005)
        match = (sql.SQL("{} = {}").format(sql.Identifier(n), text) for n, text in key.items())
        query = sql.SQL("SELECT {} FROM {} WHERE {}").format(
            sql.SQL(", ").join(map(sql.Identifier, names)),
            table.rows,
            sql.SQL(" AND ").join(match),
        )
        try:
            result = execute(query).pgresult
        except psycopg.errors.UndefinedColumn, psycopg.errors.UndefinedTable:  # dropped since
            singly = (self._look_up(oid, owners, index, key, [name]) for name in names)
            return {n: t for found in singly for n, t in found.items()} if len(names) > 1 else {}
        if not (result and result.ntuples):
            return {}
        cells = [result.get_value(0, column) for column in range(len(names))]
        self._room -= sum(map(len, filter(None, cells)))
        if self._room < 0:
            raise _TooLarge
        return dict(zip(names, pgoutput.texts(cells), strict=True))
