"""Parses many keys or events into columns, with one call to protobuf.

Messages that are joined parse as one, in which a repeated field collects the values of all. A zero
or empty value is not sent, though, so a field that only some have is read message by message.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb


class Pairs(NamedTuple):
    keys: list[bytes]
    revisions: list[int]
    versions: list[int]
    values: list[bytes]
    leases: list[int]


def parse_pairs(messages: Sequence[bytes]) -> Pairs:
    joined = pb.KeyValueColumns.FromString(b"".join(messages))
    return _pairs(joined, cache(lambda: list(map(pb.KeyValue.FromString, messages))))


def parse_events(messages: Sequence[bytes]) -> tuple[Pairs, Sequence[bytes | None]]:
    """The keys as the events left them, and their earlier values."""
    joined = pb.EventColumns.FromString(b"".join(messages))
    events = cache(lambda: list(map(pb.Event.FromString, messages)))
    pairs = _pairs(joined.kv, cache(lambda: [event.kv for event in events()]))
    if not joined.HasField("prev_kv"):
        return pairs, [None] * len(messages)
    if len(joined.prev_kv.value) == len(messages):
        return pairs, joined.prev_kv.value[:]
    return pairs, [e.prev_kv.value if e.HasField("prev_kv") else None for e in events()]


def revision_of(event: bytes) -> int:
    return pb.Event.FromString(event).kv.mod_revision


def _pairs(joined: pb.KeyValueColumns, one_by_one: Callable[[], list[pb.KeyValue]]) -> Pairs:
    count = len(joined.key)  # no key is empty

    def column(name: str, unsent: bytes | int) -> list[Any]:
        sent = getattr(joined, name)
        if len(sent) in (0, count):
            return sent[:] or [unsent] * count
        return [getattr(pair, name) for pair in one_by_one()]

    return Pairs(
        joined.key[:],
        column("mod_revision", 0),
        column("version", 0),
        column("value", b""),
        column("lease", 0),
    )
