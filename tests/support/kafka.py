"""Puts messages into a broker and looks at what is there, with a client of the tests' own."""

import uuid

from confluent_kafka import Consumer, Producer, TopicPartition

from headrace.values import to_json

# So that a killed member is missed within the patience of a test.
QUICK_SESSION = {"consumer.session.timeout.ms": "1500"}


def new_group():
    return f"group-{uuid.uuid4().hex[:12]}"


def produce(kafka, topic, messages):
    """Each message is a value, or the keyword arguments of `produce`."""
    producer = Producer(
        {"bootstrap.servers": kafka.address, "enable.idempotence": True, "log_level": 0}
    )
    errors = []
    for message in messages:
        fields = message if isinstance(message, dict) else {"value": message}
        producer.produce(topic, on_delivery=lambda error, _: errors.append(error), **fields)
    assert (producer.flush(30), any(errors)) == (0, False)


def produce_rows(kafka, topic, rows):
    produce(
        kafka, topic, ({"key": to_json({"id": row["id"]}), "value": to_json(row)} for row in rows)
    )


def _consumer(kafka, group):
    properties = {
        "bootstrap.servers": kafka.address,
        "group.id": group,
        "enable.auto.commit": False,
    }
    return Consumer(
        properties | {"enable.partition.eof": True, "log_level": 0, "fetch.wait.max.ms": 10}
    )


def _partitions(consumer, topic):
    return sorted(consumer.list_topics(topic, 10).topics[topic].partitions)


def messages(kafka, topic):
    """All that the topic holds, partition by partition."""
    with _consumer(kafka, "onlooker") as consumer:
        unfinished = set(_partitions(consumer, topic))
        consumer.assign([TopicPartition(topic, number, -2) for number in unfinished])
        found = []
        while unfinished:
            message = consumer.poll(30)
            if message.error():
                unfinished.discard(message.partition())
            else:
                found.append(message)
    return sorted(found, key=lambda message: message.partition())


def committed(kafka, group, topic):
    with _consumer(kafka, group) as consumer:
        partitions = [TopicPartition(topic, number) for number in _partitions(consumer, topic)]
        return [partition.offset for partition in consumer.committed(partitions, 10)]
