"""Positions: the next offset of each of this member's queues.

rmq1:<origin>:<cluster>:<replays>:<broker>=<offset>.<offset>,<broker>=...:<broker>/<queue>=<offset>

The last part is the record's own queue, and goes before the list. A checkpoint has none.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from headrace.columns import NumberedPositions

_VERSION = "rmq1"


class Queue(NamedTuple):
    broker: str
    number: int

    def __str__(self) -> str:
        return f"{self.broker}/{self.number}"


class Place(NamedTuple):
    origin: str
    """A digest of the group and the topic."""
    cluster: str
    """A digest of the name servers."""
    replays: int
    """How often the source has gone back. Between two such times, offsets only rise."""
    offsets: Mapping[Queue, int]

    @classmethod
    def parse(cls, position: bytes) -> Self | None:
        offsets: dict[Queue, int] = {}
        try:
            version, origin, cluster, replays, listed, own = position.decode().split(":")
            for part in filter(None, listed.split(",")):
                broker, texts = part.split("=")
                name, numbered = unquote(broker), enumerate(texts.split("."))
                offsets |= {Queue(name, n): int(text) for n, text in numbered if text}
            if own:
                broker, number, offset = own.replace("=", "/").split("/")
                offsets[Queue(unquote(broker), int(number))] = int(offset)
            return cls(origin, cluster, int(replays), offsets) if version == _VERSION else None
        except ValueError:
            return None

    @property
    def position(self) -> bytes:
        brokers: dict[str, list[str]] = {}
        for (broker, number), offset in sorted(self.offsets.items()):
            texts = brokers.setdefault(broker, [])
            texts += [""] * (number - len(texts)) + [str(offset)]
        listed = ",".join(f"{quote(name, '')}={'.'.join(texts)}" for name, texts in brokers.items())
        return f"{_VERSION}:{self.origin}:{self.cluster}:{self.replays}:{listed}:".encode()

    def prefix(self, queue: Queue) -> bytes:
        """What goes before the offset that follows a message of this queue."""
        return self.position + f"{quote(queue.broker, '')}/{queue.number}=".encode()


def count_records(positions: Sequence[bytes]) -> int:
    """Leaves out checkpoints."""
    if isinstance(positions, NumberedPositions):
        return len(positions)
    return sum(not position.endswith(b":") for position in positions)
