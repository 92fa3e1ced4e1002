"""Real servers for tests and benchmarks, on loopback, installed on first use."""

from tests.services.base import Service
from tests.services.cassandra import Cassandra
from tests.services.kafka import Kafka
from tests.services.mongo import Mongo
from tests.services.postgres import Postgres

SERVICES: dict[str, type[Service]] = {
    service.name: service for service in (Cassandra, Kafka, Mongo, Postgres)
}

__all__ = ["SERVICES", "Cassandra", "Kafka", "Mongo", "Postgres", "Service"]
