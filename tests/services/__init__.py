"""Real servers for tests and benchmarks, on loopback, installed on first use."""

from tests.services.base import Service
from tests.services.cassandra import Cassandra
from tests.services.kafka import Kafka
from tests.services.mongo import Mongo
from tests.services.postgres import Postgres

__all__ = ["Cassandra", "Kafka", "Mongo", "Postgres", "Service"]
