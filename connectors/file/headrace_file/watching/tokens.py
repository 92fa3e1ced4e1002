"""Places in the ledger and in its files, spelled so that they sort.

<epoch>.<entry>.<line>     a stretch of records that begins after this line or row
<epoch>.<entry>.end        the entry's last record
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

from headrace import Batch, Fatal

# Records share a token, which costs far less than one each. A resume passes over so many at most.
_STRETCH = 10_000


class Token(NamedTuple):
    epoch: str
    entry: int
    line: int | None
    """None when the entry is done with."""

    @classmethod
    def parse(cls, token: bytes) -> Self:
        epoch, entry, line = token.decode().split(".")
        return cls(epoch, int(entry), None if line == "end" else int(line))

    def encode(self) -> bytes:
        line = "end" if self.line is None else f"{self.line:012}"
        return f"{self.epoch}.{self.entry:012}.{line}".encode()


def with_tokens(batches: Iterator[Batch], start: Token) -> Iterator[Batch]:
    """Replaces the numbers of a file's records by tokens, the same however they are batched.

    The last record says that it is the last, so that a resume after it does not need the file.
    """
    token, room = start.encode(), _STRETCH
    held = None
    try:
        for batch in batches:
            if held:
                yield held
            numbers: Any = batch.positions
            tokens: list[bytes] = []
            while left := len(numbers) - len(tokens):
                tokens += [token] * min(left, room)
                room -= min(left, room)
                if not room:
                    token, room = start._replace(line=numbers[len(tokens) - 1]).encode(), _STRETCH
            held = replace(batch, positions=tokens)
    except Fatal, FileNotFoundError:
        if held:
            yield held
        raise
    if held:
        yield replace(held, positions=[*held.positions[:-1], start._replace(line=None).encode()])
