"""Keeps the stream from repeating what a snapshot of a keyless table has shown.

Only a first snapshot sees the database exactly as it was where the stream begins. With a key,
repeats do no harm; without one, they would add and delete the wrong rows.
"""

from typing import NamedTuple

from headrace.component import Context
from headrace.folder import Note
from headrace_postgres.connection import Connection


class View(NamedTuple):
    lsn: int
    """Every transaction that it shows had committed by here."""
    next_xid: int
    running: list[int]

    def shows(self, xid: int, commit_lsn: int) -> bool:
        """The log has only the lower 32 bits of a transaction's id."""
        age = (self.next_xid - xid) % 2**32
        return commit_lsn < self.lsn and 0 < age < 2**31 and self.next_xid - age not in self.running


class Views:
    def __init__(self, context: Context) -> None:
        self._note = Note(context.state_dir, "views")
        self._views = {oid: View(*view) for oid, view in (self._note.load() or {}).items()}

    def of(self, table: int) -> View | None:
        return self._views.get(str(table))

    def record(self, table: int, connection: Connection) -> None:
        """The view of the connection's transaction."""
        query = "SELECT pg_current_snapshot()::text, (pg_current_wal_insert_lsn() - '0/0')::int8"
        ((snapshot, lsn),) = connection.execute(query)
        _, next_xid, running = snapshot.split(":")
        xids = [int(xid) for xid in running.split(",") if xid]
        self._views[str(table)] = View(lsn, int(next_xid), xids)
        self._note.save(self._views)

    def forget(self) -> None:
        self._views.clear()
        self._note.delete()
