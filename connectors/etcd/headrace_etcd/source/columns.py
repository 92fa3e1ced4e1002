"""Parses many keys or events into columns, with one or two calls to protobuf.

Messages that are joined parse as one, in which a repeated field collects the values of all. A zero
or empty value is not sent, though. So if only some have a field, they are joined again with a blank
before each: what follows a blank is then that message's value, or else the next blank.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress
from operator import not_
from typing import Any, NamedTuple

from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb

_BLANK = pb.KeyValueColumns(version=[0], value=[b""], lease=[0])
_BLANK_PAIR = _BLANK.SerializeToString()
_BLANK_EVENT = pb.EventColumns(
    kv=_BLANK, prev_kv=pb.KeyValueColumns(mod_revision=[0], value=[b""])
).SerializeToString()


class Pairs(NamedTuple):
    keys: list[bytes]
    revisions: list[int]
    versions: list[int]
    values: list[bytes]
    leases: list[int]


class _Columns(NamedTuple):
    size: int
    joined: pb.KeyValueColumns
    with_blanks: Callable[[], pb.KeyValueColumns]

    def get(self, name: str, blank: bytes | int) -> list[Any]:
        sent = getattr(self.joined, name)
        if len(sent) in (0, self.size):
            return sent[:] or [blank] * self.size
        spaced = getattr(self.with_blanks(), name)[:]
        return list(compress([*spaced[1:], blank], map(not_, spaced)))

    def pairs(self) -> Pairs:
        return Pairs(
            self.joined.key[:],
            self.joined.mod_revision[:],
            self.get("version", 0),
            self.get("value", b""),
            self.get("lease", 0),
        )


def parse_pairs(messages: Sequence[bytes]) -> Pairs:
    parse = pb.KeyValueColumns.FromString
    with_blanks = cache(lambda: parse(_BLANK_PAIR.join([b"", *messages])))
    return _Columns(len(messages), parse(b"".join(messages)), with_blanks).pairs()


def parse_events(messages: Sequence[bytes]) -> tuple[Pairs, Sequence[bytes | None]]:
    """The keys as the events left them, and their earlier values."""
    parse, count = pb.EventColumns.FromString, len(messages)
    joined = parse(b"".join(messages))
    with_blanks = cache(lambda: parse(_BLANK_EVENT.join([b"", *messages])))
    pairs = _Columns(count, joined.kv, lambda: with_blanks().kv).pairs()
    if not joined.HasField("prev_kv"):
        return pairs, [None] * count
    earlier = _Columns(count, joined.prev_kv, lambda: with_blanks().prev_kv)
    values = earlier.get("value", b"")
    if len(joined.prev_kv.key) == count:
        return pairs, values
    return pairs, where_set(values, earlier.get("mod_revision", 0))


def where_set(values: list[bytes], numbers: list[int]) -> list[bytes | None]:
    """The values, with None for each whose number is 0."""
    return [value if number else None for value, number in zip(values, numbers, strict=True)]


def revision_of(event: bytes) -> int:
    return pb.Event.FromString(event).kv.mod_revision
