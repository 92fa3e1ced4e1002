"""Cassandra tables for tests, and records to write to them."""

import contextlib
import itertools

from headrace import Operation, Record
from headrace.testing import RunningDestination
from headrace_cassandra.config import CassandraConfig
from headrace_cassandra.destination import CassandraDestination
from tests.support.plugins import as_text, builtin

_numbers = itertools.count()


def new_table_name():
    return f"t{next(_numbers)}"


class Table:
    """A new table, and a destination that writes to it."""

    def __init__(self, cassandra, cql, stack, definition, settings):
        self.cql, self.name = cql, new_table_name()
        cql.execute(f"CREATE TABLE {self.name} {definition}")
        self.settings = as_text(
            {**cassandra.settings, "keyspace": cql.keyspace, "table": self.name, **settings}
        )
        self._stack = stack
        self.restart()

    def restart(self):
        self.destination = self._stack.enter_context(
            RunningDestination(builtin("cassandra"), self.settings)
        ).start()
        self.write = self.destination.write

    @contextlib.contextmanager
    def in_process(self):
        """A destination whose `write` gets batches whole, and shows its retries."""
        destination = CassandraDestination()
        destination.config = CassandraConfig.parse(self.settings)
        destination.configure(destination.config)
        try:
            destination.open()
            yield destination
        finally:
            destination.teardown()

    def select(self, what="*"):
        rows = [tuple(row.values()) for row in self.cql.execute(f"SELECT {what} FROM {self.name}")]
        return sorted(rows, key=lambda row: row[0])


def change(operation=Operation.CREATE, key=None, after=None, before=None, metadata=()):
    return Record(b"", operation, dict(metadata), key, before, after)
