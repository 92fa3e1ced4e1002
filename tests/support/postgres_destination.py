"""A running PostgreSQL destination, and records for it."""

from headrace import Operation, Record
from headrace.record import COLLECTION, IMAGE
from headrace.testing import RunningDestination
from tests.support.plugins import as_text, builtin

CREATE, UPDATE, DELETE = Operation.CREATE, Operation.UPDATE, Operation.DELETE


def change(operation=CREATE, key=None, after=None, before=None, table="t", full=False):
    """A key that is a number stands for that `id`."""
    metadata = {COLLECTION: table} | ({IMAGE: "full"} if full else {})
    return Record(b"", operation, metadata, {"id": key} if type(key) is int else key, before, after)


def destination(db, packed=True, **settings):
    running = RunningDestination(builtin("postgres"), as_text({"url": db.url} | settings), packed)
    return db.enter_context(running).start()
