"""Captures the changes of PostgreSQL tables, and keeps tables in step with records."""

from headrace import Connector, Lazy
from headrace_postgres.destination.config import PostgresDestinationConfig
from headrace_postgres.source.config import PostgresSourceConfig

_EXTRA = "headrace[postgres]"

connector = Connector(
    name="postgres",
    summary="Reads a snapshot and the changes of PostgreSQL tables; upserts and deletes rows.",
    source=Lazy("headrace_postgres.source.source:PostgresSource", PostgresSourceConfig, _EXTRA),
    destination=Lazy(
        "headrace_postgres.destination.destination:PostgresDestination",
        PostgresDestinationConfig,
        _EXTRA,
    ),
)
