"""The destination: writes to the primary cluster, or to the backup while that stays down."""

import logging
import time

from headrace import Batch, Destination, Reject, Retry
from headrace.kafka.client import check_properties
from headrace.kafka.connection import Connection
from headrace.template import BY_COLLECTION
from headrace_kafka.config import KafkaDestinationConfig
from headrace_kafka.encoding import Encoder
from headrace_kafka.producer import Cluster, Outage

log = logging.getLogger(__name__)


class KafkaDestination(Destination[KafkaDestinationConfig]):
    _cluster: Cluster | None = None
    _down_since: float | None = None
    _use_backup = False

    def configure(self, config: KafkaDestinationConfig) -> None:
        check_properties("producer", config.producer)
        if config.backup:
            check_properties("backup.producer", config.backup.producer)
        self._encoder = Encoder(config)
        self.routes_by_collection = config.topic == BY_COLLECTION

    def open(self) -> None:
        config, backup = self.config, self.config.backup
        self._on_backup = self._use_backup
        self._opened_at = time.monotonic()
        self._topic = (self._on_backup and backup and backup.topic) or config.topic
        connection: Connection = config
        own = config.producer
        if backup and self._on_backup and backup.servers:
            connection, own = backup, backup.producer
        elif backup and self._on_backup:
            own = config.producer | backup.producer
        try:
            self._cluster = Cluster(config, connection, own)
        except Retry:
            self._note_outage()
            raise

    def write(self, records: Batch) -> None:
        backup, stay = self.config.backup, time.monotonic() - self._opened_at
        if backup and self._on_backup and stay > max(1, backup.after.total_seconds()):
            self._use_backup = False
            raise Retry("it is time to try the primary again")
        assert self._cluster
        try:
            refused = self._cluster.write(self._encoder.encode(records, self._topic))
        except Outage as outage:
            self._note_outage()
            if outage.refused:  # the outage will show again with the rest
                raise Reject(outage.refused, written=outage.written) from None
            self._cluster.watch.fail(outage.error, outage.written)
        if not self._on_backup:
            self._down_since = None
        if refused:
            raise Reject(refused, written=len(records))

    def teardown(self) -> None:
        if self._cluster:
            self._cluster.close()
            self._cluster = None

    def _note_outage(self) -> None:
        if self._on_backup or not (backup := self.config.backup):
            self._use_backup = False  # with both down, each is tried in turn
            return
        now = time.monotonic()
        self._down_since = self._down_since or now
        if (down_for := now - self._down_since) >= backup.after.total_seconds():
            log.warning("the primary has been down for %.0f s; using the backup", down_for)
            self._use_backup = True
