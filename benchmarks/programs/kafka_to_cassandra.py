"""The bare loop: one process, values packed by hand, and unlogged batches just under 5 KiB.

Usage: kafka_to_cassandra.py SERVERS TOPIC USER:PASSWORD@HOST:PORT KEYSPACE TABLE

It knows the table, and handles no null, delete or error. Offsets are committed after the writes.
"""

import gc
import struct
import sys
import uuid
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import msgspec
from cassandra import ConsistencyLevel
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import Cluster
from cassandra.query import BatchStatement, BatchType
from confluent_kafka import Consumer

ROWS_PER_BATCH = 16
LONG, INT, DOUBLE, BOOL = (struct.Struct(f">{code}").pack for code in "qid?")


def pack(row: dict[str, Any]) -> list[bytes]:
    return [
        LONG(row["id"]),
        row["customer"].encode(),
        row["sku"].encode(),
        INT(row["quantity"]),
        DOUBLE(row["price"]),
        row["country"].encode(),
        BOOL(row["paid"]),
        LONG(int(datetime.fromisoformat(row["placed_at"]).timestamp() * 1000)),
        row["status"].encode(),
        row["note"].encode(),
    ]


servers, topic, address, keyspace, table = sys.argv[1:]
gc.set_threshold(100_000)
url = urlsplit(f"//{address}")
login = PlainTextAuthProvider(url.username, url.password)
cluster = Cluster([url.hostname], url.port, auth_provider=login, protocol_version=4)
session = cluster.connect(keyspace)
names = "id, customer, sku, quantity, price, country, paid, placed_at, status, note"
insert = session.prepare(f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * 10)})")
consumer = Consumer(
    {
        "bootstrap.servers": servers,
        "group.id": uuid.uuid4().hex,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "fetch.queue.backoff.ms": 5,
    }
)
consumer.subscribe([topic])
decode = msgspec.json.Decoder().decode
while True:
    messages: list[Any] = consumer.consume(4000, 0.05)
    futures = []
    for start in range(0, len(messages), ROWS_PER_BATCH):
        batch = BatchStatement(BatchType.UNLOGGED, consistency_level=ConsistencyLevel.LOCAL_QUORUM)
        batch._statements_and_parameters = [
            (True, insert.query_id, pack(decode(message.value())))
            for message in messages[start : start + ROWS_PER_BATCH]
        ]
        futures.append(session.execute_async(batch))
    for future in futures:
        future.result()
    if messages:
        consumer.commit()
