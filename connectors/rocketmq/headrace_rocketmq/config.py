"""The settings of the RocketMQ source and destination, named as in Storm's RocketMQ module."""

import re
from datetime import datetime
from functools import cached_property
from typing import ClassVar, Literal

from headrace import DestinationConfig, Problems, Secret, Template, setting
from headrace.cdc.config import FailureConfig
from headrace.jvm import JvmConfig
from headrace.template import BY_COLLECTION

TAG = "rocketmq.tag"
MESSAGE_ID = "rocketmq.messageId"
PROPERTY = "rocketmq.property."

_NAME = re.compile(r"[%|A-Za-z0-9_-]{1,127}")
_NAME_RULE = "must be up to 127 letters, digits, hyphens, underscores, | and %"
_BROKERS_OWN = re.compile(
    r"(%RETRY%|%LMQ%|rmq_sys_|RMQ_SYS_).*|SCHEDULE_TOPIC_XXXX|TBW102|SELF_TEST_TOPIC"
    r"|OFFSET_MOVED_EVENT|TRANS_CHECK_MAX_TIME_TOPIC"
)
_ADDRESS = re.compile(r"[\w.-]+:[0-9]{1,5}|\[[0-9A-Fa-f:.]+\]:[0-9]{1,5}", re.ASCII)
_LONGEST_GROUP = 120
_DAY_MS = 86_400_000
_NO_TLS = {"tls*": "RocketMQ's client does not check a server's name; use a tunnel or a mesh"}


def topic_problem(name: str) -> str | None:
    """Why the destination cannot write to a topic of this name."""
    if not _NAME.fullmatch(name):
        return _NAME_RULE
    return "is one of the broker's own" if _BROKERS_OWN.fullmatch(name) else None


class Connection(JvmConfig):
    address: str = setting(
        "The name servers, each `host:port`, with semicolons or commas between.",
        name="nameserver.address",
    )
    route_ms: int = setting(
        "Milliseconds between look-ups of a topic's queues.",
        name="nameserver.poll.interval",
        default=30_000,
        minimum=100,
    )
    heartbeat_ms: int = setting(
        "Milliseconds between heartbeats. A broker drops a client after two minutes without one.",
        name="brokerserver.heartbeat.interval",
        default=30_000,
        minimum=1000,
        maximum=100_000,
    )
    access_key: str = setting("The user, for brokers that ask for a login.", default="")
    secret_key: Secret | None = setting("That user's secret.", default=None)

    @property
    def name_servers(self) -> list[str]:
        return sorted(set(re.findall(r"[^;,\s]+", self.address)))

    def check(self) -> Problems:
        yield from super().check()
        servers = self.name_servers
        if not (servers and all(map(_is_address, servers))):
            yield "nameserver.address", "must be one or more of host:port, as in 127.0.0.1:9876"
        if bool(self.access_key) != bool(self.secret_key):
            yield "secretKey", 'is needed with "accessKey", and only with it'


def _is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text)) and 0 < int(text.rpartition(":")[2]) < 2**16


