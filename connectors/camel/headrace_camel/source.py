"""The source: each exchange becomes a record, and is completed when that is acked."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from headrace import Batch, ConfigError, Fatal, Operation, Record, Source
from headrace.columns import MetadataColumns, NumberedPositions
from headrace.record import COLLECTION, ERROR, Data
from headrace_camel.camel import Camel, is_jms
from headrace_camel.config import CamelSourceConfig
from headrace_camel.files import FileIntake
from headrace_camel.headers import TEXT
from headrace_camel.jms import JmsIntake
from headrace_camel.messages import Messages, Taken
from headrace_camel.route import RouteIntake

_Intake = FileIntake | JmsIntake | RouteIntake

_KEYS = (f"{TEXT}CamelFileName", f"{TEXT}JMSMessageID")
_GLANCE_SECONDS = 0.005
_OLDEST_FIRST = {"sortBy": "file:modified;file:name", "eagerMaxMessagesPerPoll": "false"}
# Camel's default would read a file that is half written.
_SETTLED = {
    "readLock": "changed",
    "readLockMinAge": "1000",
    "readLockCheckInterval": "100",
    "readLockMinLength": "0",
    "readLockMarkerFile": "false",
}


class CamelSource(Source[CamelSourceConfig]):
    _camel: Camel | None = None
    _intake: _Intake | None = None

    def open(self, position: bytes | None) -> None:
        """The endpoint does the resuming: it offers again what was not completed."""
        config, scheme = self.config, self.config.uri.scheme
        kind = f"camel1:{scheme}:".encode()
        if position is not None and not position.startswith(kind):
            advice = "to start afresh, give the connector a new id"
            raise Fatal(f"the stored position is not that of a Camel {scheme}: source; {advice}")
        self._prefix, self._count = kind + f"{secrets.token_hex(6)}:".encode(), 0
        self._acked = 0
        self._camel = Camel(config, self.context)
        if self._camel.manual.get("component", {}).get("producerOnly"):
            hint = "; netty-http: takes requests" if scheme in ("http", "https") else ""
            raise ConfigError({"camelRoute": f"{scheme}: can only be a destination{hint}"})
        self._messages = Messages(config.skip_headers, config.max_record_bytes)
        self._intake = self._camel.start(self._defaults(), self._attach)

    def read(self, limit: int, timeout: float) -> Sequence[Record]:
        exchanges, bodies, unreadable = self._take(limit, timeout)
        if not (count := len(bodies)):
            return []
        metadata = self._messages.metadata(exchanges)
        metadata[COLLECTION] = [self.config.collection or self.config.uri.scheme] * count
        names = next((metadata[item] for item in _KEYS if item in metadata), [None] * count)
        keys: list[Data] = [name.encode() if name else None for name in names]
        if unreadable:
            metadata[ERROR] = list(map(unreadable.get, range(count)))
            keys = [None if index in unreadable else key for index, key in enumerate(keys)]
        numbers = range(self._count, self._count + count)
        self._count += count
        positions = NumberedPositions([self._prefix] * count, list(numbers))
        operations, befores = [Operation.CREATE] * count, [None] * count
        return Batch(positions, operations, MetadataColumns(metadata), keys, befores, bodies)

    def ack(self, positions: Sequence[bytes]) -> None:
        assert self._intake
        self._acked += len(positions)
        self._intake.complete(len(positions))

    def teardown(self) -> None:
        if self._camel:
            self._camel.close(patient=not self._intake or self._intake.is_idle)
        self._camel = self._intake = None

    def _take(self, limit: int, timeout: float) -> Taken:
        """The next exchange may have to wait for an ack, so acks are taken in meanwhile."""
        assert self._intake
        deadline = time.monotonic() + timeout
        while self._acked < self._count:
            taken = self._intake.take(limit, 0)
            if taken.bodies or time.monotonic() >= deadline:
                return taken
            self.outlet.wait_for_acks(_GLANCE_SECONDS)
        return self._intake.take(limit, max(0, deadline - time.monotonic()))

    def _defaults(self) -> dict[str, str]:
        uri = self.config.uri
        if uri.scheme != "file":
            return {}
        is_sorted = {"sorter", "presort", "shuffle"} & uri.options.keys()
        is_locked = uri.options.get("readlock", "changed") != "changed"
        is_locked |= "donefilename" in uri.options
        return ({} if is_sorted else _OLDEST_FIRST) | ({} if is_locked else _SETTLED)

    def _attach(self, endpoint: Any) -> _Intake:
        assert self._camel
        if is_jms(endpoint):
            folder = self.context.state_dir
            return JmsIntake(self._camel, endpoint, self._messages, self.config, folder)
        if self.config.uri.scheme == "file":
            return FileIntake(self._camel, endpoint, self._messages)
        return RouteIntake(self._camel, endpoint, self._messages)
