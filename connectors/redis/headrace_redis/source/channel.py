"""Publish and subscribe. The server keeps nothing, so there is nothing to resume."""

import logging
import time
from collections.abc import Iterator
from operator import itemgetter

from headrace import Batch, Operation
from headrace.cdc import Event, Quiet, Start
from headrace.record import COLLECTION, CREATED_AT, Metadata
from headrace_redis.source.reader import Reader
from headrace_redis.source.subscription import Subscription

log = logging.getLogger("headrace")


class ChannelReader(Reader):
    _has_subscribed = False

    def connect(self) -> None:
        verb = "PSUBSCRIBE" if self.config.is_pattern else "SUBSCRIBE"
        self._subscription = Subscription(self.new_link(), (verb, self.config.key))
        if self._has_subscribed:
            log.warning("subscribed again; what was published in between is lost")
        self._has_subscribed = True

    def begin(self, start: Start) -> bytes:
        return b"%d" % time.time_ns()

    def adopt(self, position: bytes) -> bytes | None:
        return position if position.startswith(f"{self.config.key}_".encode()) else None

    def stream(self, token: bytes) -> Iterator[Event]:
        token = self.begin("NEWEST")  # so that positions differ from those of earlier runs
        while True:
            messages = self._subscription.receive(self.source.timeout)
            yield _records(messages, token) if messages else Quiet()


def _records(messages: list[list[bytes]], token: bytes) -> Batch:
    channels, contents = (list(map(itemgetter(index), messages)) for index in (-2, -1))
    shared = {"type": "message", CREATED_AT: str(time.time_ns())}
    metadata = {}
    for channel in set(channels):
        name = channel.decode(errors="backslashreplace")
        metadata[channel] = Metadata(shared | {"channel": name, COLLECTION: name})
    batch = Batch.uniform([token] * len(messages), Operation.CREATE, shared, channels, contents)
    batch.metadata = list(map(metadata.__getitem__, channels))
    return batch
