"""Kafka to Cassandra, beside Conduit's connector and a bare loop."""

from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks import datasets, hosts, topics
from benchmarks.kafka import source
from benchmarks.race import Contender, Finish, race
from tests.services import Cassandra, Kafka
from tests.services.cassandra import new_keyspace

RECORDS = 1_000_000
CONDUIT_RECORDS = 5000

_TEXTS = "customer text, sku text, country text, status text, note text"
_COLUMNS = f"id bigint PRIMARY KEY, quantity int, placed_at timestamp, {_TEXTS}"
# Conduit's connector converts nothing, so it can fill only the types that JSON has.
_CONDUIT_COLUMNS = f"id double PRIMARY KEY, quantity double, placed_at text, {_TEXTS}"


class Orders(Finish):
    poll_seconds = 0.1

    def __init__(self, session: Any) -> None:
        self._session, self._runs = session, 0

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._runs += 1
        self.table = f"orders{self._runs}"
        columns = _COLUMNS if total == RECORDS else _CONDUIT_COLUMNS
        self._session.execute(f"CREATE TABLE {self.table} ({columns}, price double, paid boolean)")

    def count(self) -> int:
        cql = (
            "SELECT count FROM system_views.local_write_latency"
            " WHERE keyspace_name = %s AND table_name = %s"
        )
        return int(self._session.execute(cql, [self._session.keyspace, self.table]).one()["count"])

    def verify(self) -> None:
        found = {row["id"]: row for row in self._session.execute(f"SELECT * FROM {self.table}")}
        assert len(found) == self.total
        for row in datasets.orders(self.total):
            if self.total == RECORDS:
                row["placed_at"] = datetime.fromisoformat(row["placed_at"]).replace(tzinfo=None)
            assert found[row["id"]] == row
        self._session.execute(f"DROP TABLE {self.table}")


def install() -> None:
    Kafka.install()
    Cassandra.install()


def run(scratch: Path) -> None:
    with Kafka(for_speed=True) as kafka, Cassandra(for_speed=True) as cassandra:
        topic = topics.fill(kafka, topics.order_messages(RECORDS))
        short_topic = topics.fill(kafka, topics.order_messages(CONDUIT_RECORDS))
        session = cassandra.connect()
        keyspace, orders = new_keyspace(session), Orders(session)

        def target(plugin: str) -> hosts.Connector:
            return plugin, cassandra.settings | {"keyspace": keyspace, "table": orders.table}

        def conduit(folder: Path) -> list[str]:
            decode = [
                {"plugin": "json.decode", "settings": {"field": field}}
                for field in (".Key", ".Payload.After")
            ]
            return hosts.conduit(
                folder, source(kafka, short_topic), target("standalone:cassandra"), 1000, decode
            )

        contenders: dict[str, Contender] = {
            "Headrace": lambda folder: hosts.headrace(
                folder, source(kafka, topic), target("builtin:cassandra")
            ),
            "Bare loop": lambda _: hosts.program(
                "kafka_to_cassandra",
                kafka.address,
                topic,
                cassandra.address,
                keyspace,
                orders.table,
            ),
        }
        if hosts.CONDUIT and hosts.CONDUIT_PLUGINS:
            contenders["Conduit"] = conduit
        else:
            print(
                "Conduit is left out: CONDUIT_PLUGINS must be a folder with its Cassandra plugin."
            )
        shortened = {"Conduit": CONDUIT_RECORDS}
        race("Kafka to Cassandra", RECORDS, orders, contenders, scratch, shortened, warm_up=True)
        session.cluster.shutdown()
