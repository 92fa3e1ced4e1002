"""Messages as a broker stores and sends them."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field

# Size, magic number, offset, flags and time of birth.
_HEAD = struct.Struct(">ii12xq8xiq")
_LENGTH = struct.Struct(">i")
_BODY_LENGTH_AT = 84
_LONG_TOPIC = -626843477
_COMPRESSED, _SENDER_V6, _BROKER_V6, _NESTED = 0x1, 0x10, 0x20, 0x80
_V6_EXTRA = 12
MOST_BYTES = 2**22

type Inflate = Callable[[bytes, int], bytes]
"""Takes a body and its flags. Raises ValueError."""


@dataclass
class Run:
    """Messages of one queue, by column."""

    next: int
    """The offset that follows them, and any that were filtered out."""
    size: int = 0
    offsets: list[int] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    bodies: list[bytes] = field(default_factory=list)
    properties: list[bytes] = field(default_factory=list)
    problems: dict[int, str] = field(default_factory=dict)
    """By index, why a body cannot be read."""

    def add(self, data: bytes, following: int, inflate: Inflate) -> None:
        """Takes in a reply, or its beginning if that inflates to many bytes.

        Raises ValueError if the reply is torn.
        """
        self.size += len(data)
        self.next = following
        try:
            self._add(data, inflate)
        except struct.error, IndexError:
            raise ValueError("it ends within a message") from None

    def _add(self, data: bytes, inflate: Inflate) -> None:
        at, end = 0, len(data)
        while at < end:
            size, magic, offset, flags, born = _HEAD.unpack_from(data, at)
            start = at + _BODY_LENGTH_AT + 4
            if flags:
                start += _V6_EXTRA * (bool(flags & _SENDER_V6) + bool(flags & _BROKER_V6))
            stop = start + _LENGTH.unpack_from(data, start - 4)[0]
            if magic == _LONG_TOPIC:
                rest = stop + 4 + int.from_bytes(data[stop : stop + 2])
            else:
                rest = stop + 3 + data[stop]
            at += size
            if not start <= stop < rest <= at <= end:
                raise ValueError(f"the lengths of the message at offset {offset} do not add up")
            self.offsets.append(offset)
            self.times.append(born)
            self.bodies.append(data[start:stop])
            self.properties.append(data[rest:at])
            if flags & (_COMPRESSED | _NESTED):
                self._open_last(flags, inflate)
                if self.size > MOST_BYTES and at < end:
                    self.next = _HEAD.unpack_from(data, at)[2]
                    return

    def _open_last(self, flags: int, inflate: Inflate) -> None:
        try:
            if flags & _NESTED:
                raise ValueError("is a nested batch, from a topic of the type BatchCQ")
            self.bodies[-1] = inflate(self.bodies[-1], flags)
            self.size += len(self.bodies[-1])
        except ValueError as error:
            self.problems[len(self.bodies) - 1] = f"the body {error}"
