"""This source as a member of its consumer group: joining, rebalances, and proof of membership."""

import contextlib
import logging
import math
import re
import time
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from headrace import Fatal
from headrace.kafka.client import Watch, timed_out
from headrace.kafka.config import KafkaSourceConfig
from headrace.kafka.position import Partition
from headrace.source import Outlet
from headrace_kafka.offsets import Offsets

log = logging.getLogger(__name__)

_COOPERATIVE = "cooperative-sticky"
_SESSION_MS = 10_000
_JOIN_SECONDS = 120
_DRAIN_SECONDS = 30
_CLOSE_SECONDS = 1.5
_SKIP = 'set "skipMissing" to true to go on with the oldest that is left'
_MISSING_TOPIC = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
}


class Member:
    """Its methods raise KafkaException, which `watch` can explain."""

    def __init__(self, config: KafkaSourceConfig, group: str, outlet: Outlet) -> None:
        self._config, self._group, self._outlet = config, group, outlet
        properties = _properties(config, group)
        strategy = properties.get("partition.assignment.strategy", _COOPERATIVE)
        self._cooperative = strategy == _COOPERATIVE
        session_seconds = int(properties.get("session.timeout.ms", _SESSION_MS)) / 1000
        self._lease_seconds = session_seconds / 2
        self.watch = Watch(config.grant)
        self._consumer = self.watch.create(Consumer, properties)
        self.offsets = Offsets(self._consumer, config)
        self.held: list[Message] = []
        """Polled, and not yet handed out."""
        self._unsettled: list[Partition] = []
        """All that are subscribed, held or not, until the first assignment."""
        self._first_start = False
        self._joined = self._rebalanced = self._paused = self._closing = False
        self._proven_at = -math.inf

    def join(self, first_start: bool) -> None:
        """Returns once the start of every partition is settled, so that nothing later is missed."""
        config = self._config
        existing = self.watch.reach(self._consumer).topics
        names = {*config.topics}
        if config.topic_pattern:
            matching = filter(re.compile(config.topic_pattern).fullmatch, existing)
            names |= {name for name in matching if not name.startswith("__")}
        for name in sorted(names - existing.keys()):
            log.warning('waiting for the topic "%s", which does not exist or may not be seen', name)
        found = names & existing.keys()
        partitions = [(name, number) for name in found for number in existing[name].partitions]
        self._unsettled, self._first_start = partitions, first_start
        pattern = [f"^({config.topic_pattern})$"] if config.topic_pattern else []
        self._consumer.subscribe(
            config.topics + pattern,
            on_assign=self._on_assign,
            on_revoke=self._on_revoke,
            on_lost=self._on_lost,
        )
        deadline = time.monotonic() + _JOIN_SECONDS
        while partitions and not self._joined:
            self.poll(1, 0.02)
            if time.monotonic() > deadline:
                raise timed_out("the group did not take us in")

    def poll(self, limit: int, timeout: float) -> None:
        """Adds to `held`, and serves rebalances. It waits only for the first message."""
        polled = self._consumer.consume(limit, 0)
        if not polled and timeout:
            polled = self._consumer.consume(1, timeout)
        self.watch.check()
        if any(map(Message.error, polled)):
            polled = [message for message in polled if not self._is_a_notice(message)]
        self.held += polled
        if self._rebalanced:  # what was fetched under the old assignment may no longer be ours
            self._rebalanced = False
            self.held = list(filter(self._is_due, self.held))
        if self.watch.brokers_down:  # which it also says when idle connections were closed
            self.watch.brokers_down = False
            self._consumer.list_topics(timeout=2)

    def stay(self) -> None:
        """Keeps the membership, and fetches nothing, while the pipeline takes no records."""
        self._paused = True
        self._consumer.pause(self._consumer.assignment())
        self.poll(1, 0)

    def resume(self) -> None:
        if self._paused:
            self._paused = False
            self._consumer.resume(self._consumer.assignment())

    def prove(self) -> int:
        """Returns a time, in nanoseconds, at which the partitions were certainly still ours.

        A process that was frozen wakes with old messages in its buffers. If they got a fresh read
        time, they would overwrite what the partitions' new holder has written since.
        """
        now = time.time_ns()
        if (asked_at := _uptime()) - self._proven_at > self._lease_seconds:
            try:
                self.offsets.commit_in_time()
                self._proven_at = asked_at
            except KafkaException as error:
                if error.args[0].code() != KafkaError.REBALANCE_IN_PROGRESS:  # said only to members
                    raise
        return now

    def leave(self) -> None:
        self._closing = True
        self.offsets.commit_and_close(_CLOSE_SECONDS)

    def _is_due(self, message: Message) -> bool:
        """Whether its partition is ours, and has not been acked past it."""
        place: Any = message.topic(), message.partition()
        return (message.offset() or 0) >= self.offsets.next.get(place, math.inf)

    def _is_a_notice(self, message: Message) -> bool:
        if not (error := message.error()):
            return False
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise Fatal(
                f"topic {message.topic()}, partition {message.partition()}: the next message for "
                f'the group "{self._group}" is gone ({error.str()}); {_SKIP}'
            )
        if error.code() not in _MISSING_TOPIC:
            raise KafkaException(error)
        return True

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        if self._closing:
            return
        self._rebalanced = True
        if self.offsets.are_all_new(self._unsettled):
            self._start_without_commits(self._unsettled)
        starts = self.offsets.take(_names(assigned))
        (consumer.incremental_assign if self._cooperative else consumer.assign)(starts)
        # A pause outlasts a partition's absence.
        (consumer.pause if self._paused else consumer.resume)(starts)
        self._joined, self._unsettled = True, []

    def _start_without_commits(self, partitions: list[Partition]) -> None:
        if self._first_start:
            if not self._config.starts_at_oldest:
                self.offsets.pin_to_end(partitions)
        elif not self._config.skip_missing and self.offsets.have_lost_messages(partitions):
            raise Fatal(
                f'the group "{self._group}" has run before, but Kafka has no commits for it and '
                f"has deleted messages that it may not have read; {_SKIP}"
            )

    def _on_revoke(self, consumer: Consumer, revoked: list[TopicPartition]) -> None:
        """The next holder starts where our acks end, so they are waited for."""
        if revoked and not self._closing:
            if not self._outlet.wait_for_acks(_DRAIN_SECONDS):
                log.warning("giving up partitions with records unacked; they will be read again")
            with contextlib.suppress(KafkaException):
                self.offsets.commit()
        self._on_lost(consumer, revoked)

    def _on_lost(self, consumer: Consumer, lost: list[TopicPartition]) -> None:
        self._rebalanced = True
        self.offsets.give_up(_names(lost))
        self.held = list(filter(self._is_due, self.held))


def _names(partitions: list[TopicPartition]) -> list[Partition]:
    return [(partition.topic, partition.partition) for partition in partitions]


def _uptime() -> float:
    """A clock that also runs while the machine is suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def _properties(config: KafkaSourceConfig, group: str) -> dict[str, Any]:
    defaults: dict[str, Any] = {
        "group.protocol": "classic",
        "fetch.wait.max.ms": config.poll_timeout_ms,
        "fetch.queue.backoff.ms": 5,
        "fetch.max.bytes": 2**22,
        "queued.max.messages.kbytes": 2**13,
        "receive.message.max.bytes": 2**31 - 1,
        "topic.metadata.refresh.interval.ms": 10_000,
        "topic.blacklist": "^__.*",
    }
    if config.consumer.get("group.protocol", "classic") == "classic":
        session_ms = int(config.consumer.get("session.timeout.ms", _SESSION_MS))
        defaults |= {
            "partition.assignment.strategy": _COOPERATIVE,
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": min(1000, session_ms // 4),
        }
    ours = {
        "group.id": group,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "auto.offset.reset": "earliest" if config.skip_missing else "error",
    }
    return defaults | config.client_properties() | config.consumer | ours
