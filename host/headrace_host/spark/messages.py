"""On an executor: the rows of Spark's Kafka source, as the records of ours."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from headrace import Batch, Retry
from headrace.backoff import Backoff
from headrace.kafka.config import KafkaSourceConfig
from headrace.kafka.decoding import BAD_HEADER_NAME, Decoder, Messages
from headrace.kafka.headers import Headers
from headrace.secrets import mask

log = logging.getLogger("headrace")

COLUMNS = (
    "topic",
    "partition",
    "offset",
    "unix_millis(timestamp) AS ms",
    "key",
    "value",
    "headers",
)
_REPLACED = "\N{REPLACEMENT CHARACTER}"


@dataclass
class MessageReader:
    config: KafkaSourceConfig
    group: str

    @cached_property
    def _decoder(self) -> Decoder:
        config = self.config
        return Decoder(self.group, config.key_format, config.value_format, config.registry)

    def read(self, tables: Iterator[Any]) -> Iterator[Batch]:
        # One time for the whole task: an executor that wakes from a freeze must not give old
        # messages a newer time than they got from the executor that took its task over.
        read_at = time.time_ns()
        for table in tables:
            yield self._decode(_messages(table), read_at)

    def _decode(self, messages: Messages, read_at: int) -> Batch:
        backoff = Backoff(longest=10)
        while True:
            try:
                return self._decoder.decode(messages, read_at)
            except Retry as outage:
                delay = backoff.next()
                log.warning("%s; trying again in %.2f s", mask(str(outage)), delay)
                time.sleep(delay)


def _messages(table: Any) -> Messages:
    topics, partitions, offsets, times, keys, values, found = table.to_pydict().values()
    headers: list[Headers | None] = [None] * len(found)
    problems = {}
    for index, pairs in enumerate(found) if any(found) else ():
        # Java has already replaced the bytes of a name that is not text.
        if any(_REPLACED in pair["key"] for pair in pairs or ()):
            problems[index] = BAD_HEADER_NAME
        elif pairs:
            headers[index] = [(pair["key"], pair["value"]) for pair in pairs]
    return Messages(topics, partitions, offsets, times, keys, values, headers, problems)
