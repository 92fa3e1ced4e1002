"""The body of a BATCH request, in version 4 of the protocol.

The driver would write it a value at a time, which costs as much as all the rest together.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, BinaryIO

from cassandra.protocol import BatchMessage
from cassandra.query import BatchStatement, BatchType

INT, SHORT = struct.Struct(">i").pack, struct.Struct(">H").pack
NULL, _UNSET = INT(-1), INT(-2)
_PREPARED = b"\x01"
_NO_FLAGS = b"\x00"

Column = Sequence[bytes | None] | None
"""Encoded values, in which None is null. With no column at all, they are all unset."""


def queries(statement: bytes, columns: Sequence[Column]) -> Iterator[bytes]:
    """A query for each row of the columns, of which at least one must be there."""
    head = _PREPARED + SHORT(len(statement)) + statement + SHORT(len(columns))
    parts: list[Iterable[Any]] = [repeat(head)]
    for values in columns:
        if values is None:
            parts.append(repeat(_UNSET))
            continue
        try:
            parts += list(map(INT, map(len, values))), values  # type: ignore[arg-type]
        except TypeError:
            parts.append(NULL if value is None else INT(len(value)) + value for value in values)
    return map(b"".join, zip(*parts, strict=False))


class EncodedBatch(BatchStatement):  # type: ignore[misc]
    """An unlogged batch, for a session that has `send_encoded` as a request listener."""

    def __init__(self, encoded: Sequence[bytes], keyspace: str, partition: bytes) -> None:
        super().__init__(BatchType.UNLOGGED)
        self.encoded, self.keyspace, self.routing_key = encoded, keyspace, partition


def send_encoded(request: Any) -> None:
    if isinstance(batch := request.query, EncodedBatch):
        consistency = request.message.consistency_level
        request.message = _Message(batch.batch_type, batch.encoded, consistency)


class _Message(BatchMessage):  # type: ignore[misc]
    def send_body(self, body: BinaryIO, protocol_version: int) -> None:
        body.write(bytes([self.batch_type.value]) + SHORT(len(self.queries)))
        body.writelines(self.queries)
        body.write(SHORT(self.consistency_level) + _NO_FLAGS)
