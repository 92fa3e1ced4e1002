"""MongoDB to Kafka, beside Conduit and mongo-kafka; and a file to MongoDB."""

from pathlib import Path

import bson
from bson.raw_bson import RawBSONDocument

from benchmarks import capture, datasets, hosts
from benchmarks.race import Finish, race
from tests.services import Kafka, Mongo

SNAPSHOT_RECORDS = 800_000
RECORDS = 400_000

_PER_INSERT = 1000
_TEXT = "org.apache.kafka.connect.storage.StringConverter"


class Shop(capture.Database):
    title = "MongoDB"
    connect_name = "mongo-kafka"
    connect_connector = "org.mongodb.kafka:mongo-kafka-connect:2.0.1"

    def __init__(self, mongo: Mongo, rows: int) -> None:
        self._uri, self._orders = mongo.address, mongo.connect().shop.orders
        # Times stay text, since Conduit's plugin cannot send a date without Avro.
        documents = ({"_id": bson.ObjectId(), **row} for row in capture.orders(rows))
        self._stock = list(map(RawBSONDocument, map(bson.encode, documents)))

    def reset(self, rows: int) -> None:
        if not rows or rows != self._orders.estimated_document_count():
            self._orders.drop()
            self._orders.database.create_collection(self._orders.name)
            self.insert(rows)

    def insert(self, rows: int) -> None:
        for start in range(0, rows, _PER_INSERT):
            self._orders.insert_many(self._stock[start : min(rows, start + _PER_INSERT)])

    def probe(self, number: int) -> None:
        self._orders.insert_one({"id": number})

    def headrace(self, snapshot: bool) -> hosts.Connector:
        where = {"uri": self._uri, "db": "shop", "collection": "orders"}
        return "builtin:mongo", where | {"snapshot": str(snapshot).lower()}

    def conduit(self, snapshot: bool) -> hosts.Connector | None:
        without_avro = {f"sdk.schema.extract.{p}.enabled": "false" for p in ("key", "payload")}
        settings = {**self.headrace(snapshot)[1], **without_avro, "batchSize": 10_000}
        return ("standalone:mongo", settings) if hosts.CONDUIT_PLUGINS else None

    def connect(self, snapshot: bool) -> dict[str, object]:
        formatter = "com.mongodb.kafka.connect.source.json.formatter.SimplifiedJson"
        return {
            "connector.class": "com.mongodb.kafka.connect.MongoSourceConnector",
            "connection.uri": self._uri,
            "database": "shop",
            "collection": "orders",
            "topic.prefix": "bench",
            "startup.mode": "copy_existing" if snapshot else "latest",
            "output.json.formatter": formatter,
            "batch.size": 10_000,
            "poll.max.batch.size": 10_000,
            "poll.await.time.ms": 100,
            "key.converter": _TEXT,
            "value.converter": _TEXT,
        }


class Collection(Finish):
    def __init__(self, mongo: Mongo) -> None:
        self._loaded = mongo.connect().shop.loaded

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._loaded.drop()

    def count(self) -> int:
        return self._loaded.estimated_document_count()

    def verify(self) -> None:
        found = self._loaded.find().sort("_id")
        for document, row in zip(found, datasets.orders(self.total), strict=True):
            assert document == {"_id": row["id"], **row}


def install() -> None:
    Kafka.install()
    Mongo.install()
    capture.connect_jars(Shop.connect_connector)


def run(scratch: Path) -> None:
    with Mongo(for_speed=True) as mongo:
        with Kafka(for_speed=True) as kafka:
            shop = Shop(mongo, SNAPSHOT_RECORDS)
            capture.run(kafka, shop, True, SNAPSHOT_RECORDS, scratch)
            capture.run(kafka, shop, False, RECORDS, scratch)
        load(mongo, scratch)


def load(mongo: Mongo, scratch: Path) -> None:
    file = datasets.write_orders(scratch / "orders.jsonl", RECORDS)
    few = datasets.write_orders(scratch / "few.jsonl", RECORDS // 8)
    source = "builtin:file", {"path": file, "format": "jsonl", "keyFields": "id"}
    target = "builtin:mongo", {"uri": mongo.address, "db": "shop", "collection": "loaded"}
    where = mongo.address, "shop", "loaded"
    contenders = {
        "Headrace": lambda folder: hosts.headrace(folder, source, target),
        "Bare inserts": lambda _: hosts.program("jsonl_to_mongo", file, *where, "insert"),
        "Bare upserts": lambda _: hosts.program("jsonl_to_mongo", few, *where, "upsert"),
    }
    shortened = {"Bare upserts": RECORDS // 8}
    race("JSON Lines to MongoDB", RECORDS, Collection(mongo), contenders, scratch, shortened)
