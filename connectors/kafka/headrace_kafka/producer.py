"""One cluster to write to: a producer, its delivery reports, and its topics."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from headrace import Fatal
from headrace.kafka.client import REQUEST_SECONDS, Watch
from headrace.kafka.connection import Connection
from headrace_kafka.config import KafkaDestinationConfig
from headrace_kafka.encoding import Messages

# A broker refuses a whole batch with one of these, though a single message is to blame.
_RECORD_FAULTS = {
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.INVALID_MSG,
    KafkaError.TOPIC_EXCEPTION,
}
_NO_REPORT = KafkaError(KafkaError._MSG_TIMED_OUT, "a message was not confirmed in time")
_ANY_PARTITION = -1


class Outage(Exception):
    """The first `written` messages are finished: confirmed, or among the `refused`."""

    def __init__(self, error: KafkaError, written: int, refused: dict[int, str]) -> None:
        self.error, self.written, self.refused = error, written, refused


class Cluster:
    def __init__(
        self, config: KafkaDestinationConfig, connection: Connection, own: Mapping[str, str]
    ) -> None:
        self._config = config
        self._client_properties = connection.client_properties() | dict(own)
        properties = _defaults(config) | self._client_properties
        timeout = properties.get("message.timeout.ms") or properties["delivery.timeout.ms"]
        self._patience = int(timeout) / 1000 + REQUEST_SECONDS
        self.watch = Watch(connection.grant)
        self._producer = self.watch.create(Producer, properties)
        self._topics = set(self.watch.reach(self._producer).topics)
        self._reports: list[KafkaError | None] = []
        self._callbacks: list[Callable[..., None]] = []

    def close(self) -> None:
        """Drops what is still queued, so that it cannot land after what a retry sends."""
        self._producer.purge(blocking=False)
        self._producer.flush(0)

    def write(self, messages: Messages) -> dict[int, str]:
        """Returns why, by index, any were refused. The others are confirmed. Raises Outage."""
        self._create_missing(set(messages.topics))
        reports = self._deliver(messages)
        if not any(reports):
            return {}
        # Each suspect goes again by itself, and so does every later message with its key.
        refused: dict[int, str] = {}
        overtaken = set()
        for index, report in enumerate(reports):
            key = messages.topics[index], messages.keys[index]
            if (report and report.code() in _RECORD_FAULTS) or (not report and key in overtaken):
                (report,) = self._deliver(messages.select([index]))
                if not report and key[1] is not None:
                    overtaken.add(key)
            if report and report.code() not in _RECORD_FAULTS:
                raise Outage(report, index, refused)
            if report:
                refused[index] = self._explain(report, key[0])
        return refused

    def _deliver(self, messages: Messages) -> list[KafkaError | None]:
        """Sends them all, and returns each one's error, or None once it is confirmed."""
        count = len(messages.topics)
        self._reports[:] = [None] * count
        self._callbacks += map(self._callback, range(len(self._callbacks), count))
        produce: Any = self._producer.produce
        rows = zip(*messages, self._callbacks, strict=False)
        for topic, key, value, headers, timestamp, report in rows:
            while True:
                try:
                    produce(topic, value, key, _ANY_PARTITION, report, None, timestamp, headers)
                except BufferError:
                    if len(self._producer):
                        self._wait_for_room()
                        continue
                    report(KafkaError(KafkaError.MSG_SIZE_TOO_LARGE), None)
                except KafkaException as error:
                    report(error.args[0], None)
                break
        if self._producer.flush(self._patience):
            raise Outage(_NO_REPORT, 0, {})  # a late report must not be taken for another's
        return self._reports.copy()

    def _wait_for_room(self) -> None:
        """Ends at an outage, or each queueful of messages would take its own time to fail."""
        self._producer.flush(0.005)
        for error in filter(None, self._reports):
            if error.code() not in _RECORD_FAULTS:
                raise Outage(error, 0, {})

    def _callback(self, index: int) -> Callable[..., None]:
        reports = self._reports

        def report(error: KafkaError | None, message: object) -> None:
            reports[index] = error

        return report

    def _explain(self, error: KafkaError, topic: str) -> str:
        reason = f'topic "{topic}": {error.str()}'
        if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
            reason += '; the limits are "batchBytes" and the topic\'s max.message.bytes'
        return reason

    def _create_missing(self, topics: Collection[str]) -> None:
        spec = self._config.create
        if not spec or not (missing := [name for name in topics if name not in self._topics]):
            return
        admin = self.watch.create(AdminClient, self._client_properties)
        new = [
            NewTopic(name, spec.partitions, spec.replication_factor, config=spec.config)
            for name in missing
        ]
        for name, future in admin.create_topics(new, request_timeout=REQUEST_SECONDS).items():
            try:
                future.result()
            except KafkaException as exception:
                error = exception.args[0]
                if error.retriable() or error.code() < 0:  # those below zero are the client's own
                    raise Outage(error, 0, {}) from None
                if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise Fatal(f'the topic "{name}" cannot be created: {error.str()}') from None
            self._topics.add(name)


def _defaults(config: KafkaDestinationConfig) -> dict[str, Any]:
    # Without idempotence, only one request at a time keeps the order through retries.
    leader_only = {"acks": 1, "max.in.flight": 1}
    return {
        **({"enable.idempotence": True} if config.acks == "all" else leader_only),
        "partitioner": "murmur2_random",  # Java's, so that a key's messages meet in one partition
        "compression.type": config.compression,
        "message.max.bytes": config.batch_bytes,
        "batch.size": config.batch_bytes,
        "delivery.timeout.ms": int(config.delivery_timeout.total_seconds() * 1000),
        # A flush ends only when every message has its report, so good ones need no callback.
        "delivery.report.only.error": True,
        "linger.ms": 20,  # never waited out: every write ends with a flush
    }
