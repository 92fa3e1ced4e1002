"""Keeps tables in an SQLite file in step with the records."""

from headrace import Connector
from headrace_sqlite.destination import SqliteDestination

connector = Connector(
    name="sqlite",
    summary="Upserts and deletes rows in an SQLite file, creating tables as needed.",
    destination=SqliteDestination,
)
