"""A source's consumer group, which Spark neither reads nor writes.

A new checkpoint starts at the group's commits, and they follow the checkpoint. A pipeline can
therefore move to Spark and back without a gap.
"""

import contextlib
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from headrace import Fatal, Retry
from headrace.component import Context
from headrace.kafka.client import REQUEST_SECONDS, Watch, timed_out
from headrace.kafka.group_id import resolve_group
from headrace.kafka.position import Partition, group_of, of_group
from headrace.secrets import mask
from headrace_host.errors import PipelineError
from headrace_host.spark.deadline import within
from headrace_host.spark.translation import Topics
from headrace_host.state import PipelineState

# What `offsets_for_times` takes for the two ends of a partition.
_LATEST, _EARLIEST = -1, -2
_CLOSE_SECONDS = 2


class Group:
    """Its methods raise PipelineError."""

    def __init__(self, topics: Topics, pipeline: str, state: PipelineState) -> None:
        self._topics, self._state, self._watch = topics, state, Watch(None)
        source, config = topics.source, topics.config
        self._connector_id = f"{pipeline}:{source.id}"
        stored = state.load(source.id)
        self._position = stored.position if stored else None
        context = Context(self._connector_id, config.state_dir or state.connector_folder(source.id))
        with self._explaining():
            known = group_of(self._position) if self._position else None
            self.name = resolve_group(config.group, known, context)
            ours = {"group.id": self.name, "enable.auto.commit": False}
            properties = config.client_properties() | config.consumer | ours
            self._consumer = self._watch.create(Consumer, properties)
        self._reached: dict[Partition, int] = {}
        self.checkpoint_name = ""
        self.starting_offsets = "earliest"
        self.missing_topics: list[str] = []

    def settle_start(self) -> None:
        """Commits where each partition starts, by the rules of the source plugin."""
        with self._explaining():
            cluster = self._watch.reach(self._consumer)
            names = filter(re.compile(self._topics.pattern).fullmatch, cluster.topics)
            partitions = [(name, n) for name in names for n in cluster.topics[name].partitions]
            if partitions:
                starts = self._starts(partitions)
                self._commit_as_owner(starts)
                self.starting_offsets = _as_json(starts)
        self.missing_topics = sorted({*self._topics.config.topics} - cluster.topics.keys())
        # Offsets mean nothing in another cluster, so that gets another checkpoint.
        whose = json.dumps([self._connector_id, self.name, cluster.cluster_id])
        readable = re.sub(r"[^\w.-]", "-", self._connector_id)[:100].lstrip("._")
        self.checkpoint_name = f"{readable}-{hashlib.sha256(whose.encode()).hexdigest()[:12]}"
        if not self._position:
            source = self._topics.source
            self._state.save_settings(source.id, "kafka", "source", source.settings, {})
            self._state.save_positions({source.id: of_group(self.name)})

    def follow(self, offsets: Mapping[str, Mapping[str, int]]) -> None:
        """Takes what Spark has checkpointed. A commit that is lost only leaves the group behind."""
        self._reached = {(t, int(n)): at for t, ends in offsets.items() for n, at in ends.items()}
        if self._reached:
            with contextlib.suppress(KafkaException):
                self._consumer.commit(offsets=_as_list(self._reached), asynchronous=True)
                self._consumer.poll(0)

    def close(self) -> None:
        def commit_and_close() -> None:
            with contextlib.closing(self._consumer):
                if self._reached:
                    self._consumer.commit(offsets=_as_list(self._reached), asynchronous=False)

        with contextlib.suppress(KafkaException, TimeoutError):
            within(_CLOSE_SECONDS, commit_and_close)

    def _starts(self, partitions: list[Partition]) -> dict[Partition, int]:
        wanted = [TopicPartition(*partition) for partition in partitions]
        starts = _checked(self._consumer.committed(wanted, REQUEST_SECONDS))
        new = [partition for partition, offset in starts.items() if offset < 0]
        if len(new) < len(partitions):
            return starts | self._ends(new, _EARLIEST)
        if self._position:  # the commits have expired: Spark will notice if the beginning is gone
            return dict.fromkeys(new, 0)
        return self._ends(new, _EARLIEST if self._topics.config.starts_at_oldest else _LATEST)

    def _ends(self, partitions: Iterable[Partition], end: int) -> dict[Partition, int]:
        wanted = _as_list(dict.fromkeys(partitions, end))
        return _checked(self._consumer.offsets_for_times(wanted, REQUEST_SECONDS)) if wanted else {}

    def _commit_as_owner(self, offsets: Mapping[Partition, int]) -> None:
        """Kafka takes an outsider's commit only while the group has no members."""
        wanted = _as_list(offsets)
        try:
            _checked(
                within(
                    REQUEST_SECONDS,
                    lambda: self._consumer.commit(offsets=wanted, asynchronous=False),
                )
            )
        except TimeoutError:
            raise timed_out("a commit was not answered") from None
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_MEMBER_ID:
                raise
            advice = "Spark reads every partition, so stop the other hosts"
            raise Retry(f'the group "{self.name}" has members; {advice}') from None

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            try:
                yield
            except KafkaException as error:
                self._watch.fail(error.args[0])
        except (Retry, Fatal) as error:
            message = f'"{self._topics.source.id}": {mask(str(error))}'
            raise PipelineError(message, fatal=isinstance(error, Fatal)) from None


def _as_list(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _as_json(offsets: Mapping[Partition, int]) -> str:
    by_topic: dict[str, dict[int, int]] = defaultdict(dict)
    for (topic, number), offset in offsets.items():
        by_topic[topic][number] = offset
    return json.dumps(by_topic)


def _checked(answers: Any) -> dict[Partition, int]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {(answer.topic, answer.partition): answer.offset for answer in answers}
