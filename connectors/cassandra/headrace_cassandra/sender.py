"""Sends mutations in unlogged batches, each to its own replicas, many at a time."""

import contextlib
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import cassandra
from cassandra.metadata import Murmur3Token
from cassandra.murmur3 import murmur3

from headrace.columns import group_indexes
from headrace_cassandra.connection import blames_the_record
from headrace_cassandra.frames import EncodedBatch, send_encoded
from headrace_cassandra.mutations import Mutation

_SETTINGS = (
    "SELECT name, value FROM system_views.settings WHERE name IN "
    "('batch_size_warn_threshold', 'batch_size_warn_threshold_in_kb', 'max_mutation_size')"
)
_SIZE = re.compile(r"(\d+) ?(B|KiB|MiB)?")
_BYTES = {"B": 1, "KiB": 2**10, "MiB": 2**20}


class Sender:
    def __init__(self, session: Any, keyspace: str, max_in_flight: int) -> None:
        self._session, self._keyspace, self._max_in_flight = session, keyspace, max_in_flight
        self._in_flight: deque[tuple[Any, list[Mutation]]] = deque()
        self._refused: dict[int, str] = {}
        session.add_request_init_listener(send_encoded)
        settings = _server_settings(session)
        self._batch_bytes = _size(settings, "batch_size_warn_threshold", 5 * 2**10)
        self._row_bytes = _size(settings, "max_mutation_size", 16 * 2**20)
        session.cluster.refresh_keyspace_metadata(keyspace, max_schema_agreement_wait=0)
        self._ring: tuple[Any, list[int], list[int]] = None, [], []

    def send(self, mutations: Sequence[Mutation]) -> None:
        """Returns once they are under way."""
        for group in self._by_replicas(mutations):
            for batch in self._batches(group):
                while len(self._in_flight) >= self._max_in_flight:
                    self._await_oldest()
                self._start(batch)

    def finish(self) -> dict[int, str]:
        """Waits for every answer. Returns why, by record, the server refused any."""
        while self._in_flight:
            self._await_oldest()
        refused, self._refused = self._refused, {}
        return refused

    def _batches(self, mutations: Sequence[Mutation]) -> Iterator[list[Mutation]]:
        batch: list[Mutation] = []
        room = self._batch_bytes
        for mutation in mutations:
            size = mutation.size
            if size > room:
                if size > self._row_bytes - 2**10:  # the server would drop the connection instead
                    limit = f"the server's max_mutation_size of {self._row_bytes:,} bytes"
                    self._refused[mutation.record] = f"the row is larger than {limit}"
                    continue
                if batch:
                    yield batch
                batch, room = [], self._batch_bytes
            batch.append(mutation)
            room -= size
        if batch:
            yield batch

    def _start(self, mutations: list[Mutation]) -> None:
        queries = [mutation.query for mutation in mutations]
        batch = EncodedBatch(queries, self._keyspace, mutations[0].partition)
        self._in_flight.append((self._session.execute_async(batch), mutations))

    def _await_oldest(self) -> None:
        future, mutations = self._in_flight.popleft()
        try:
            future.result()
        except cassandra.InvalidRequest as error:
            if not blames_the_record(error):
                raise
            if len(mutations) == 1:
                self._refused[mutations[0].record] = str(error).split("message=", 1)[-1]
            else:
                for mutation in mutations:
                    self._start([mutation])

    def _by_replicas(self, mutations: Sequence[Mutation]) -> list[Sequence[Mutation]]:
        tokens, owners = self._current_ring()
        if len(set(owners)) < 2:
            return [mutations]
        hashes = map(murmur3, (mutation.partition for mutation in mutations))
        groups = group_indexes(map(owners.__getitem__, map(bisect_left, repeat(tokens), hashes)))
        return [list(map(mutations.__getitem__, indexes)) for indexes in groups.values()]

    def _current_ring(self) -> tuple[list[int], list[int]]:
        """The tokens, and a number for the replicas of each range that they mark off."""
        token_map = self._session.cluster.metadata.token_map
        if token_map is not self._ring[0]:  # the driver makes a new one when the cluster changes
            ring = token_map.ring if token_map and token_map.token_class is Murmur3Token else []
            numbers: dict[frozenset[Any], int] = {}
            replicas = (frozenset(token_map.get_replicas(self._keyspace, token)) for token in ring)
            after = [numbers.setdefault(hosts, len(numbers)) for hosts in replicas]
            # The driver answers for the range that begins at a token.
            self._ring = token_map, [token.value for token in ring], after[-1:] + after
        return self._ring[1:]


def _server_settings(session: Any) -> dict[str, str]:
    with contextlib.suppress(cassandra.RequestValidationException):  # before 4.0, or not permitted
        return dict(session.execute(_SETTINGS))
    return {}


def _size(settings: dict[str, str], name: str, default: int) -> int:
    match = _SIZE.fullmatch(settings.get(name) or settings.get(f"{name}_in_kb") or "")
    return (match and int(match[1]) * _BYTES[match[2] or "KiB"]) or default
