"""The group's offsets for the partitions that this member holds."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition

from headrace.kafka.client import REQUEST_SECONDS, timed_out
from headrace.kafka.config import KafkaSourceConfig
from headrace.kafka.position import Partition

# What `offsets_for_times` takes for the two ends of a partition.
_LATEST, _EARLIEST = -1, -2


class Offsets:
    """Commits never pass an unacked record. Methods that wait raise KafkaException."""

    def __init__(self, consumer: Consumer, config: KafkaSourceConfig) -> None:
        self._consumer, self._config = consumer, config
        self.next: dict[Partition, int] = {}
        """For each partition held, the offset that follows the acked ones."""
        self.handed_out = 0
        """How many records the source has returned."""
        self._acked = 0
        self._given_up_at: dict[Partition, int] = {}
        """What `handed_out` was when a partition was last given up."""
        self._background = ThreadPoolExecutor(1)
        """For the calls that take no timeout, and can hang while the brokers are down."""
        self._uncommitted = 0
        self._committed_at = time.monotonic()

    def are_all_new(self, partitions: Iterable[Partition]) -> bool:
        """Whether there are some, and the group has a commit for none of them."""
        known = self._committed(partitions)
        return bool(known) and all(offset < 0 for offset in known.values())

    def pin_to_end(self, partitions: Iterable[Partition]) -> None:
        """From then on, a partition with no commit is a new one, and is read from its beginning."""
        self._commit_now(self._ends(partitions, _LATEST))

    def have_lost_messages(self, partitions: Iterable[Partition]) -> bool:
        return any(self._ends(partitions, _EARLIEST).values())

    def take(self, partitions: Iterable[Partition]) -> list[TopicPartition]:
        """Returns where to read them from. That is committed before anything is read."""
        starts = self._committed(partitions)
        if new := [partition for partition, offset in starts.items() if offset < 0]:
            starts |= self._commit_now(self._ends(new, _EARLIEST))
        self.next |= starts
        return _as_list(starts)

    def give_up(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            self.next.pop(partition, None)
            self._given_up_at[partition] = self.handed_out

    def acknowledge(self, last: Mapping[Partition, int], count: int) -> None:
        """Late acks for a partition that has moved are dropped; its new holder reads them again.

        That may be this member. If they counted, a stop in mid-replay would leave old values last.
        """
        for partition in last.keys() & self.next.keys():
            if self._acked >= self._given_up_at.get(partition, 0):
                self.next[partition] = max(self.next[partition], last[partition] + 1)
        self._acked += count
        self._uncommitted += count
        self.commit_if_due()

    def catch_up(self) -> None:
        """With nothing unacked, moves past transaction markers, which are never delivered."""
        if self._acked < self.handed_out:
            return
        for read in self._consumer.position(_as_list(self.next)):
            if read.offset > self.next[read.topic, read.partition]:
                self.next[read.topic, read.partition] = read.offset
                self._uncommitted += 1

    def commit_if_due(self) -> None:
        if not (self.next and self._uncommitted):
            return
        delay, size = self._config.commit_offsets_delay, self._config.commit_offsets_size
        waited = time.monotonic() - self._committed_at
        if self._uncommitted >= size or waited >= delay.total_seconds():
            self._uncommitted, self._committed_at = 0, time.monotonic()
            self._consumer.commit(offsets=_as_list(self.next), asynchronous=True)

    def commit(self) -> None:
        """Waits for the coordinator, who accepts it only from a current member."""
        if self.next:
            self._commit_now(self.next)
        self._uncommitted = 0

    def commit_in_time(self) -> None:
        """Not for rebalance callbacks, during which the client admits no other thread."""
        try:
            self._background.submit(self.commit).result(REQUEST_SECONDS)
        except TimeoutError:
            raise timed_out("a commit was not answered") from None

    def commit_and_close(self, seconds: float) -> None:
        """Goes on in the background if it takes longer."""
        self._background.submit(self.commit)
        wait([self._background.submit(self._consumer.close)], seconds)
        self._background.shutdown(wait=False)

    def _commit_now(self, offsets: dict[Partition, int]) -> dict[Partition, int]:
        _checked(self._consumer.commit(offsets=_as_list(offsets), asynchronous=False))
        return offsets

    def _committed(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        wanted = [TopicPartition(*partition) for partition in partitions]
        return _checked(self._consumer.committed(wanted, REQUEST_SECONDS)) if wanted else {}

    def _ends(self, partitions: Iterable[Partition], end: int) -> dict[Partition, int]:
        wanted = _as_list(dict.fromkeys(partitions, end))
        return _checked(self._consumer.offsets_for_times(wanted, REQUEST_SECONDS))


def _as_list(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _checked(answers: Any) -> dict[Partition, int]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {(answer.topic, answer.partition): answer.offset for answer in answers}
