"""The settings of the Kafka destination. The source's are in the SDK, for the host's Spark jobs."""

from collections.abc import Mapping
from datetime import timedelta
from typing import ClassVar, Literal

from headrace import Config, DestinationConfig, Problems, Template, setting
from headrace.kafka.config import (
    FROM_OTHER_TOOLS,
    OURS_TO_SET,
    TOPIC_NAME,
    TOPIC_RULE,
    Shared,
    ValueFormat,
)
from headrace.kafka.connection import SECRET_PROPERTIES, Connection
from headrace.template import BY_COLLECTION


class TopicSpec(Config):
    partitions: int = setting("To create missing topics: their partitions.", default=-1, minimum=-1)
    replication_factor: int = setting(
        "Their replicas. -1 is the broker's default.", default=-1, minimum=-1
    )
    config: dict[str, str] = setting("Their configuration, such as `cleanup.policy`.")


class Backup(Connection):
    topic: Template | None = setting("The topic to fall back on, if it is another.", default=None)
    after: timedelta = setting(
        "How long the primary must be down first, and how often it is tried again.",
        default=timedelta(minutes=1),
    )
    producer: dict[str, str] = setting(
        "Producer properties for the backup.", secret_keys=SECRET_PROPERTIES
    )

    def check(self) -> Problems:
        yield from super().check()
        yield from _check_producer(self.producer)
        yield from self.check_token_properties("producer", self.producer)
        if not (self.servers or self.topic):
            yield "servers", 'is required, unless "backup.topic" names a topic of the same cluster'
        if not self.servers and (self.tls or self.sasl_mechanism):
            yield "servers", "is required for the backup's own connection settings to apply"


class DestinationEnvironment(Config):
    topic: Template = setting(
        "In place of `topic`, in this environment. `all` goes before the others."
    )


class KafkaDestinationConfig(Shared, DestinationConfig):
    stream_setting: ClassVar = "topic"
    aliases: ClassVar = {"parameter.": "", "output.backupStream": "backup.topic"}
    refused: ClassVar = FROM_OTHER_TOOLS | {
        "consumer.*": 'a destination takes "producer." properties'
    }

    own_topic: Template | None = setting(
        "The topic: a name, or a template. By default, the record's collection.",
        name="topic",
        default=None,
    )
    environments: dict[str, DestinationEnvironment] = setting("The topic by environment.")
    create: TopicSpec | None = setting("For topics that are missing.", default=None)
    value_format: ValueFormat | None = setting(
        "In place of `sdk.record.format`: the payload in this form; opencdc is the whole record.",
        name="value.format",
        default=None,
    )
    key_schema: str = setting(
        "For avro: the schema to register. By default, the subject's latest.",
        name="key.schema",
        default="",
    )
    value_schema: str = setting("The same for values.", name="value.schema", default="")
    keep_timestamps: bool = setting(
        "Whether a message has its record's creation time.", default=False
    )
    acks: Literal["all", "one", "none"] = setting(
        "Which replicas must confirm. `none` is refused.", default="all"
    )
    compression: Literal["lz4", "snappy", "zstd", "gzip", "none"] = setting(
        "For batches.", default="snappy"
    )
    batch_bytes: int = setting(
        "The size of the largest batch, and message.",
        default=1_000_012,
        minimum=1000,
        maximum=10**9,
    )
    delivery_timeout: timedelta = setting(
        "How long one attempt may take.", default=timedelta(seconds=30)
    )
    synchronous: bool = setting(
        "Every write is confirmed, a batch at a time. `false` is refused.", default=True
    )
    producer: dict[str, str] = setting(
        "Any property of librdkafka's producer.", secret_keys=SECRET_PROPERTIES
    )
    backup: Backup | None = setting("Where to write while the primary is down.", default=None)

    @property
    def topic(self) -> Template:
        environment = self.environments.get("all") or self.environments.get(self.env)
        return environment.topic if environment else self.own_topic or BY_COLLECTION

    def check(self) -> Problems:
        yield from DestinationConfig.check(self)
        yield from self._check_shared(self.producer, self.value_format)
        yield from _check_producer(self.producer)
        yield from self.check_token_properties("producer", self.producer)
        if self.backup and not self.backup.servers:
            yield from self.check_token_properties("backup.producer", self.backup.producer)
        if self.environments and self.topic is BY_COLLECTION:
            yield "env", f'must be one of {", ".join(self.environments)}, or set "topic"'
        topics = {"topic": self.topic, "backup.topic": self.backup and self.backup.topic}
        for name, topic in topics.items():
            if topic and topic.constant is not None and not TOPIC_NAME.fullmatch(topic.constant):
                yield name, TOPIC_RULE
        if self.acks == "none":
            yield "acks", "none gives no evidence that a record was written; use all"
        if not self.synchronous:
            yield "synchronous", "cannot be false: every write is confirmed, so leave it out"
        if self.value_format and self.format_name != "opencdc/json":
            yield "value.format", 'cannot go with "sdk.record.format"'
        for part, schema, kind in (
            ("key", self.key_schema, self.key_format),
            ("value", self.value_schema, self.value_format),
        ):
            if schema and kind != "avro":
                yield f"{part}.schema", f'needs "{part}.format" to be avro'
        if self.delivery_timeout < timedelta(milliseconds=100):
            yield "deliveryTimeout", "must be at least 100ms"


def _check_producer(properties: Mapping[str, str]) -> Problems:
    """For each property that could break delivery, the values that do not."""
    allowed = {
        "acks": ("all", "-1"),
        "request.required.acks": ("all", "-1"),
        "enable.idempotence": ("true",),
        "transactional.id": (),
    }
    for name, text in properties.items():
        if name in allowed and text.lower() not in allowed[name]:
            yield f"producer.{name}", OURS_TO_SET
        elif name.endswith("timeout.ms") and text == "0":
            yield f"producer.{name}", "must not be endless"
