"""Keys and events as records, and revisions as tokens.

A token is a revision in tenths. 420 says that revision 42 has been delivered whole, and 425 that a
part of 43 has been too. Its width is fixed, so it compares alike as a number and as text.
"""

from collections.abc import Sequence
from itertools import groupby, repeat

from headrace import Batch, Operation
from headrace.columns import MetadataColumns
from headrace.record import COLLECTION, IMAGE
from headrace_etcd.config import EtcdSourceConfig
from headrace_etcd.source.columns import Pairs, parse_events, parse_pairs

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
            self._metadata(pairs),
            self._without_prefix(pairs.keys),
            [None] * count,
            pairs.values,
        )

    def of_events(self, messages: Sequence[bytes], next_revision: int) -> Batch:
        """`next_revision` is that of the event which follows these, or 0 if theirs are whole."""
        pairs, befores = parse_events(messages)
        afters: Sequence[bytes | None] = pairs.values
        if 0 in pairs.versions:
            afters = [
                v if version else None for v, version in zip(afters, pairs.versions, strict=True)
            ]
        return Batch(
            _tokens(pairs.revisions, next_revision),
            list(map(_BY_VERSION.get, pairs.versions, repeat(Operation.UPDATE))),
            self._metadata(pairs),
            self._without_prefix(pairs.keys),
            befores,
            afters,
        )

    def _without_prefix(self, keys: list[bytes]) -> list[bytes]:
        return list(map(bytes.removeprefix, keys, repeat(self._prefix)))

    def _metadata(self, pairs: Pairs) -> MetadataColumns:
        columns: dict[str, Sequence[str | None]] = {
            COLLECTION: [self._collection] * len(pairs.keys),
            IMAGE: ["full"] * len(pairs.keys),
            "etcd.revision": _as_text(pairs.revisions),
            "etcd.version": _as_text(pairs.versions),
        }
        if any(pairs.leases):
            columns["etcd.lease"] = [str(lease) if lease else None for lease in pairs.leases]
        return MetadataColumns(columns)


def _tokens(revisions: list[int], next_revision: int) -> list[bytes]:
    tokens: list[bytes] = []
    for revision, run in groupby(revisions):
        tokens += [token_within(revision)] * len(list(run))
        if revision != next_revision:
            tokens[-1] = token_after(revision)
    return tokens


def _as_text(numbers: list[int]) -> list[str]:
    texts = {number: str(number) for number in set(numbers)}
    return list(map(texts.__getitem__, numbers))
