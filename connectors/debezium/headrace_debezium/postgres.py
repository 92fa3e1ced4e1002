"""A connection to PostgreSQL, for what Debezium does not tell: first of all, its slot's state."""

import contextlib
from typing import Any

import jpype

from headrace.cdc import HistoryGone
from headrace.jvm.machine import java
from headrace_debezium import crossing, offsets

_PACKAGE = "io.debezium.connector.postgresql"
_QUERY_MILLISECONDS = 30_000
_SLOT = "FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()"


class Postgres:
    """A connection of our own, made from Debezium's settings when it is first needed."""

    def __init__(self, properties: dict[str, str]) -> None:
        self._config = java(f"{_PACKAGE}.PostgresConnectorConfig")(
            crossing.configuration(properties)
        )
        self._slot = properties["slot.name"]
        self._connection: Any = None

    def row(self, query: str, *parameters: str) -> list[str | None] | None:
        """The first row, as text."""
        if not self._connection:
            factory = java(f"{_PACKAGE}.connection.PostgresConnection")
            self._connection = factory(self._config.getJdbcConfig(), "Headrace").connection()
            self._connection.setNetworkTimeout(None, _QUERY_MILLISECONDS)
        with contextlib.closing(self._connection.prepareStatement(query)) as statement:
            for number, text in enumerate(parameters, 1):  # the server finds the types
                statement.setObject(number, text, java("java.sql.Types").OTHER)
            if not (found := statement.executeQuery()).next():
                return None
            cells = map(found.getString, range(1, found.getMetaData().getColumnCount() + 1))
            return [None if cell is None else str(cell) for cell in cells]

    def check_slot(self, token: bytes) -> None:
        """Debezium would go on from a slot that was made again, or that someone else has read."""
        for _, offset in offsets.parse(token):
            reached = max(offset.get(name, 0) for name in ("lsn", "lsn_proc", "lsn_commit"))
            slot = self.row(f"SELECT confirmed_flush_lsn - '0/0', restart_lsn {_SLOT}", self._slot)
            if not slot or not slot[1] or int(slot[0] or 0) > reached:
                state = "has moved past the stored offset" if slot and slot[1] else "is gone"
                raise HistoryGone(f'the replication slot "{self._slot}" {state}')

    def drop_slot(self, only_if_lost: bool = False) -> None:
        lost = " AND restart_lsn IS NULL" * only_if_lost
        self.row(f"SELECT pg_drop_replication_slot(slot_name) {_SLOT}{lost}", self._slot)

    def close(self) -> None:
        if self._connection:
            with contextlib.suppress(jpype.JException):
                self._connection.close()
