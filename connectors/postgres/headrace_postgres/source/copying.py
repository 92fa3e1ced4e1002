"""The messages of a COPY, which carries both a snapshot and the replication stream.

This talks to libpq directly. A higher layer would cost more than all the parsing, and psycopg2's
also confirms places in the log by itself, including some that have not been acked.
"""

import select
import time

import psycopg
from psycopg import pq

from headrace import Retry
from headrace_postgres.connection import Connection

_MOST_BYTES = 2**22
# While messages pour in, short naps let them gather. A lone change is not held up.
_BUSY_MESSAGES, _NAP_SECONDS, _GATHER_SECONDS = 16, 0.002, 0.05
_COPYING = (pq.ExecStatus.COPY_OUT, pq.ExecStatus.COPY_BOTH)


class Copy:
    """Its methods raise psycopg.Error, or Retry when the server has been silent for too long."""

    def __init__(self, connection: Connection, statement: bytes, patience: float) -> None:
        self._pq, self._patience = connection.pgconn, patience
        self._poll = select.poll()
        self._poll.register(self._pq.socket, select.POLLIN)
        self._silence = 0.0
        self._started = self.ended = False
        # Such a database can hold any bytes, and the server would end the COPY at a bad one.
        if self._pq.parameter_status(b"server_encoding") == b"SQL_ASCII":
            connection.execute("SET client_encoding = SQL_ASCII")
        self._pq.send_query(statement)
        while self._pq.flush():
            time.sleep(_NAP_SECONDS)

    def receive(self, limit: int, timeout: float) -> list[bytes]:
        messages: list[bytes] = []
        started = time.monotonic()
        room = self._take(messages, limit, _MOST_BYTES)
        while not (messages or self.ended) and (left := started + timeout - time.monotonic()) > 0:
            if self._poll.poll(left * 1000):
                self._silence = 0
            else:
                self._silence += left
            room = self._take(messages, limit, room)
        if self._silence > self._patience:
            raise Retry(f"PostgreSQL has been silent for {self._patience:.0f} s")
        deadline, had = time.monotonic() + min(timeout, _GATHER_SECONDS), _BUSY_MESSAGES
        while had < len(messages) < limit and room > 0 and time.monotonic() < deadline:
            had = len(messages)
            time.sleep(_NAP_SECONDS)
            room = self._take(messages, limit, room)
        if messages:
            self._silence = 0
        return messages

    def send(self, message: bytes) -> None:
        if self._started and not self.ended:
            self._pq.put_copy_data(message)
            self._pq.flush()

    def finish(self) -> None:
        """After the end: raises the error that caused it, if any."""
        while result := self._pq.get_result():
            self._check(result)

    def _take(self, messages: list[bytes], limit: int, room: int) -> int:
        """Adds what has arrived. Returns how many more bytes would fit."""
        if self.ended or not (self._started or self._start()):
            return room
        get, add = self._pq.get_copy_data, messages.append
        for _ in range(limit - len(messages)):
            size, data = get(1)
            while size == 0 and self._poll.poll(0):
                self._pq.consume_input()
                size, data = get(1)
            if size <= 0:
                self.ended = size < 0
                break
            add(data.tobytes())
            if (room := room - size) <= 0:
                break
        return room

    def _start(self) -> bool:
        self._pq.consume_input()
        if not self._pq.is_busy() and (result := self._pq.get_result()):
            self._check(result)
            self._started = result.status in _COPYING
        return self._started

    def _check(self, result: pq.abc.PGresult) -> None:
        if result.status == pq.ExecStatus.FATAL_ERROR:
            error = psycopg.errors.error_from_result(result)
            raise error if error.sqlstate else psycopg.OperationalError(str(error))
