"""Which queue each message goes to."""

import logging
import time
import zlib
from collections.abc import Sequence
from itertools import repeat
from operator import mod
from pathlib import Path
from typing import NamedTuple

from headrace import Fatal, Retry
from headrace.cdc.place import digest
from headrace.columns import group_indexes, is_uniform, select
from headrace.folder import Note
from headrace_rocketmq.client import Client, Route, queues_of
from headrace_rocketmq.config import RocketDestinationConfig
from headrace_rocketmq.position import Queue

log = logging.getLogger(__name__)

TEMPLATE_TOPIC = "TBW102"
"""A broker has this one if it creates topics on their first message."""
NEW_TOPIC_QUEUES = 4


class Target(NamedTuple):
    topic: str
    queue: Queue
    address: str


class Router:
    """Its methods raise Java's exceptions."""

    def __init__(self, client: Client, config: RocketDestinationConfig, folder: Path) -> None:
        self._client, self._config, self._folder = client, config, folder
        self._routes: dict[str, tuple[float, Route, list[Queue]]] = {}
        """By topic: when it was looked up, its route, and the queues that keys are spread over."""
        self._turn = 0

    def divide(self, topics: Sequence[str], keys: Sequence[bytes]) -> dict[Target, list[int]]:
        """The indexes of the messages for each queue, in order."""
        self._turn += 1
        if is_uniform(topics):
            return self._divide(topics[0], keys)
        return {
            target: list(select(indexes, inner))
            for topic, indexes in group_indexes(topics).items()
            for target, inner in self._divide(topic, select(keys, indexes)).items()
        }

    def _divide(self, topic: str, keys: Sequence[bytes]) -> dict[Target, list[int]]:
        route, queues = self._look_up(topic)
        numbers = list(map(mod, map(zlib.crc32, keys), repeat(len(queues))))
        if not all(keys):
            running = [n for n, queue in enumerate(queues) if queue.broker in route.writable]
            spare = running[self._turn % len(running)]
            numbers = [number if key else spare for key, number in zip(keys, numbers, strict=True)]
        targets = {}
        for number, indexes in group_indexes(numbers).items():
            if (broker := queues[number].broker) not in route.writable:
                raise Retry(
                    f'the broker "{broker}" does not take messages for "{topic}", and its keys '
                    'wait for it; if it is gone for good, set "reroute"'
                )
            targets[Target(topic, queues[number], route.addresses[broker])] = indexes
        return targets

    def _look_up(self, topic: str) -> tuple[Route, list[Queue]]:
        now, known = time.monotonic(), self._routes.get(topic)
        if not known or now - known[0] > self._config.route_ms / 1000:
            self._routes[topic] = known = now, *self._ask(topic)
        return known[1:]

    def _ask(self, topic: str) -> tuple[Route, list[Queue]]:
        """A route lacks the brokers that are down. If keys followed it, they would change queue."""
        name = digest(";".join([topic, *self._config.name_servers]))
        note = Note(self._folder, f"queues-{name}")
        before = _counts(note)
        kept = {} if self._config.reroute else before
        route = self._client.route(topic)
        if not route.addresses:
            route = self._creating_route(kept)
        if not route.writable:
            raise Retry(f'no running broker takes messages for the topic "{topic}"')
        if (counts := kept | route.writable) != before:
            if before:
                log.warning('the queues of "%s" have changed, so keys move between them', topic)
            note.save({"version": 1, "topic": topic, "queues": counts})
        return route, queues_of(counts)

    def _creating_route(self, kept: dict[str, int]) -> Route:
        """To one broker that creates topics; for a topic that was in use, one that had it."""
        template = self._client.route(TEMPLATE_TOPIC)
        brokers = sorted(broker for broker in template.writable if broker in kept or not kept)
        counts = {b: min(NEW_TOPIC_QUEUES, template.writable[b]) for b in brokers[:1]}
        # A broker that has just started is not a reason to spread keys anew.
        return template._replace(writable={b: kept.get(b, count) for b, count in counts.items()})


def _counts(note: Note) -> dict[str, int]:
    match note.load():
        case None:
            return {}
        case {"version": 1, "queues": dict(counts)}:
            return counts
    raise Fatal("a list of queues in the private folder is from another version of the connector")
