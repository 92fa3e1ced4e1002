"""The settings of the source and the destination."""

from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import ClassVar, Literal

from headrace import Config, DestinationConfig, Problems, Secret, Template, setting
from headrace.cdc import ChangeConfig
from headrace.http import Tls
from headrace_redis.address import PORT, SENTINEL_PORT, Address

MILLISECOND = timedelta(milliseconds=1)
TYPE, EXPIRES_AT = "redis.type", "redis.expiresAt"
"""The metadata of a key's records."""


class ServerConfig(Config):
    uri: Secret | None = setting(
        "As in `redis://user:password@host:6379/0`, or `rediss://` for TLS.", default=None
    )
    host: str = setting("Without `uri`: the server.", name="redis.host", default="localhost")
    port: int | None = setting(
        "Without `uri`: its port. By default 6379, or 26379 for a Sentinel.",
        name="redis.port",
        default=None,
        minimum=1,
        maximum=65_535,
    )
    database: int | None = setting(
        "The database. By default that of `uri`, or 0.",
        name="redis.database",
        default=None,
        minimum=0,
    )
    username: str = setting("Who logs in.", name="redis.username", default="")
    password: Secret | None = setting("Their password.", name="redis.password", default=None)
    master: str = setting(
        "The master's name at Sentinel. The hosts, with commas between, are then Sentinels.",
        default="",
    )
    sentinel_username: str = setting(
        "Who logs in to the Sentinels.", name="sentinel.username", default=""
    )
    sentinel_password: Secret | None = setting(
        "Their password.", name="sentinel.password", default=None
    )
    tls: Tls | None = setting("Any of these switches TLS on.", default=None)
    timeout: timedelta = setting(
        "How long the server may be silent before it counts as down.", default=timedelta(seconds=30)
    )

    @cached_property
    def address(self) -> Address:
        """The separate settings go before what `uri` says."""
        port = SENTINEL_PORT if self.master else PORT
        hosts = [(host.strip(), self.port or port) for host in self.host.split(",")]
        given = Address.parse(self.uri, port) if self.uri else Address(hosts)
        return Address(
            given.hosts,
            given.database if self.database is None else self.database,
            self.username or given.username,
            self.password or Secret(given.password),
            given.tls or bool(self.tls),
        )

    def check(self) -> Problems:
        try:
            address = self.address
        except ValueError as error:
            yield "uri", str(error)
            return
        if self.uri and (self.host != "localhost" or self.port):
            yield "uri", 'cannot go with "redis.host" or "redis.port"'
        if len(address.hosts) > 1 and not self.master:
            yield "master", "is needed with several hosts, which must be Sentinels"
        if (self.sentinel_username or self.sentinel_password) and not self.master:
            yield "master", "is needed with a login for Sentinels"
        if self.timeout < timedelta(seconds=1):
            yield "timeout", "must be at least 1s"


class RedisSourceConfig(ChangeConfig, ServerConfig):
    stream_setting: ClassVar = "redis.key"
    start_settings: ClassVar = {"resumeReset": ("", "NEWEST")}
    refused: ClassVar = {
        **ChangeConfig.refused,
        "snapshot": "deletes are found by comparing with it; drop its records with a filter",
    }

    mode: Literal["pubsub", "stream", "keys"] = setting(
        "What to read: a channel, a stream, or the changes of keys."
    )
    key: str = setting(
        "The channel or stream. For `keys`, a pattern; by default, all.",
        name="redis.key",
        default="",
    )
    is_pattern: bool = setting(
        "For `pubsub`: whether `redis.key` is a pattern of channels.", name="pattern", default=False
    )
    group: str = setting(
        "For `stream`: a consumer group. Without one, the position alone keeps the place.",
        default="",
    )
    consumer: str = setting("The name in the group. By default, the connector's id.", default="")
    claim_after: timedelta = setting(
        "How long an entry may be pending with another consumer before it is taken over.",
        default=timedelta(minutes=1),
    )
    collection: str = setting("For `keys`: the collection of the records.", default="keys")
    polling_period: timedelta | None = setting(
        "`pollMs` as a duration. By default the source waits on the server, with no pause.",
        default=None,
    )

    @property
    def poll_seconds(self) -> float:
        return self.polling_period.total_seconds() if self.polling_period else super().poll_seconds

    def check(self) -> Problems:
        yield from ChangeConfig.check(self)
        yield from ServerConfig.check(self)
        if not self.key and self.mode != "keys":
            yield "redis.key", f'is required with the mode "{self.mode}"'
        if self.polling_period is not None and self.poll_ms is not None:
            yield "pollingPeriod", 'cannot go with "pollMs"'
        yield from _misplaced(
            self.mode,
            {
                "pattern": (self.is_pattern, "pubsub"),
                "group": (self.group, "stream"),
                "collection": (self.collection != "keys", "keys"),
                "resumeReset": (self.resume_reset == "OLDEST", "stream"),
                "ignoreTerminate": (self.ignore_terminate, "stream keys"),
            },
        )
        if not self.group and (self.consumer or self.claim_after != timedelta(minutes=1)):
            yield "group", 'is needed with "consumer" and "claimAfter"'
        if self.group and self.ignore_resume:
            yield "ignoreResume", "cannot move a group, which others may share; use XGROUP SETID"
        if self.group and self.ignore_terminate:
            yield "ignoreTerminate", 'has no effect with "group"; use "onResumeFail"'


class RedisDestinationConfig(DestinationConfig, ServerConfig):
    stream_setting: ClassVar = "redis.key"

    format_name: Literal["opencdc/json", "debezium/json", "payload", "template"] = setting(
        "How a record is spelled in a message, an entry or a string.",
        name="sdk.record.format",
        default="payload",
    )
    mode: Literal["pubsub", "stream", "keys", "hashes"] = setting(
        "What a record becomes: a message, an entry, a string or a hash."
    )
    key: Template | None = setting(
        "The channel, stream or key, as a template. A key is by default `collection:key`.",
        name="redis.key",
        default=None,
    )
    ttl: timedelta | None = setting(
        "For `keys` and `hashes`: how long a key lives after its last write.", default=None
    )
    max_length: int | None = setting(
        "For `stream`: about how many entries to keep. By default, all.", default=None, minimum=1
    )
    replicas: int | None = setting(
        "How many replicas must confirm a write. By default none; with `master`, all, at least 1.",
        default=None,
        minimum=0,
    )

    def check(self) -> Problems:
        yield from DestinationConfig.check(self)
        yield from ServerConfig.check(self)
        if self.mode in ("pubsub", "stream"):
            if not self.key:
                yield "redis.key", f'is required with the mode "{self.mode}"'
        elif self.key and self.key.constant is not None:
            yield "redis.key", "must depend on the record, as in user:{{ .Key.id }}"
        if self.ttl is not None and self.ttl < MILLISECOND:
            yield "ttl", "must be at least 1ms"
        yield from _misplaced(
            self.mode,
            {
                "ttl": (self.ttl, "keys hashes"),
                "maxLength": (self.max_length, "stream"),
                "replicas": (self.replicas, "stream keys hashes"),
                "sdk.record.format": (self.format_name != "payload", "pubsub stream keys"),
            },
        )


def _misplaced(mode: str, uses: Mapping[str, tuple[object, str]]) -> Problems:
    """`uses` has, for each setting, whether it is given and the modes that it is for."""
    for name, (is_given, modes) in uses.items():
        if is_given and mode not in modes.split():
            yield name, f'as given, applies only where "mode" is {" or ".join(modes.split())}'
