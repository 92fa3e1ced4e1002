"""When to take creates at their word. A plain insert costs the server far less than an upsert."""

import time
from collections.abc import Sequence

from headrace import Operation
from headrace.columns import is_uniform
from headrace_postgres.destination.table import PostgresTable

_WORTHWHILE_RECORDS = 256
_PAUSE_SECONDS = 60


class Optimism:
    """A wrong guess fails on the key's index, and costs one attempt and a line in the log."""

    def __init__(self) -> None:
        self._paused_until: dict[str, float] = {}

    def expects_new_rows(self, table: PostgresTable, operations: Sequence[Operation]) -> bool:
        return (
            len(operations) >= _WORTHWHILE_RECORDS
            and operations[0] in (Operation.CREATE, Operation.SNAPSHOT)
            and is_uniform(operations)
            and self._paused_until.get(table.identifier, 0) <= time.monotonic()
        )

    def pause(self, table: PostgresTable) -> None:
        self._paused_until[table.identifier] = time.monotonic() + _PAUSE_SECONDS
