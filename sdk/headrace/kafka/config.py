"""The settings of the Kafka source, and those that the destination shares with it."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import ClassVar, Literal

from headrace import Config, Problems, SourceConfig, setting
from headrace.config.registry import Registry
from headrace.kafka.connection import SECRET_PROPERTIES, Connection

TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")
TOPIC_RULE = "a topic's name is up to 249 letters, digits, dots, hyphens and underscores"

KeyFormat = Literal["bytes", "text", "json", "avro"]
ValueFormat = Literal["bytes", "text", "json", "avro", "opencdc"]

_CREATE = 'in a destination, set "create.partitions" and the other "create." settings'
_PROPERTIES = 'write "consumer.<property>" or "producer.<property>"'
_SYSTEMS = f"{_PROPERTIES}, or put it in a file for --config"
FROM_OTHER_TOOLS = {
    "binary": 'set "value.format" to bytes or text',
    "key.class": 'set "key.format" to bytes, text, json or avro',
    "msg.class": 'set "value.format" to bytes, text, json, avro or opencdc',
    "msg.class.inner": 'with "value.format" json or avro, a message brings its own structure',
    "[sS]endToSource": "add a kafka destination that writes to the source's topic",
    "dlq.*": 'give the pipeline a "dead-letter-queue" with the kafka plugin',
    "message.payloadFromId": 'set "sdk.record.format" to template, with {{ .Payload.After.name }}',
    "rierino.system.*": _SYSTEMS,
    "systems.*": _SYSTEMS,
    "properties*": _PROPERTIES,
    "KafkaProps*": _PROPERTIES,
    "bootstrap.servers": 'set "servers"',
    "group.id": 'in a source, set "groupID"',
    "samza.*.serde": 'set "key.format" and "value.format"',
    "[cC]reateTopics": _CREATE,
    "*topicSpec*": _CREATE,
    "*config.synchronous": "every write is confirmed, so leave it out",
    "*output.backupStream": 'only a destination has a "backup.topic"',
    "backup.s[yt]*": 'only a Headrace host knows systems; set "backup.servers" or "backup.topic"',
    "*output.backupSystem": 'set "backup.servers" and the other "backup." settings',
}
# librdkafka matches a pattern as POSIX does, and we as Python does. They disagree on these.
_UNSHARED_SYNTAX = re.compile(r"\\\w|\(\?|\[:")
OURS_TO_SET = "Headrace sets this, so that no record is lost; leave it out"
_EARLIEST, _LATEST = ("earliest", "smallest", "beginning"), ("latest", "largest", "end")


class Shared(Connection):
    env: str = setting("Which of the `environments` this is.", default="")
    key_format: KeyFormat = setting("What a message's key is.", name="key.format", default="bytes")
    registry: Registry | None = setting("For avro.", name="schemaRegistry", default=None)

    def _check_shared(self, properties: Mapping[str, str], value_format: str | None) -> Problems:
        yield from Connection.check(self)
        if not (self.servers or properties.get("bootstrap.servers")):
            yield "servers", "is required"
        if bool(self.registry) != ("avro" in (self.key_format, value_format)):
            yield "schemaRegistry.url", "is needed when a format is avro, and only then"


class SourceEnvironment(Config):
    topics: list[str] = setting(
        "In place of `topics`, in this environment. `all` goes before the others."
    )


class KafkaSourceConfig(Shared, SourceConfig):
    stream_setting: ClassVar = "topics"
    start_settings: ClassVar = {"readFromBeginning": ("true", "false")}
    aliases: ClassVar = {"parameter.": ""}
    refused: ClassVar = FROM_OTHER_TOOLS | {"producer.*": 'a source takes "consumer." properties'}

    topic_list: list[str] = setting("The topics to read.", name="topics", default=[])
    topic_pattern: str = setting("A regular expression for whole names of more topics.", default="")
    environments: dict[str, SourceEnvironment] = setting("Topics by environment.")
    group_id: str = setting(
        "The group; by default `headrace.<connector id>`. `@UniqueWithPrefix.x` makes one up.",
        name="groupID",
        default="",
    )
    read_from_beginning: bool = setting(
        "Whether a new group starts with the oldest messages, or with the upcoming ones.",
        default=False,
    )
    skip_missing: bool = setting(
        "Whether to go on with the oldest message when the next one has been deleted.",
        default=False,
    )
    value_format: ValueFormat = setting(
        "What a message's value is.", name="value.format", default="bytes"
    )
    poll_timeout_ms: int = setting(
        "How long a broker may hold a fetch while it has nothing.",
        default=100,
        minimum=1,
        maximum=30_000,
    )
    commit_offsets_size: int = setting(
        "Offsets are committed after this many acks.", default=1000, minimum=0
    )
    commit_offsets_delay: timedelta = setting(
        "Or after this long.", default=timedelta(milliseconds=100)
    )
    retry_group_join_errors: bool = setting(
        "Whether to try again when joining fails.", default=True
    )
    consumer: dict[str, str] = setting(
        "Any property of librdkafka's consumer.", secret_keys=SECRET_PROPERTIES
    )

    @property
    def topics(self) -> list[str]:
        environment = self.environments.get("all") or self.environments.get(self.env)
        return environment.topics if environment else self.topic_list

    @property
    def group(self) -> str:
        return self.group_id or self.consumer.get("group.id", "")

    @property
    def starts_at_oldest(self) -> bool:
        return self.read_from_beginning or self.consumer.get("auto.offset.reset") in _EARLIEST

    def check(self) -> Problems:
        yield from SourceConfig.check(self)
        yield from self._check_shared(self.consumer, self.value_format)
        yield from self.check_token_properties("consumer", self.consumer)
        if not (self.topics or self.topic_pattern):
            yield "topics", 'is required, unless there is a "topicPattern" or "env" picks some'
        if not all(map(TOPIC_NAME.fullmatch, self.topics)):
            yield "topics", f'{TOPIC_RULE}; for a pattern, use "topicPattern"'
        if found := _UNSHARED_SYNTAX.search(self.topic_pattern):
            yield "topicPattern", f"cannot have {found[0]}; use plain groups, and sets like [0-9]"
        else:
            try:
                re.compile(self.topic_pattern)
            except re.error as error:
                yield "topicPattern", f"is not a regular expression: {error}"
        if self.consumer.get("group.id", self.group) != self.group:
            yield "consumer.group.id", 'differs from "groupID"'
        starts = _EARLIEST if self.read_from_beginning else _EARLIEST + _LATEST
        if self.consumer.get("auto.offset.reset", starts[0]) not in starts:
            problem = 'must be earliest or latest, as "readFromBeginning" says'
            yield "consumer.auto.offset.reset", problem
        for name in ("enable.auto.commit", "enable.auto.offset.store", "enable.partition.eof"):
            if self.consumer.get(name, "false").lower() != "false":
                yield f"consumer.{name}", OURS_TO_SET
