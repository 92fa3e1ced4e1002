"""Races that read a database into Kafka: first its snapshot, then a backlog of its changes."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import psutil

from benchmarks import datasets, hosts, topics
from benchmarks.race import ROUNDS, Contender, Finish, race
from tests.services import Kafka
from tests.services.java import LOGGER, jars

TOPIC = "bench.shop.orders"
"""As Kafka Connect's connectors name it."""
_CHECKED = ("id", "customer", "sku", "quantity", "country", "paid", "status", "note")
_PROBE_SECONDS = 0.5


def orders(count: int) -> Iterator[dict[str, Any]]:
    """From 1 on, since Conduit's snapshot misses the key 0."""
    return (row | {"id": row["id"] + 1} for row in datasets.orders(count))


def connect_jars(connector: str) -> Path:
    """Kafka's own come first, so that their version wins over the connector's."""
    own = (
        f"org.apache.kafka:{name}:4.4.0"
        for name in ("connect-runtime", "connect-api", "kafka-clients")
    )
    return jars(*own, connector, LOGGER)


class Database(ABC):
    """Has the collection `shop.orders`."""

    title: ClassVar[str]
    connect_name: ClassVar[str]
    connect_connector: ClassVar[str]
    """Its Maven coordinates."""

    @abstractmethod
    def reset(self, rows: int) -> None:
        """Forgets earlier readers. Leaves this many rows."""

    @abstractmethod
    def insert(self, rows: int) -> None:
        """Adds the orders from 1 on."""

    @abstractmethod
    def probe(self, number: int) -> None:
        """Adds an order with this number, which is negative."""

    @abstractmethod
    def headrace(self, snapshot: bool) -> hosts.Connector: ...

    @abstractmethod
    def conduit(self, snapshot: bool) -> hosts.Connector | None: ...

    @abstractmethod
    def connect(self, snapshot: bool) -> dict[str, object]: ...


class Snapshot(topics.Topic):
    begins_full = True

    def __init__(self, kafka: Kafka, database: Database) -> None:
        super().__init__(kafka, TOPIC, self._compare)
        self._database = database

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._database.reset(total if self.begins_full else 0)

    def _compare(self, messages: topics.Messages) -> None:
        """Each contender has its own envelope, and its own spelling of decimals and times."""
        events = (msgspec.json.decode(value) for _, value in messages)
        rows = (e.get("fullDocument") or e.get("payload", e)["after"] for e in events)
        assert _digest(row for row in rows if row["id"] > 0) == _wanted(self.total)


def make_backlog(
    contender: psutil.Process, database: Database, finish: Finish, count: Callable[[], int]
) -> int:
    """Freezes the reader once it streams, and wakes it when all the changes have been made.

    Returns how many probes it had delivered.
    """
    sent = 0
    while not count():
        assert sent < 200, (finish.folder / "log").read_text()[-2000:]
        sent += 1
        database.probe(-sent)
        time.sleep(_PROBE_SECONDS)
    time.sleep(2 * _PROBE_SECONDS)
    probes, processes = count(), [contender, *contender.children(recursive=True)]
    for process in processes:
        process.suspend()
    try:
        database.insert(finish.total)
    finally:
        for process in processes:
            process.resume()
    return probes


class Backlog(Snapshot):
    begins_full = False
    _probes = 0

    def await_start(self, contender: psutil.Process) -> bool:
        self._probes = make_backlog(contender, self._database, self, super().count)
        return True

    def count(self) -> int:
        return super().count() - self._probes

    def verify(self) -> None:
        self._probes = 0
        super().verify()


def run(
    kafka: Kafka,
    database: Database,
    snapshot: bool,
    total: int,
    scratch: Path,
    *,
    alone: str = "",
) -> None:
    """Each writes whole change events as JSON. `alone` is the title of a run with no peers."""
    target = "builtin:kafka", {"servers": kafka.address, "topic": TOPIC, "compression": "lz4"}

    def headrace(folder: Path) -> list[str]:
        return hosts.headrace(folder, database.headrace(snapshot), target)

    def conduit(source: hosts.Connector, batch: int, folder: Path) -> list[str]:
        return hosts.conduit(folder, source, target, batch)

    def connect(folder: Path) -> list[str]:
        classpath = connect_jars(database.connect_connector)
        return hosts.connect(folder, classpath, kafka.address, database.connect(snapshot))

    contenders: dict[str, Contender] = {"Headrace": headrace}
    if not alone:
        if source := database.conduit(snapshot):
            for batch in hosts.CONDUIT_BATCHES:
                contenders[f"Conduit, batches of {batch:,}"] = partial(conduit, source, batch)
        contenders[database.connect_name] = connect
    title = alone or f"{database.title} {'snapshot' if snapshot else 'changes'} to Kafka"
    finish = (Snapshot if snapshot else Backlog)(kafka, database)
    # Conduit is at its full rate at once, while the JVM needs a long run.
    shortened = {name: total // 4 for name in contenders if name.startswith("Conduit")}
    race(title, total, finish, contenders, scratch, shortened, rounds=1 if alone else ROUNDS)


def _digest(rows: Iterator[dict[str, Any]]) -> int:
    return sum(hash(tuple(map(row.__getitem__, _CHECKED))) for row in rows)


@cache
def _wanted(total: int) -> int:
    return _digest(orders(total))
