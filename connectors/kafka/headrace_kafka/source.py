"""The source: hands out what its member polls, and commits what is acked."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from confluent_kafka import KafkaException

from headrace import Fatal, Record, Retry, Source
from headrace.kafka.client import check_properties
from headrace.kafka.config import KafkaSourceConfig
from headrace.kafka.decoding import Decoder
from headrace.kafka.group_id import resolve_group
from headrace.kafka.position import group_of, last_offsets, of_group
from headrace_kafka.columns import as_columns
from headrace_kafka.member import Member

_STALLED_SECONDS = 0.5


class KafkaSource(Source[KafkaSourceConfig]):
    _member: Member | None = None
    _has_started = False

    def configure(self, config: KafkaSourceConfig) -> None:
        check_properties("consumer", config.consumer)

    def open(self, position: bytes | None) -> None:
        stored = group_of(position) if position else None
        group = resolve_group(self.config.group, stored, self.context)
        config = self.config
        self._decoder = Decoder(group, config.key_format, config.value_format, config.registry)
        has_one_topic = len(config.topics) == 1 and not config.topic_pattern
        self._only_topic = config.topics[0] if has_one_topic else None
        self._member = Member(self.config, group, self.outlet)
        self._has_failed = False
        try:
            with self._kafka() as member:
                member.join(first_start=not (position or self._has_started))
        except Retry as error:
            if self.config.retry_group_join_errors:
                raise
            raise Fatal(str(error)) from error
        self._has_started, self._last_read = True, time.monotonic()
        if not position:
            self.outlet.checkpoint(of_group(group))

    def read(self, limit: int, timeout: float) -> Sequence[Record]:
        with self._kafka() as member:
            member.resume()
            member.poll(max(1, limit - len(member.held)), 0 if member.held else timeout)
            member.offsets.commit_if_due()
            self._last_read = time.monotonic()
            if not member.held:
                return []
            read_at = member.prove()
            messages, member.held = member.held, []
            member.offsets.handed_out += len(messages)
        return self._decoder.decode(as_columns(messages, self._only_topic), read_at)

    def ack(self, positions: Sequence[bytes]) -> None:
        last = last_offsets(positions)
        count = len(positions) - (("", 0) in last)  # a checkpoint has no topic
        with self._kafka() as member:
            member.offsets.acknowledge(last, count)

    def tick(self) -> None:
        with self._kafka() as member:
            if time.monotonic() - self._last_read > _STALLED_SECONDS:
                member.stay()
            if not (self._has_failed or member.held):
                member.offsets.catch_up()
            member.offsets.commit_if_due()

    def teardown(self) -> None:
        if self._member:
            self._member.leave()
            self._member = None

    @contextlib.contextmanager
    def _kafka(self) -> Iterator[Member]:
        assert self._member
        try:
            yield self._member
        except Exception as error:
            self._has_failed = True  # messages may have been dropped, so never catch up again
            if isinstance(error, KafkaException):
                self._member.watch.fail(error.args[0])
            raise
