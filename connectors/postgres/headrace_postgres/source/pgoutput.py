"""The messages of logical replication: version 1 of pgoutput, inside the streaming protocol."""

import struct
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from headrace import Retry

KEEPALIVE = ord("k")
BEGIN, COMMIT, RELATION, TRUNCATE, INSERT, UPDATE, DELETE = b"BCRTIUD"
IGNORED = b"OYM"
"""An origin, a type, and a message that a session has put in the log."""
NEW, OLD_ROW = b"NO"
KIND = 25
"""Where a message of pgoutput begins, after the stream's header."""
HEAD = slice(KIND, KIND + 6)
"""A change's kind, its relation's OID, and the kind of its first tuple."""

UNCHANGED: Final = object()
"""A large value that an update left alone, and that the log therefore lacks."""

_TEXT, _NULL = b"tn"
_ABSENT = {ord("u"): UNCHANGED}
_LENGTH = struct.Struct(">xI").unpack_from
_COMMIT = struct.Struct(">9xQ8x").unpack_from
_MICROSECONDS_TO_2000 = 946_684_800_000_000


class Malformed(Retry):
    """Nothing of it has been confirmed, so a new stream brings the message again."""

    def __init__(self, what: str) -> None:
        super().__init__(f"the replication stream has a malformed or misplaced {what}")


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
    lsn: int = _COMMIT(message, KIND + 1)[0]
    return lsn


def truncated(message: bytes) -> Sequence[int]:
    count = int.from_bytes(message[KIND + 1 : KIND + 5])
    if len(message) != KIND + 6 + 4 * count:
        raise Malformed("truncation")
    return struct.unpack_from(f">{count}I", message, KIND + 6)


def table_of(head: bytes) -> int:
    """The OID in a change's head."""
    if head[::5] not in (b"IN", b"UN", b"UK", b"UO", b"DK", b"DO"):
        raise Malformed("change")
    return int.from_bytes(head[1:5])


def relation(message: bytes) -> Relation:
    try:
        return _relation(message)
    except struct.error, ValueError:
        raise Malformed("relation") from None


def _relation(message: bytes) -> Relation:
    *_, rest = message[KIND + 5 :].split(b"\0", 2)  # after the names of schema and table
    identity, count = struct.unpack_from(">cH", rest)
    columns, at = [], 3
    for _ in range(count):
        end = rest.index(b"\0", at + 1)
        name, type_oid = rest[at + 1 : end].decode(), int.from_bytes(rest[end + 1 : end + 5])
        columns.append(Column(name, type_oid, bool(rest[at] & 1)))
        at = end + 9
    if at != len(rest):
        raise ValueError
    return Relation(int.from_bytes(message[KIND + 1 : KIND + 5]), identity.decode(), columns)


def tuples(messages: Sequence[bytes], width: int, count: int) -> list[list[Sequence[Any]]]:
    """For changes that have `count` tuples each: the columns of the first, and of the second.

    A cell is bytes, None or UNCHANGED. Raises Malformed.
    """
    cells: list[Any] = []
    add, length_at, positions = cells.append, _LENGTH, range(width)
    parts = range(count)
    try:
        for message in messages:
            at = KIND + 5
            for _ in parts:
                at += 3  # the tuple's kind and width
                for _ in positions:
                    if (kind := message[at]) == _TEXT:
                        start = at + 5
                        at = start + length_at(message, at)[0]
                        add(message[start:at])
                    else:
                        at += 1
                        add(None if kind == _NULL else _ABSENT[kind])
            if at != len(message):
                raise Malformed("change")
    except struct.error, LookupError:
        raise Malformed("change") from None
    step = width * count
    return [[cells[n * width + index :: step] for index in positions] for n in parts]


def texts(cells: Sequence[Any]) -> Sequence[Any]:
    """Raises UnicodeDecodeError. Text should hold no NUL, so one call can decode a column."""
    try:
        if len(column := b"\0".join(cells).decode().split("\0")) == len(cells):
            return column
    except TypeError:
        pass
    return [cell.decode() if type(cell) is bytes else cell for cell in cells]
