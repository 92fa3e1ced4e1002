"""What keys hold just now, whatever their type."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import repeat
from typing import Any, NamedTuple

import msgspec

from headrace.columns import group_indexes, is_uniform, select
from headrace.record import Data
from headrace_redis.link import Link, Refusal, checked, pack
from headrace_redis.source.fields import fields_of, value_of

MISSING = "none"
_TOO_LARGE = "large"
_FETCH_BYTES = 2**22
_READS = {
    "string": "GET *",
    "hash": "HGETALL *",
    "list": "LRANGE * 0 -1",
    "set": "SMEMBERS *",
    "zset": "ZRANGE * 0 -1 WITHSCORES",
    "stream": "XRANGE * - +",
}


class Values(NamedTuple):
    """Keys of one type, by column."""

    kind: str
    keys: Sequence[bytes]
    contents: Sequence[Any]
    """As the server gives them."""
    expiries: Sequence[int]
    """In Unix milliseconds, or negative."""

    def select(self, indexes: Sequence[int]) -> Values:
        return Values(self.kind, *(select(column, indexes) for column in self[1:]))

    def digests(self) -> Sequence[int | None]:
        if self.kind == MISSING:
            return [None] * len(self.keys)
        states = list(zip(repeat(self.kind), self.contents, self.expiries))
        try:
            spelled = list(map(msgspec.msgpack.encode, states))
        except UnicodeEncodeError:
            spelled = list(map(_spell, states))
        joined = b"".join(map(blake2b.digest, map(blake2b, spelled)))
        return memoryview(joined).cast("q")[::8].tolist()  # the first 8 bytes of each 64


def _spell(state: object) -> bytes:
    try:
        return msgspec.msgpack.encode(state)
    except UnicodeEncodeError:
        return ascii(state).encode()


def for_each(commands: Sequence[str], keys: Sequence[bytes]) -> bytes:
    """Each command in turn, packed once for each key. The key takes the place of its `*`."""
    names = list(map(b"$%d\r\n%b\r\n".__mod__, zip(map(len, keys), keys, strict=True)))
    parts: list[bytes] = []
    for command in commands:
        head, _, tail = pack([tuple(command.split())]).partition(b"$1\r\n*\r\n")
        parts += head, (tail + head).join(names), tail
    return b"".join(parts)


def fetch(link: Link, keys: Sequence[bytes], most_bytes: int) -> Iterator[Values]:
    """A few megabytes at a time. A key that changes meanwhile may be left out: it is reported."""
    count = len(keys)
    link.send(for_each(["TYPE *", "MEMORY USAGE *"], keys))
    replies = checked(link.receive(2 * count))
    kinds, sizes = replies[:count], [size or 0 for size in replies[count:]]
    if max(sizes) > most_bytes:
        kinds = [_TOO_LARGE if s > most_bytes else k for k, s in zip(kinds, sizes, strict=True)]
    groups = {kinds[0]: range(count)} if is_uniform(kinds) else group_indexes(kinds)
    # Deletes go first, so that the old name of a renamed key is gone before the new one comes.
    for kind, indexes in sorted(groups.items(), key=lambda group: group[0] != MISSING):
        if kind not in _READS:
            nothing = [-1] * len(indexes)
            yield Values(kind, select(keys, indexes), select(sizes, indexes), nothing)
            continue
        for part in _in_parts(indexes, sizes):
            yield _read(link, kind, select(keys, part))


def _in_parts(indexes: Sequence[int], sizes: Sequence[int]) -> Iterator[Sequence[int]]:
    if len(indexes) > 1 and sum(select(sizes, indexes)) > _FETCH_BYTES:
        yield from _in_parts(indexes[: len(indexes) // 2], sizes)
        yield from _in_parts(indexes[len(indexes) // 2 :], sizes)
    else:
        yield indexes


def _read(link: Link, kind: str, keys: Sequence[bytes]) -> Values:
    count = len(keys)
    link.send(for_each([_READS[kind], "PEXPIRETIME *"], keys))
    replies = link.receive(2 * count, as_text=kind != "string")
    values = Values(kind, keys, replies[:count], checked(replies[count:]))
    contents = values.contents
    if not all(contents) or Refusal in set(map(type, contents)) or -2 in values.expiries:
        values = values.select([i for i in range(count) if _is_there(values, i)])
    if kind == "set":
        return values._replace(contents=list(map(sorted, values.contents)))
    return values


def _is_there(values: Values, index: int) -> bool:
    content = values.contents[index]
    if isinstance(content, Refusal):
        if content.code != "WRONGTYPE":
            raise content.error()
        return False
    is_absent = content is None or (content == [] and values.kind != "stream")
    return not is_absent and values.expiries[index] != -2


def payload_of(kind: str, content: Any) -> Data:
    """Raises ValueError if a record cannot hold it."""
    match kind:
        case "string":
            return bytes(content)
        case "hash":
            return fields_of(content)
        case "list" | "set":
            return {"members": list(map(value_of, content))}
        case "zset":
            pairs = zip(content[::2], content[1::2], strict=True)
            return {"members": [{"member": value_of(m), "score": float(s)} for m, s in pairs]}
        case "stream":
            return {"entries": [{"id": one, "fields": fields_of(pairs)} for one, pairs in content]}
    if kind == _TOO_LARGE:
        raise ValueError(f'takes {content:,} bytes, more than "sdk.record.maxBytes" allows')
    raise ValueError(f'has the type "{kind}", which belongs to a module')


def strings_in(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for item in content:
            yield from strings_in(item)
