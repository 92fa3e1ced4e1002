"""Where the source is: which file, and which line of it."""

import os
import re
import zlib
from pathlib import Path
from typing import NamedTuple, Self

from headrace import Fatal

_VERSION = b"f1"
_HEX = rb":([0-9a-f]+)"
_SHAPE = re.compile(_VERSION + rb":([a-z]+)" + _HEX * 4 + rb":([-=]|\d+\.[0-9a-f]+):(\d+)" + _HEX)

BEHIND = b"-"
"""More lines were known to follow."""
CAUGHT_UP = b"="
START_AFRESH = "to start afresh, give the connector a new id"


class Position(NamedTuple):
    format: bytes
    path_hash: int
    identity: int
    """Names the file in keys. At line 0, it is that of the file before."""
    inode: int
    modified: int
    """In milliseconds."""
    state: bytes
    """BEHIND, CAUGHT_UP, or the fingerprint of a line that was delivered without its line end."""
    line: int
    digest: int
    """The sum of the CRC-32s of the ended lines up to here, by which the file is recognised."""

    @property
    def is_unended(self) -> bool:
        return self.state not in (BEHIND, CAUGHT_UP)

    def template(self) -> bytes:
        """The encoded position, with placeholders for the line and the digest."""
        return b"%b:%b:%x:%x:%x:%x:%b:%%d:%%x" % (_VERSION, *self[:-2])

    def encode(self) -> bytes:
        return self.template() % self[-2:]

    @classmethod
    def decode(cls, position: bytes) -> Self:
        if not (match := _SHAPE.fullmatch(position)):
            raise Fatal(f"this version of the file source cannot read the position; {START_AFRESH}")
        format_, *numbers, state, line, digest = match.groups()
        return cls._make(
            [format_, *(int(n, 16) for n in numbers), state, int(line), int(digest, 16)]
        )


def path_hash(path: Path) -> int:
    return zlib.crc32(os.fsencode(path.absolute()))


def fingerprint(line: bytes) -> bytes:
    line = line.rstrip(b"\r\n")
    return b"%d.%x" % (len(line), zlib.crc32(line))


def begins_with(line: bytes, known: bytes) -> bool:
    """Whether the line is the one with the `known` fingerprint, or has grown from it."""
    return fingerprint(line[: int(known.partition(b".")[0])]) == known
