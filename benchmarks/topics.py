"""Kafka topics as the input and as the finish of a race."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from benchmarks import datasets
from benchmarks.race import Finish
from headrace.testing import eventually
from tests.services import Kafka

PARTITIONS = 4

Messages = Iterator[tuple[Any, Any]]


def order_messages(count: int) -> Messages:
    for row in datasets.orders(count):
        yield b'{"id":%d}' % row["id"], msgspec.json.encode(row)


def fill(kafka: Kafka, messages: Messages) -> str:
    """Returns the name of a new topic that holds them."""
    topic = kafka.new_topic(PARTITIONS)
    producer = Producer(
        {
            "bootstrap.servers": kafka.address,
            "enable.idempotence": True,
            "compression.type": "lz4",
            "log_level": 0,
        }
    )
    for number, (key, value) in enumerate(messages):
        producer.produce(topic, value, key)
        if number % 20_000 == 0:
            producer.flush()
    producer.flush()
    return topic


class Topic(Finish):
    """An empty topic for each run. `check` asserts that its keys and values are right."""

    def __init__(self, kafka: Kafka, name: str, check: Callable[[Messages], None]) -> None:
        self._kafka, self._admin, self.name, self._check = kafka, kafka.admin(), name, check

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._kafka.new_topic(PARTITIONS, self.name)
        eventually(self._has_leaders)

    def _has_leaders(self) -> bool:
        with contextlib.suppress(KafkaException):
            return self.count() >= 0
        return False

    def count(self) -> int:
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        ends = {TopicPartition(self.name, n): latest for n in range(PARTITIONS)}
        return sum(end.result().offset for end in self._admin.list_offsets(ends).values())

    def verify(self) -> None:
        self._check(self._read(self.count()))
        self._admin.delete_topics([self.name])[self.name].result()

    def _read(self, count: int) -> Messages:
        consumer = Consumer(
            {
                "bootstrap.servers": self._kafka.address,
                "group.id": "verify",
                "enable.auto.commit": False,
                "fetch.queue.backoff.ms": 5,
            }
        )
        consumer.assign([TopicPartition(self.name, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
        while count:
            messages = consumer.consume(min(count, 5000), 30)
            assert messages
            count -= len(messages)
            yield from ((message.key(), message.value()) for message in messages)
        consumer.close()
