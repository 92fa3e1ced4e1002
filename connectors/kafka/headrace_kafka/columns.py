"""librdkafka's messages as the columns that the decoder takes."""

from operator import itemgetter
from typing import Any

from confluent_kafka import Message

from headrace.kafka.decoding import BAD_HEADER_NAME, Messages


def as_columns(messages: list[Message], only_topic: str | None) -> Messages:
    """`only_topic` spares asking each message for its topic."""
    topics: Any = [only_topic] * len(messages) if only_topic else list(map(Message.topic, messages))
    partitions: Any = list(map(Message.partition, messages))
    offsets: Any = list(map(Message.offset, messages))
    headers: list[Any] = []
    problems = {}
    while len(headers) < len(messages):
        try:
            headers += map(Message.headers, messages[len(headers) :])
        except UnicodeDecodeError, SystemError:
            problems[len(headers)] = BAD_HEADER_NAME
            headers.append(None)
    return Messages(
        topics,
        partitions,
        offsets,
        list(map(itemgetter(1), map(Message.timestamp, messages))),
        list(map(Message.key, messages)),
        list(map(Message.value, messages)),
        headers,
        problems,
    )
