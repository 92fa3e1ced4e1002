"""The messages of logical replication: version 1 of pgoutput, inside the streaming protocol."""

import struct
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

KEEPALIVE = ord("k")
BEGIN, COMMIT, RELATION, TRUNCATE, INSERT, UPDATE, DELETE = b"BCRTIUD"
NEW, OLD_KEY, OLD_ROW = b"NKO"
KIND = 25
"""Where a message of pgoutput begins, after the stream's header."""
HEAD = slice(KIND, KIND + 6)
"""A change's kind, its relation's OID, and the kind of its first tuple."""

UNCHANGED: Final = object()
"""A large value that an update left alone, and that the log therefore lacks."""

_TEXT, _NULL = b"tn"
_LENGTH = struct.Struct(">xI").unpack_from
_MICROSECONDS_TO_2000 = 946_684_800_000_000


class Column(NamedTuple):
    name: str
    type_oid: int
    is_identity: bool


class Relation(NamedTuple):
    oid: int
    identity: str
    columns: list[Column]


def keepalive(message: bytes) -> tuple[int, bool]:
    """How far the server has read its log, and whether it wants an answer."""
    lsn, wants_answer = struct.unpack_from(">xQ8x?", message)
    return lsn, wants_answer


def status(confirmed_lsn: int, wants_answer: bool) -> bytes:
    return struct.pack(">cQQQQ?", b"r", *[confirmed_lsn] * 3, 0, wants_answer)


def begin(message: bytes) -> tuple[int, int, int]:
    """The place of the commit, its Unix time in microseconds, and the transaction's id."""
    lsn, moment, xid = struct.unpack_from(">QqI", message, KIND + 1)
    return lsn, moment + _MICROSECONDS_TO_2000, xid


def commit_end(message: bytes) -> int:
    return int.from_bytes(message[KIND + 10 : KIND + 18])


def truncated(message: bytes) -> Sequence[int]:
    count = int.from_bytes(message[KIND + 1 : KIND + 5])
    return struct.unpack_from(f">{count}I", message, KIND + 6)


def relation(message: bytes) -> Relation:
    *_, rest = message[KIND + 5 :].split(b"\0", 2)  # after the names of schema and table
    identity, count = struct.unpack_from(">cH", rest)
    columns, at = [], 3
    for _ in range(count):
        end = rest.index(b"\0", at + 1)
        name, type_oid = rest[at + 1 : end].decode(), int.from_bytes(rest[end + 1 : end + 5])
        columns.append(Column(name, type_oid, bool(rest[at] & 1)))
        at = end + 9
    return Relation(int.from_bytes(message[KIND + 1 : KIND + 5]), identity.decode(), columns)


def tuples(messages: Sequence[bytes], width: int, count: int) -> list[list[Sequence[Any]]]:
    """For changes that have `count` tuples each: the columns of the first, and of the second.

    A cell is bytes, None or UNCHANGED.
    """
    cells: list[Any] = []
    add, length_at, positions = cells.append, _LENGTH, range(width)
    for message in messages:
        at = KIND + 5
        for _ in range(count):
            at += 3  # the tuple's kind and width
            for _ in positions:
                if (kind := message[at]) == _TEXT:
                    start = at + 5
                    at = start + length_at(message, at)[0]
                    add(message[start:at])
                else:
                    at += 1
                    add(None if kind == _NULL else UNCHANGED)
    step = width * count
    return [[cells[n * width + index :: step] for index in positions] for n in range(count)]


def texts(cells: Sequence[Any]) -> Sequence[Any]:
    """Raises UnicodeDecodeError. Text never holds a NUL, so one call can decode a whole column."""
    try:
        return b"\0".join(cells).decode().split("\0")
    except TypeError:
        return [cell.decode() if type(cell) is bytes else cell for cell in cells]