class RocketSourceConfig(FailureConfig, Connection):
    stream_setting: ClassVar = "consumer.topic"
    start_settings: ClassVar = {"consumer.offset.reset.to": ("earliest", "latest")}
    refused: ClassVar = _NO_TLS | {
        "consumer.m??.threads": "all queues are pulled at once, without a pool of threads; for "
        'more parallelism, run more pipelines with the same "consumer.group"',
        "producer.*": "it is a setting of the destination",
        "resumeReset": 'set "consumer.offset.reset.to"',
        "ignoreResume": 'to start afresh, use a new "consumer.group" and a new connector id',
        "commitMs": 'set "consumer.offset.persist.interval"',
    }

    group: str = setting("The consumer group.", name="consumer.group")
    topic: str = setting("The topic.", name="consumer.topic")
    tag_filter: str = setting(
        "The tags to read, with two vertical bars between them, or `*` for all messages.",
        name="consumer.tag",
        default="*",
    )
    start: Literal["latest", "earliest", "timestamp"] = setting(
        "Where a new group starts.", name="consumer.offset.reset.to", default="latest"
    )
    timestamp: str = setting(
        "For `timestamp`: ISO 8601 with a zone, milliseconds since 1970, or `yyyyMMddHHmmss` in "
        "local time. By default, half an hour ago.",
        name="consumer.offset.from.timestamp",
        default="",
    )
    is_orderly: bool = setting(
        "Whether to lock each queue, so that it moves to another member only when all is acked.",
        name="consumer.messages.orderly",
        default=True,
    )
    commit_ms: int = setting(
        "Milliseconds between commits of the acked offsets.",
        name="consumer.offset.persist.interval",
        default=5000,
        minimum=0,
    )
    callback_threads: int | None = setting(
        "The size of the client's callback pool. By default, the number of processors.",
        name="consumer.callback.executor.threads",
        default=None,
        minimum=1,
        maximum=1024,
    )
    pull_size: int = setting(
        "The most messages in one pull. Brokers have a limit too, by default 32.",
        name="consumer.batch.size",
        default=32,
        minimum=1,
        maximum=1024,
    )
    process_ms: int = setting(
        "Milliseconds without an ack after which unacked messages are read again. 0 is never.",
        name="consumer.batch.process.timeout",
        default=40_000,
        minimum=0,
    )
    value_format: Literal["bytes", "text", "json", "opencdc"] = setting(
        "What a message's body is.", name="value.format", default="bytes"
    )

    @cached_property
    def tags(self) -> frozenset[str]:
        """Empty for all messages."""
        return frozenset(map(str.strip, self.tag_filter.split("||"))) - {"*"}

    @property
    def start_ms(self) -> int | None:
        """Raises ValueError."""
        if not (text := self.timestamp):
            return None
        if re.fullmatch(r"[0-9]{13}", text):
            return int(text)
        if re.fullmatch(r"[0-9]{14}", text):
            moment = datetime.strptime(text, "%Y%m%d%H%M%S")
        elif not (moment := datetime.fromisoformat(text)).tzinfo:
            raise ValueError("no zone")
        return max(0, round(moment.timestamp() * 1000))

    def check(self) -> Problems:
        yield from super().check()
        for name, text in ("consumer.group", self.group), ("consumer.topic", self.topic):
            if not _NAME.fullmatch(text):
                yield name, _NAME_RULE
        if len(self.group) > _LONGEST_GROUP:
            yield "consumer.group", f"must be up to {_LONGEST_GROUP} characters"
        if "" in self.tags or ("*" in self.tag_filter and self.tag_filter != "*"):
            yield "consumer.tag", "must be * alone, or whole tags with || between them"
        name = "consumer.offset.from.timestamp"
        try:
            if self.start_ms is not None and self.start != "timestamp":
                yield name, 'needs "consumer.offset.reset.to" to be timestamp'
        except ValueError, OverflowError:
            yield name, "must be like 2027-01-02T03:04:05Z, 1798859045000 or 20270102030405"


class RocketDestinationConfig(Connection, DestinationConfig):
    stream_setting: ClassVar = "topic"
    refused: ClassVar = _NO_TLS | {
        "consumer.*": "it is a setting of the source",
        "mapper*": 'set "key" and "body", as in {{ .Payload.After.word }}',
        "selector*": 'set "topic" and "tag", as in {{ .Payload.After.kind }}',
        "value.format": 'set "body" or "sdk.record.format"',
    }

    topic: Template = setting(
        "The topic: a name, or a template. By default, the record's collection.",
        default=BY_COLLECTION,
    )
    tag: Template = setting(
        "The tag: a text, or a template. An empty one is left out.",
        default=Template(f'{{{{ index .Metadata "{TAG}" }}}}'),
    )
    key: Template | None = setting(
        "The key: a text, or a template. By default, the record's key.", default=None
    )
    body: Template | None = setting(
        "The body: a text, or a template. By default, as `sdk.record.format` says.", default=None
    )
    is_async: bool = setting(
        "Whether to send to all queues at once, or to wait for each receipt before the next send.",
        name="async",
        default=True,
    )
    reroute: bool = setting(
        "Whether the keys of a missing broker go to the others, at the cost of their order.",
        default=False,
    )
    group: str = setting(
        "The producer group. By default, a random one.", name="producer.group", default=""
    )
    retries: int = setting(
        "How often a send that a broker turns down is repeated at once, before backing off.",
        name="producer.retry.times",
        default=3,
        minimum=0,
        maximum=100,
    )
    timeout_ms: int = setting(
        "Milliseconds to wait for a receipt. The client adds one to two seconds of grace.",
        name="producer.timeout",
        default=30_000,
        minimum=1,
        maximum=_DAY_MS,
    )
    max_message_bytes: int = setting(
        "The size of the largest message, as the brokers' `maxMessageSize`.",
        name="producer.max.message.size",
        default=2**22,
        minimum=1024,
        maximum=16_000_000,  # a broker hangs up on a frame of 16 MiB
    )

    def check(self) -> Problems:
        yield from super().check()
        if self.topic.constant is not None and (problem := topic_problem(self.topic.constant)):
            yield "topic", problem
        if self.group and not _NAME.fullmatch(self.group):
            yield "producer.group", _NAME_RULE
        if self.body and self.format_name != "opencdc/json":
            yield "body", 'cannot go with "sdk.record.format"'
