"""The entries of a stream as records, and what the server says about a stream."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple, Self

from headrace import Batch, Operation, Record
from headrace.columns import MetadataColumns
from headrace.formats.records import spell_data
from headrace.record import COLLECTION, CREATED_AT
from headrace.values import to_json
from headrace_redis.link import Refusal, as_map
from headrace_redis.source.fields import fields_of, original, rows_of

type Entry = Sequence[Any]
"""An id, and its names and values in turn. Those are None if the entry has been removed."""

NO_ID = "0-0"


def rank(entry_id: str) -> tuple[int, ...]:
    return tuple(map(int, entry_id.split("-")))


class Extent(NamedTuple):
    """From XINFO STREAM. A stream that does not exist is like a new one."""

    added: int = 0
    removed: int = 0
    first_id: str | None = None
    last_id: str = NO_ID
    """The highest that it ever had."""

    @classmethod
    def of(cls, reply: Any) -> Self:
        if isinstance(reply, Refusal):
            if "no such key" in str(reply):
                return cls()
            raise reply.error()
        info = as_map(reply)
        added, first = info["entries-added"], info["first-entry"]
        return cls(added, added - info["length"], first and first[0], info["last-generated-id"])

    def begins_after(self, entry_id: str) -> bool:
        return not self.first_id or rank(self.first_id) > rank(entry_id)

    def missed(self, entry_id: str, passed: int) -> int:
        """How many entries are gone for a reader at this id, which is the `passed`th."""
        is_behind = rank(self.last_id) > rank(entry_id)
        return max(0, self.removed - passed) if is_behind and self.begins_after(entry_id) else 0


def entries_in(reply: Any) -> list[Entry]:
    """From XREAD or XREADGROUP of one stream."""
    if isinstance(reply, Refusal):
        raise reply.error()
    return reply[0][1] if reply else []


def records_of(stream: str, entries: Sequence[Entry], tokens: Sequence[bytes]) -> Batch:
    ids, contents = (list(map(itemgetter(index), entries)) for index in (0, 1))
    count, key = len(entries), stream.encode()
    names = [stream] * count
    metadata = MetadataColumns(
        {"key": names, COLLECTION: names, "redis.id": ids, CREATED_AT: _times(ids)}
    )
    if rows := rows_of(contents):
        operations = [Operation.CREATE] * count
        return Batch(tokens, operations, metadata, [key] * count, [None] * count, spell_data(rows))
    return Batch.of(list(map(_record, tokens, metadata, contents)))


def _times(ids: Sequence[str]) -> list[str | None]:
    """In nanoseconds. An id that a producer chose may be no time at all."""
    return [f"{entry_id[:13]}000000" if entry_id.find("-") == 13 else None for entry_id in ids]


def _record(token: bytes, metadata: dict[str, str], pairs: Sequence[str] | None) -> Record:
    try:
        if not pairs:
            raise ValueError("was trimmed or deleted while it was pending")
        fields = fields_of(pairs)
    except ValueError as problem:
        reason = f'the entry {metadata["redis.id"]} of the stream "{metadata["key"]}" {problem}'
        return Record.unreadable(token, original(pairs or ()), reason, metadata)
    # JSON has no bytes, so an entry that has some stays structured.
    after = fields if bytes in map(type, fields.values()) else to_json(fields)
    return Record(token, Operation.CREATE, metadata, metadata["key"].encode(), None, after)
