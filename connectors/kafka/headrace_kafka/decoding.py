"""From messages to records, a column at a time."""

import base64
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import Message

from headrace import Batch, Operation, Record
from headrace.columns import MetadataColumns, NumberedPositions
from headrace.formats.messages import READERS, read_each, unwrap
from headrace.record import COLLECTION, CREATED_AT, READ_AT, Data
from headrace.values import to_text
from headrace_kafka import headers, position
from headrace_kafka.config import KafkaSourceConfig


class Decoder:
    def __init__(self, config: KafkaSourceConfig, group: str) -> None:
        self._group = group
        has_one_topic = len(config.topics) == 1 and not config.topic_pattern
        self._only_topic = config.topics[0] if has_one_topic else None
        readers = dict(READERS)
        if config.registry:
            from headrace.formats.framed_avro import FramedAvro  # slow to import

            avro = FramedAvro(config.registry)
            readers["avro"] = lambda data: _as_data(avro.decode(data))
        self._read_key = readers.get(config.key_format)
        self._read_value = readers.get(config.value_format)
        self._whole_records = config.value_format == "opencdc"

    def decode(self, messages: list[Message], read_at: int) -> Batch:
        count, only = len(messages), self._only_topic
        topics: Any = [only] * count if only else list(map(Message.topic, messages))
        problems: dict[int, str] = {}
        metadata: dict[str, Sequence[Any]] = {
            COLLECTION: topics,
            CREATED_AT: _timestamps(messages),
            READ_AT: [str(read_at)] * count,
            **_headers(messages, problems),
        }
        values = list(map(Message.value, messages))
        operations = [Operation.CREATE] * count
        if None in values:
            operations = [
                Operation.DELETE if value is None else Operation.CREATE for value in values
            ]
        batch = Batch(
            self._positions(messages, topics),
            operations,
            MetadataColumns(metadata),
            read_each("key", self._read_key, list(map(Message.key, messages)), problems),
            [None] * count,
            read_each("value", self._read_value, values, problems),
        )
        if not (problems or self._whole_records):
            return batch
        records = list(map(unwrap, batch) if self._whole_records else batch)
        for index, problem in problems.items():
            records[index] = _unreadable(batch[index], messages[index], problem)
        return Batch.of(records)

    def _positions(self, messages: list[Message], topics: list[str]) -> NumberedPositions:
        partitions: Any = map(Message.partition, messages)
        offsets: Any = list(map(Message.offset, messages))
        prefixes: list[bytes] = []
        for place, run in groupby(zip(topics, partitions, strict=True)):
            prefixes += [position.prefix(self._group, *place)] * len(list(run))
        return NumberedPositions(prefixes, offsets)


def _timestamps(messages: list[Message]) -> Sequence[str | None]:
    times = list(map(itemgetter(1), map(Message.timestamp, messages)))
    texts = {ms: f"{ms}000000" if ms > 0 else None for ms in set(times)}
    return list(map(texts.__getitem__, times))


def _headers(messages: list[Message], problems: dict[int, str]) -> dict[str, Sequence[str | None]]:
    found: list[Any] = []
    while len(found) < len(messages):
        try:
            found += map(Message.headers, messages[len(found) :])
        except UnicodeDecodeError, SystemError:
            problems[len(found)] = "a header's name is not UTF-8 text"
            found.append(None)
    return headers.to_columns(found) if any(found) else {}


def _as_data(value: Any) -> Data:
    return value if value is None or isinstance(value, dict | bytes) else to_text(value).encode()


def _unreadable(record: Record, message: Message, problem: str) -> Record:
    topic, partition, offset = message.topic(), message.partition(), message.offset()
    metadata = record.metadata | {
        COLLECTION: f"{topic}_unreadable",
        "kafka.topic": str(topic),
        "kafka.partition": str(partition),
        "kafka.offset": str(offset),
    }
    if (key := message.key()) is not None:
        metadata["kafka.key"] = base64.b64encode(key).decode()
    reason = f"topic {topic}, partition {partition}, offset {offset}: {problem}"
    return Record.unreadable(record.position, message.value() or b"", reason, metadata)
