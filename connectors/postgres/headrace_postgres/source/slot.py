"""The replication slot, and tokens, which are places in the log."""

from typing import NamedTuple

from psycopg import sql

from headrace import Fatal
from headrace.cdc import HistoryGone
from headrace_postgres.connection import Connection

_STATE = """
SELECT confirmed_flush_lsn - '0/0', wal_status = 'lost',
       (plugin, database) IS NOT DISTINCT FROM ('pgoutput', current_database())
FROM pg_replication_slots WHERE slot_name = %s
"""


def token_of(lsn: int) -> bytes:
    """With a fixed width, so that tokens compare alike as numbers and as text."""
    return b"%020d" % lsn


def spell_lsn(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def end_of_log(connection: Connection) -> int:
    ((lsn,),) = connection.execute("SELECT pg_current_wal_insert_lsn() - '0/0'")
    return int(lsn)


class Created(NamedTuple):
    lsn: int
    snapshot: str
    """The name of the view at that very place. It lasts until the connection's next command."""


class Slot:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self.name = connection, name

    def confirmed(self) -> int | None:
        """Where it would resume. None if it is missing, or the server has given it up."""
        state = self._connection.execute(_STATE, [self.name]).fetchone()
        if state and not state[2]:
            raise Fatal(
                f'the slot "{self.name}" belongs to another database or program; give '
                '"logrepl.slotName" another name'
            )
        return int(state[0]) if state and state[0] and not state[1] else None

    def check_reaches(self, lsn: int) -> None:
        confirmed = self.confirmed()
        if confirmed is None:
            raise HistoryGone(f'the slot "{self.name}" was dropped, or has lost its log')
        if confirmed > lsn:
            raise HistoryGone(
                f'the slot "{self.name}" is at {spell_lsn(confirmed)}, past the position '
                f"{spell_lsn(lsn)}, so it was made anew or read by something else"
            )
        if lsn > end_of_log(self._connection):
            raise HistoryGone("the position is ahead of the server, as after a restore")

    def create(self, replication: Connection) -> Created:
        """Waits for the transactions that are under way."""
        command = sql.SQL("CREATE_REPLICATION_SLOT {} LOGICAL pgoutput EXPORT_SNAPSHOT")
        ((_, lsn, snapshot, _),) = replication.execute(command.format(sql.Identifier(self.name)))
        high, low = lsn.split("/")
        return Created(int(high, 16) << 32 | int(low, 16), snapshot)

    def drop(self) -> None:
        self._connection.execute(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
            " WHERE slot_name = %s AND database = current_database()",
            [self.name],
        )
