"""How far a change source has got, and how that is spelled as a position.

cdc1:<origin>:<copied>:c:<token>:<count>                   in the stream
cdc1:<origin>:<copied>:s:<token>:<collection>:<cursor>     in a snapshot
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple, Self
from urllib.parse import quote_from_bytes, unquote_to_bytes

from headrace.columns import NumberedPositions, is_uniform

_VERSION = b"cdc1"


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


class Place(NamedTuple):
    origin: str
    """A digest of what is being read."""
    copied: str
    """A digest of the collections whose snapshot is complete."""
    token: bytes
    count: int = 0  # type: ignore[assignment]
    """How many changes with that very token have been delivered."""
    collection: str = ""
    """In a snapshot: a digest of the collection's name."""
    cursor: bytes = b""

    @classmethod
    def parse(cls, position: bytes) -> Self | None:
        try:
            version, origin, copied, phase, rest = position.split(b":", 4)
            if (version, phase) == (_VERSION, b"c"):
                token, count = rest.rsplit(b":", 1)
                return cls(origin.decode(), copied.decode(), token, int(count))
            if (version, phase) == (_VERSION, b"s"):
                token, collection, cursor = rest.split(b":", 2)
                token = unquote_to_bytes(token)
                return cls(origin.decode(), copied.decode(), token, 0, collection.decode(), cursor)
        except ValueError:
            pass
        return None

    @property
    def position(self) -> bytes:
        if self.collection:
            return self.in_snapshot([self.cursor])[0]
        return self.in_stream([self.token], [self.count])[0]

    def in_stream(self, tokens: Sequence[bytes], counts: Sequence[int]) -> NumberedPositions:
        spell = (self._head + b"c:%b:").__mod__
        if tokens and is_uniform(tokens):
            return NumberedPositions([spell(tokens[0])] * len(tokens), counts)
        distinct = dict.fromkeys(tokens)
        prefixes = dict(zip(distinct, map(spell, distinct), strict=True))
        return NumberedPositions(list(map(prefixes.__getitem__, tokens)), counts)

    def in_snapshot(self, cursors: Sequence[bytes]) -> Sequence[bytes]:
        head = self._head + f"s:{quote_from_bytes(self.token)}:{self.collection}:".encode()
        if isinstance(cursors, NumberedPositions):
            prefixes = {prefix: head + prefix for prefix in set(cursors.prefixes)}
            return NumberedPositions(
                list(map(prefixes.__getitem__, cursors.prefixes)), cursors.numbers
            )
        return list(map(head.__add__, cursors))

    @property
    def _head(self) -> bytes:
        return _VERSION + f":{self.origin}:{self.copied}:".encode()
