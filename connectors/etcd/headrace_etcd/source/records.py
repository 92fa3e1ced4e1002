"""Keys and events as records, and revisions as tokens.

A token is a revision in tenths. 420 says that revision 42 has been delivered whole, and 425 that a
part of 43 has been too. Its width is fixed, so it compares alike as a number and as text.
"""

from collections.abc import Sequence
from operator import attrgetter

from headrace import Batch, Operation
from headrace.columns import MetadataColumns
from headrace.record import COLLECTION, IMAGE
from headrace_etcd.config import EtcdSourceConfig
from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb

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

    def of_keys(self, pairs: Sequence[pb.KeyValue]) -> Batch:
        """A record's position is its whole key."""
        keys = [pair.key for pair in pairs]
        revisions, versions = [p.mod_revision for p in pairs], [p.version for p in pairs]
        return Batch(
            keys,
            [Operation.SNAPSHOT] * len(keys),
            self._metadata(pairs, revisions, versions),
            self._without_prefix(keys),
            [None] * len(keys),
            [pair.value for pair in pairs],
        )

    def of_events(self, events: Sequence[pb.Event], next_revision: int) -> Batch:
        """`next_revision` is that of the event which follows these, or 0 if theirs are whole."""
        pairs = list(map(attrgetter("kv"), events))
        revisions, versions = [p.mod_revision for p in pairs], [p.version for p in pairs]
        within = {revision: token_within(revision) for revision in set(revisions)}
        return Batch(
            [
                within[own] if own == following else token_after(own)
                for own, following in zip(revisions, [*revisions[1:], next_revision], strict=True)
            ],
            [_BY_VERSION.get(version, Operation.UPDATE) for version in versions],
            self._metadata(pairs, revisions, versions),
            self._without_prefix([pair.key for pair in pairs]),
            [e.prev_kv.value if e.HasField("prev_kv") else None for e in events],
            [p.value if version else None for p, version in zip(pairs, versions, strict=True)],
        )

    def _without_prefix(self, keys: list[bytes]) -> list[bytes]:
        start = len(self._prefix)
        return [key[start:] for key in keys] if start else keys

    def _metadata(
        self, pairs: Sequence[pb.KeyValue], revisions: list[int], versions: list[int]
    ) -> MetadataColumns:
        columns: dict[str, Sequence[str | None]] = {
            COLLECTION: [self._collection] * len(pairs),
            IMAGE: ["full"] * len(pairs),
            "etcd.revision": _as_text(revisions),
            "etcd.version": _as_text(versions),
        }
        if any(leases := [pair.lease for pair in pairs]):
            columns["etcd.lease"] = [str(lease) if lease else None for lease in leases]
        return MetadataColumns(columns)


def _as_text(numbers: list[int]) -> list[str]:
    texts = {number: str(number) for number in set(numbers)}
    return list(map(texts.__getitem__, numbers))
