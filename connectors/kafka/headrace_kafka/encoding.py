"""From records to messages, a column at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace import Batch, ConfigError, Operation, Reject, Template
from headrace.columns import is_blank, select
from headrace.formats.messages import sorted_keys
from headrace.formats.records import spell_data
from headrace.kafka import headers
from headrace.kafka.config import TOPIC_NAME, TOPIC_RULE
from headrace.record import CREATED_AT, Data
from headrace.values import convert, from_json
from headrace_kafka.config import KafkaDestinationConfig


class Messages(NamedTuple):
    topics: Sequence[str]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Any]
    timestamps: Sequence[int]
    """In milliseconds; 0 is now."""

    def select(self, indexes: Sequence[int]) -> Messages:
        return Messages._make(select(column, indexes) for column in self)


class Encoder:
    def __init__(self, config: KafkaDestinationConfig) -> None:
        self._config = config
        self._avro = None
        self._parts = {
            "key": (config.key_format, config.key_schema),
            "value": (config.value_format or "bytes", config.value_schema),
        }
        whole = config.value_format in (None, "opencdc") and config.format_name != "payload"
        self._format = config.record_format if whole else None
        if config.registry:
            from headrace.formats.avro import AvroSchema
            from headrace.formats.framed_avro import FramedAvro  # slow to import

            self._avro = FramedAvro(config.registry)
            for part, (_, text) in self._parts.items():
                try:
                    if text:
                        AvroSchema(text)
                except ValueError as error:
                    raise ConfigError({f"{part}.schema": f"is {error}"}) from None

    def encode(self, records: Batch, topic: Template) -> Messages:
        """Raises Reject."""
        config = self._config
        topics = topic.render_each(records)
        if bad := {name for name in set(topics) if not TOPIC_NAME.fullmatch(name)}:
            raise Reject({i: _bad_topic(name) for i, name in enumerate(topics) if name in bad})
        all_headers, problems = headers.from_records(records)
        keys = self._part("key", sorted_keys(records.keys), topics, problems)
        values: Sequence[bytes | None]
        if self._format:
            values = self._format.encode(records)
        else:
            values = self._part("value", records.afters, topics, problems)
            if Operation.DELETE in records.operations or None in values:
                # Only a delete is a tombstone, which makes a compacted topic forget the key.
                pairs = zip(records.operations, values, strict=True)
                values = [None if op is Operation.DELETE else value or b"" for op, value in pairs]
        if problems:
            raise Reject(problems)
        timestamps = _timestamps(records) if config.keep_timestamps else [0] * len(records)
        return Messages(topics, keys, values, all_headers, timestamps)

    def _part(
        self, part: str, column: Sequence[Data], topics: list[str], problems: dict[int, str]
    ) -> Sequence[bytes | None]:
        kind, schema = self._parts[part]
        if is_blank(column):
            return [None] * len(column)
        spelled = column if kind == "avro" else _as_bytes(column)
        if kind == "bytes":
            return spelled  # type: ignore[return-value]
        encoded: list[bytes | None] = [None] * len(column)
        for index, data in enumerate(spelled):
            try:
                if data is not None:
                    encoded[index] = self._check(data, kind, f"{topics[index]}-{part}", schema)
            except ValueError as error:
                problems.setdefault(index, f"the {part} {error}")
        return encoded

    def _check(self, data: Any, kind: str, subject: str, schema: str) -> bytes:
        if self._avro and kind == "avro":
            header, writer = self._avro.writer(subject, schema)
            value = writer.from_raw(data) if isinstance(data, bytes) else data
            return header + writer.encode(value)
        if kind == "text":
            convert.to_str(data)
        else:
            try:
                from_json(data)
            except ValueError as error:
                raise ValueError(f"is not JSON: {error}") from None
        return bytes(data)


def _as_bytes(column: Sequence[Data]) -> Sequence[Data]:
    spelled = spell_data(column)
    if isinstance(column, list) and None in column:
        return [None if data is None else text for data, text in zip(column, spelled, strict=True)]
    return spelled


def _bad_topic(name: str) -> str:
    if not name:
        return 'the record has no collection to name its topic; set "topic"'
    return f'the topic "{name:.300}" is not possible: {TOPIC_RULE}'


def _timestamps(records: Batch) -> list[int]:
    texts = records.metadata_values(CREATED_AT)
    times = {
        text: int(text[:-6] or 0) if text and text.isdecimal() and len(text) < 25 else 0
        for text in set(texts)
    }
    return list(map(times.__getitem__, texts))
