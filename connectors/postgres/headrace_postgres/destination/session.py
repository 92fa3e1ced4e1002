"""A connection that sends statements without waiting for each, and never waits for ever."""

import itertools
import logging
import selectors
from collections import deque
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import psycopg
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from headrace.values import from_json
from headrace_postgres.connection import connect

log = logging.getLogger(__name__)

type Values = Sequence[bytes | None]

_MOST_PREPARED = 256
# Rows are found by key. A plan that was made while a table was small must not go on scanning it.
# The server must end a session that has lost its client, or its locks would block every retry.
_SETTINGS = """
SELECT to_json(current_setting('fsync')::bool),
       set_config('statement_timeout', $1, false),
       set_config('idle_in_transaction_session_timeout', $1, false),
       set_config('tcp_keepalives_idle', '30', false),
       set_config('tcp_keepalives_interval', '10', false),
       set_config('synchronous_commit', CASE current_setting('synchronous_commit')
                  WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false),
       set_config('default_transaction_isolation', 'read committed', false),
       set_config('enable_seqscan', 'off', false), set_config('random_page_cost', '1.1', false),
       set_config('jit', 'off', false), set_config('array_nulls', 'on', false),
       set_config('client_min_messages', 'error', false)
"""


class Session:
    """Uses libpq's pipeline directly, since psycopg's cursors have no deadline."""

    def __init__(self, url: str, timeout: timedelta) -> None:
        self._connection = connect(url)
        self._libpq = self._connection.pgconn
        self._timeout = timeout
        self._prepared: dict[str, bytes] = {}
        self._names = (b"s%d" % number for number in itertools.count())
        self._awaited: deque[str | None] = deque()
        """For each result to come, the statement that it prepares, if it does."""

    def start(self) -> None:
        self._libpq.enter_pipeline_mode()
        if not self.value(_SETTINGS, str(self._timeout // timedelta(milliseconds=1))):
            log.warning("the server has fsync off, so a power cut can lose what was acked")

    def close(self) -> None:
        self._connection.close()

    @property
    def is_broken(self) -> bool:
        return self._connection.closed

    def send(self, statement: str, values: Values = (), *, prepare: bool = True) -> None:
        """Its error comes from `wait`, and the statements between the two are then skipped."""
        if prepare and statement not in self._prepared and len(self._prepared) < _MOST_PREPARED:
            self._prepared[statement] = next(self._names)
            self._libpq.send_prepare(self._prepared[statement], statement.encode())
            self._awaited.append(statement)
        if prepare and statement in self._prepared:
            self._libpq.send_query_prepared(self._prepared[statement], values)
        else:
            self._libpq.send_query_params(statement.encode(), values)
        self._awaited.append(None)

    def flush(self) -> None:
        """Lets the server start on what has been sent."""
        self._libpq.flush()

    def wait(self) -> PGresult | None:
        """The result of the last statement. Raises the first error."""
        if not self._awaited or self.is_broken:
            return None
        self._libpq.pipeline_sync()
        last = error = None
        while (result := self._next_result()).status != ExecStatus.PIPELINE_SYNC:
            last, preparing = result, self._awaited.popleft() if self._awaited else None
            if preparing and result.status != ExecStatus.COMMAND_OK:
                del self._prepared[preparing]
            if result.status == ExecStatus.FATAL_ERROR:
                error = error or psycopg.errors.error_from_result(result)
        if error:
            raise error
        return last

    def run(self, statement: str, values: Values = ()) -> PGresult:
        self.send(statement, values)
        result = self.wait()
        assert result
        return result

    def value(self, query: str, *values: str) -> Any:
        """The JSON in the first cell of the answer. None if there is none."""
        result = self.run(query, list(map(str.encode, values)))
        cell = result.get_value(0, 0) if result.ntuples else None
        return cell and from_json(cell)

    def begin(self) -> None:
        if len(self._prepared) == _MOST_PREPARED:
            self._prepared.clear()
            self.send("DEALLOCATE ALL", prepare=False)
        self.send("BEGIN")
        self.send("SET CONSTRAINTS ALL IMMEDIATE")  # at the commit, no record could be blamed

    def commit(self) -> None:
        if self.run("COMMIT").command_status != b"COMMIT":
            raise psycopg.OperationalError("the transaction was rolled back")

    def _next_result(self) -> PGresult:
        while True:
            if self._libpq.is_busy():
                self._exchange()
            elif result := self._libpq.get_result():
                return result
            elif self.is_broken:
                raise psycopg.OperationalError("the connection was lost")

    def _exchange(self) -> None:
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if self._libpq.flush() else 0)
        if not self._libpq.is_busy():  # flushing reads too
            return
        with selectors.PollSelector() as selector:
            selector.register(self._libpq.socket, events)
            # A server that is alive gives up first, and says why.
            if not selector.select(2 * self._timeout.total_seconds()):
                self.close()
                raise psycopg.OperationalError("the server did not answer in time")
        self._libpq.consume_input()
