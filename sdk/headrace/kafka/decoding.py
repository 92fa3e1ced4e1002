"""From messages to records, a column at a time, whichever client has read them."""

import base64
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from headrace import Batch, Operation, Record
from headrace.columns import MetadataColumns, NumberedPositions
from headrace.config.registry import Registry
from headrace.formats.messages import READERS, read_each, unwrap
from headrace.kafka import position
from headrace.kafka.headers import Headers, to_columns
from headrace.record import COLLECTION, CREATED_AT, READ_AT, Data
from headrace.values import to_text

BAD_HEADER_NAME = "a header's name is not UTF-8 text"


class Messages(NamedTuple):
    topics: Sequence[str]
    partitions: Sequence[int]
    offsets: Sequence[int]
    timestamps: Sequence[int]
    """In milliseconds. Zero or less is none."""
    keys: list[bytes | None]
    values: list[bytes | None]
    headers: Sequence[Headers | None]
    problems: dict[int, str]
    """By index, what the client could not read."""


class Decoder:
    def __init__(
        self, group: str, key_format: str, value_format: str, registry: Registry | None
    ) -> None:
        self._group = group
        readers = dict(READERS)
        if registry:
            from headrace.formats.framed_avro import FramedAvro  # slow to import

            avro = FramedAvro(registry)
            readers["avro"] = lambda data: _as_data(avro.decode(data))
        self._read_key = readers.get(key_format)
        self._read_value = readers.get(value_format)
        self._whole_records = value_format == "opencdc"

    def decode(self, messages: Messages, read_at: int) -> Batch:
        """Raises Retry or Fatal for a fault of the schema registry."""
        count, values, problems = len(messages.offsets), messages.values, dict(messages.problems)
        metadata: dict[str, Sequence[Any]] = {
            COLLECTION: messages.topics,
            CREATED_AT: _in_nanoseconds(messages.timestamps),
            READ_AT: [str(read_at)] * count,
            **(to_columns(messages.headers) if any(messages.headers) else {}),
        }
        operations = [Operation.CREATE] * count
        if None in values:
            operations = [
                Operation.DELETE if value is None else Operation.CREATE for value in values
            ]
        batch = Batch(
            self._positions(messages),
            operations,
            MetadataColumns(metadata),
            read_each("key", self._read_key, messages.keys, problems),
            [None] * count,
            read_each("value", self._read_value, values, problems),
        )
        if not (problems or self._whole_records):
            return batch
        records = list(map(unwrap, batch) if self._whole_records else batch)
        for index, problem in problems.items():
            records[index] = _unreadable(batch[index], messages, index, problem)
        return Batch.of(records)

    def _positions(self, messages: Messages) -> NumberedPositions:
        prefixes: list[bytes] = []
        for place, run in groupby(zip(messages.topics, messages.partitions, strict=True)):
            prefixes += [position.prefix(self._group, *place)] * len(list(run))
        return NumberedPositions(prefixes, messages.offsets)


def _in_nanoseconds(times: Sequence[int]) -> Sequence[str | None]:
    texts = {ms: f"{ms}000000" if ms > 0 else None for ms in set(times)}
    return list(map(texts.__getitem__, times))


def _as_data(value: Any) -> Data:
    return value if value is None or isinstance(value, dict | bytes) else to_text(value).encode()


def _unreadable(record: Record, messages: Messages, index: int, problem: str) -> Record:
    topic, partition = messages.topics[index], messages.partitions[index]
    offset = messages.offsets[index]
    metadata = record.metadata | {
        COLLECTION: f"{topic}_unreadable",
        "kafka.topic": topic,
        "kafka.partition": str(partition),
        "kafka.offset": str(offset),
    }
    if (key := messages.keys[index]) is not None:
        metadata["kafka.key"] = base64.b64encode(key).decode()
    reason = f"topic {topic}, partition {partition}, offset {offset}: {problem}"
    return Record.unreadable(record.position, messages.values[index] or b"", reason, metadata)
