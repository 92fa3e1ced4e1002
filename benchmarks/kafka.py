"""Kafka to Kafka, beside Conduit and MirrorMaker."""

import uuid
from functools import partial
from pathlib import Path

from benchmarks import hosts, topics
from benchmarks.race import Contender, race
from tests.services import Kafka
from tests.services.java import LOGGER, jars

RECORDS = 5_000_000


def install() -> Path:
    Kafka.install()
    return jars(
        "org.apache.kafka:connect-mirror:4.1.0", "org.apache.kafka:connect-runtime:4.1.0", LOGGER
    )


def source(kafka: Kafka, topic: str, **more: str) -> hosts.Connector:
    """In a new group, so that every run reads the whole topic."""
    settings = {"servers": kafka.address, "topics": topic, "readFromBeginning": "true"}
    return "builtin:kafka", {**settings, "groupID": uuid.uuid4().hex, **more}


def run(scratch: Path) -> None:
    with Kafka(for_speed=True) as kafka:
        topic = topics.fill(kafka, topics.order_messages(RECORDS))
        digest = sum(map(hash, topics.order_messages(RECORDS)))

        def check(messages: topics.Messages) -> None:
            assert sum(map(hash, messages)) == digest

        finish = topics.Topic(kafka, f"from.{topic}", check)  # as MirrorMaker names its copy
        target = {"servers": kafka.address, "topic": finish.name, "compression": "lz4"}

        def headrace(folder: Path) -> list[str]:
            destination = "builtin:kafka", target | {"sdk.record.format": "payload"}
            return hosts.headrace(folder, source(kafka, topic), destination)

        def conduit(batch: int, folder: Path) -> list[str]:
            destination = "builtin:kafka", target | hosts.CONDUIT_PAYLOAD
            return hosts.conduit(folder, source(kafka, topic), destination, batch)

        def mirror_maker(folder: Path) -> list[str]:
            connector = {
                "connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector",
                "tasks.max": 1,
                "topics": topic,
                "source.cluster.alias": "from",
                "source.cluster.bootstrap.servers": kafka.address,
                "target.cluster.alias": "to",
                "target.cluster.bootstrap.servers": kafka.address,
                "replication.factor": 1,
                "emit.offset-syncs.enabled": "false",
                "sync.topic.acls.enabled": "false",
                "sync.topic.configs.enabled": "false",
                "consumer.max.poll.records": 5000,
            }
            return hosts.connect(folder, install(), kafka.address, connector)

        contenders: dict[str, Contender] = {
            "Headrace": headrace,
            **{f"Conduit, batches of {n:,}": partial(conduit, n) for n in hosts.CONDUIT_BATCHES},
            "MirrorMaker": mirror_maker,
        }
        race("Kafka to Kafka", RECORDS, finish, contenders, scratch)
