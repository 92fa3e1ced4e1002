"""PostgreSQL to Kafka, beside Conduit and Debezium; and a file to PostgreSQL."""

from datetime import datetime
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks import capture, datasets, hosts
from benchmarks.race import Finish, race
from headrace.testing import eventually
from tests.services import Kafka, Postgres

RECORDS = 1_000_000
LARGE_TRANSACTION = 5_000_000

_COLUMNS = (
    "id bigint PRIMARY KEY, customer text, sku text, quantity int, price numeric(10, 2),"
    " country text, paid boolean, placed_at timestamptz, status text, note text"
)
_JSON = "org.apache.kafka.connect.json.JsonConverter"


class Shop(capture.Database):
    title = "PostgreSQL"
    connect_name = "Debezium"
    connect_connector = "io.debezium:debezium-connector-postgres:3.8.0.Final"

    def __init__(self, postgres: Postgres, rows: int, per_transaction: int) -> None:
        self._url, self._per_transaction = postgres.address, per_transaction
        self._connection = postgres.connect()
        self._run = self._connection.execute
        self._run("DROP TABLE IF EXISTS orders, stock")
        self._run(f"CREATE TABLE orders ({_COLUMNS}); CREATE UNLOGGED TABLE stock ({_COLUMNS})")
        with self._connection.cursor().copy("COPY stock FROM STDIN") as copy:
            for row in capture.orders(rows):
                copy.write_row(list(row.values()))
        self._rows = 0

    def reset(self, rows: int) -> None:
        eventually(lambda: not self._run("SELECT 1 FROM pg_stat_replication").fetchone())
        self._run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
        self._run("DROP PUBLICATION IF EXISTS conduitpub, dbz_publication")
        if not rows or rows != self._rows:
            self._run("TRUNCATE orders")
            self.insert(rows)
            self._run("VACUUM ANALYZE orders")
        self._run("CHECKPOINT")

    def insert(self, rows: int) -> None:
        statement = "INSERT INTO orders SELECT * FROM stock WHERE id > %s AND id <= %s"
        for start in range(0, rows, self._per_transaction):
            self._run(statement, [start, min(rows, start + self._per_transaction)])
        self._rows = rows

    def probe(self, number: int) -> None:
        self._run("INSERT INTO orders VALUES (%s, '', '', 1, 1, '', true, now(), '', '')", [number])

    def headrace(self, snapshot: bool) -> hosts.Connector:
        mode = "initial" if snapshot else "never"
        return "builtin:postgres", {"url": self._url, "tables": "orders", "snapshotMode": mode}

    def conduit(self, snapshot: bool) -> hosts.Connector:
        plugin, settings = self.headrace(snapshot)
        return plugin, {**settings, "logrepl.withAvroSchema": "false"}

    def connect(self, snapshot: bool) -> dict[str, object]:
        url = urlsplit(self._url)
        return {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": url.hostname,
            "database.port": url.port,
            "database.user": url.username,
            "database.password": url.password,
            "database.dbname": "postgres",
            "database.sslmode": "disable",
            "table.include.list": "public.orders",
            "publication.autocreate.mode": "filtered",
            "snapshot.mode": "initial" if snapshot else "no_data",
            "topic.prefix": "bench",
            "transforms": "route",
            "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
            "transforms.route.regex": "bench.public.orders",
            "transforms.route.replacement": capture.TOPIC,
            "decimal.handling.mode": "string",
            "max.batch.size": 8192,
            "max.queue.size": 32_768,
            "poll.interval.ms": 10,
            **{f"{part}.converter": _JSON for part in ("key", "value")},
            **{f"{part}.converter.schemas.enable": "false" for part in ("key", "value")},
        }


class Table(Finish):
    def __init__(self, postgres: Postgres) -> None:
        self._run = postgres.connect().execute

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._run(f"DROP TABLE IF EXISTS loaded; CREATE TABLE loaded ({_COLUMNS})")
        self._run("CHECKPOINT")

    def count(self) -> int:
        ((count,),) = self._run("SELECT coalesce(max(id) + 1, 0) FROM loaded")
        return int(count)

    def verify(self) -> None:
        found = self._run("SELECT * FROM loaded ORDER BY id")
        for stored, row in zip(found, datasets.orders(self.total), strict=True):
            row["price"] = Decimal(str(row["price"]))
            row["placed_at"] = datetime.fromisoformat(row["placed_at"])
            assert stored == tuple(row.values())


def install() -> None:
    Kafka.install()
    Postgres.install()
    capture.connect_jars(Shop.connect_connector)


def run(scratch: Path) -> None:
    with Postgres(for_speed=True) as postgres:
        with Kafka(for_speed=True) as kafka:
            shop = Shop(postgres, RECORDS, per_transaction=1000)
            for snapshot in (True, False):
                capture.run(kafka, shop, snapshot, RECORDS, scratch)
            shop = Shop(postgres, LARGE_TRANSACTION, per_transaction=LARGE_TRANSACTION)
            capture.run(kafka, shop, False, LARGE_TRANSACTION, scratch, alone="One transaction")
            shop.reset(0)
        load(postgres, scratch)


def load(postgres: Postgres, scratch: Path) -> None:
    file = datasets.write_orders(scratch / "orders.jsonl", RECORDS)
    source = "builtin:file", {"path": file, "format": "jsonl", "keyFields": "id"}
    target = "builtin:postgres", {"url": postgres.address, "table": "loaded"}
    contenders = {
        "Headrace": lambda folder: hosts.headrace(folder, source, target),
        "Bare loop": lambda _: hosts.program("jsonl_to_postgres", file, postgres.address, "loaded"),
    }
    race("JSON Lines to PostgreSQL", RECORDS, Table(postgres), contenders, scratch)
