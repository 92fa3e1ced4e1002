"""Keys and events as records, and revisions as tokens.

A token is a revision in tenths. 420 says that revision 42 has been delivered whole, and 425 that a
part of 43 has been too. Its width is fixed, so it compares alike as a number and as text.
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import repeat

from headrace import Batch, Operation
from headrace.columns import MetadataColumns, is_uniform
from headrace.record import COLLECTION, IMAGE
from headrace_etcd.config import EtcdSourceConfig
from headrace_etcd.source.columns import Pairs, parse_events, parse_pairs, where_set

_BY_VERSION = {0: Operation.DELETE, 1: Operation.CREATE}


def token_after(revision: int) -> bytes:
    return b"%019d0" % revision


def token_within(revision: int) -> bytes:
    return b"%019d5" % (revision - 1)


def last_whole_revision(token: bytes) -> int:
    return int(token) // 10


class Records:
    def __init__(self, config: EtcdSourceConfig) -> None:
        self._prefix, self._collection = config.namespace.encode(), config.collection

    def of_keys(self, messages: Sequence[bytes]) -> Batch:
        """A record's position is its whole key."""
        pairs, count = parse_pairs(messages), len(messages)
        return Batch(
            pairs.keys,
            [Operation.SNAPSHOT] * count,
            self._metadata(pairs, _each(str, pairs.revisions)),
            self._without_prefix(pairs.keys),
            [None] * count,
            pairs.values,
        )

    def of_events(self, messages: Sequence[bytes], next_revision: int) -> Batch:
        """`next_revision` is that of the event which follows these, or 0 if theirs are whole."""
        pairs, befores = parse_events(messages)
        tokens, revisions = _spell_revisions(pairs.revisions, next_revision)
        return Batch(
            tokens,
            _each(lambda version: _BY_VERSION.get(version, Operation.UPDATE), pairs.versions),
            self._metadata(pairs, revisions),
            self._without_prefix(pairs.keys),
            befores,
            pairs.values if all(pairs.versions) else where_set(pairs.values, pairs.versions),
        )

    def _without_prefix(self, keys: list[bytes]) -> list[bytes]:
        return list(map(bytes.removeprefix, keys, repeat(self._prefix)))

    def _metadata(self, pairs: Pairs, revisions: list[str]) -> MetadataColumns:
        columns: dict[str, Sequence[str | None]] = {
            COLLECTION: [self._collection] * len(pairs.keys),
            IMAGE: ["full"] * len(pairs.keys),
            "etcd.revision": revisions,
            "etcd.version": _each(str, pairs.versions),
        }
        if any(pairs.leases):
            columns["etcd.lease"] = [str(lease) if lease else None for lease in pairs.leases]
        return MetadataColumns(columns)


def _spell_revisions(revisions: list[int], next_revision: int) -> tuple[list[bytes], list[str]]:
    """As tokens and as text. They are in order, so a transaction takes one step."""
    tokens: list[bytes] = []
    texts: list[str] = []
    while (start := len(tokens)) < len(revisions):
        revision = revisions[start]
        count = bisect(revisions, revision, start) - start
        texts += [str(revision)] * count
        tokens += [token_within(revision)] * count
        if revision != next_revision:
            tokens[-1] = token_after(revision)
    return tokens, texts


def _each[T](function: Callable[[int], T], numbers: list[int]) -> list[T]:
    """Calls it once for each distinct number."""
    if is_uniform(numbers):
        return [function(numbers[0])] * len(numbers)
    results = {number: function(number) for number in set(numbers)}
    return list(map(results.__getitem__, numbers))
