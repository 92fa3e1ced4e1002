"""Keeps Cassandra tables in step with the records."""

from headrace import Connector, Lazy
from headrace_cassandra.config import CassandraConfig

connector = Connector(
    name="cassandra",
    summary="Upserts and deletes rows in Cassandra tables.",
    destination=Lazy(
        "headrace_cassandra.destination:CassandraDestination",
        CassandraConfig,
        "headrace[cassandra]",
    ),
)
