"""A database to change, and sources that read it."""

import contextlib
import uuid

from headrace.testing import RunningSource, eventually
from tests.support.plugins import as_text, builtin

# Too large to stay in its row, and too random to be compressed.
TOASTED = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 3200) n)"


class Database(contextlib.ExitStack):
    def __init__(self, postgres, folder, options=""):
        super().__init__()
        self.postgres, self.folder = postgres, folder
        self.url = self.enter_context(postgres.database(options))
        self.slot = f"slot_{uuid.uuid4().hex[:12]}"
        self._connection = None

    def connect(self):
        connection = self.postgres.connect(self.url)
        self.callback(connection.close)
        return connection

    def __call__(self, statement, *parameters):
        """Runs a statement, also after a restart of the server, and returns its rows."""
        if not self._connection or self._connection.broken:
            self._connection = self.connect()
        cursor = self._connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description is not None else None

    def source_settings(self, tables="t", more=()):
        settings = {"url": self.url, "tables": tables, "logrepl.slotName": self.slot}
        return as_text(settings | {"stateDir": self.folder, "commitMs": 20, **dict(more)})

    def source(self, tables="t", more=(), position=None, packed=True):
        running = RunningSource(builtin("postgres"), self.source_settings(tables, more), packed)
        return self.enter_context(running).start(position)

    def streaming(self, tables="t", more=(), **options):
        """A source that has nothing left but the stream."""
        source = self.source(tables, {"snapshotMode": "never", **dict(more)}, **options)
        eventually(lambda: self.slot_has("active"))
        return source

    def slot_has(self, expression):
        query = f"SELECT {expression} FROM pg_replication_slots WHERE slot_name = %s"
        return next(iter(self(query, self.slot)), [None])[0]

    def drop_slot(self):
        eventually(lambda: not self.slot_has("active"))
        self("SELECT pg_drop_replication_slot(%s)", self.slot)

    def lsn(self):
        return self("SELECT pg_current_wal_lsn() - '0/0'")[0][0]

    def confirmed(self):
        return self.slot_has("confirmed_flush_lsn - '0/0'")


def ids(records):
    return [record.key["id"] for record in records]


def outline(records):
    return [(str(r.operation), r.key, r.before, r.after) for r in records]
