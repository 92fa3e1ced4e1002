"""Where the source is: which file, and which line of it."""

import re
from typing import NamedTuple, Self

from headrace import Fatal

_VERSION = b"f1"
_SHAPE = re.compile(_VERSION + rb":([0-9a-f]+)" * 6 + rb":([-=]|[0-9a-f]+):(\d+)")

BEHIND = b"-"
"""More lines were known to follow."""
CAUGHT_UP = b"="


class Position(NamedTuple):
    path_hash: int
    identity: int
    """Names the file in keys. It survives renaming, and changes when the file starts over."""
    inode: int
    modified: int
    """In milliseconds."""
    length: int
    checksum: int
    """The CRC-32 of the first `length` bytes, by which the file is recognised."""
    state: bytes
    """BEHIND, CAUGHT_UP, or the checksum of a last line that was delivered without its line end."""
    line: int

    def template(self) -> bytes:
        """The encoded position, with `%d` in place of the line."""
        return b"%b:%x:%x:%x:%x:%x:%x:%b:%%d" % (_VERSION, *self[:-1])

    def encode(self) -> bytes:
        return self.template() % self.line

    @classmethod
    def decode(cls, position: bytes) -> Self:
        if not (match := _SHAPE.fullmatch(position)):
            raise Fatal(
                "the stored position is not one that this version of the file source can read; "
                "give the connector a new id to start afresh"
            )
        *numbers, state, line = match.groups()
        return cls._make([*(int(number, 16) for number in numbers), state, int(line)])
