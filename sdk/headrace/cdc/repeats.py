"""Numbers the changes that share a token, and recognises those that were delivered before."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace.cdc.config import OffsetType
from headrace.columns import runs
from headrace.errors import Fatal


def _as_long(token: bytes) -> int:
    try:
        return int(token)
    except ValueError:
        shown = token[:100].decode(errors="replace")
        raise Fatal(f'the offset "{shown}" is not a whole number; see "offset.type"') from None


_ORDERS: dict[OffsetType, Callable[[bytes], Any]] = {"long": _as_long, "comparable": bytes}


class Repeats:
    """For one stream, which began at `token` after `count` changes with it had been delivered."""

    def __init__(self, offset_type: OffsetType, token: bytes, count: int) -> None:
        self._order = _ORDERS.get(offset_type)
        self.token, self.count = token, count
        """The latest that was delivered."""
        self._seen = 0
        """How many changes with that token this stream has brought."""

    def sift(self, tokens: Sequence[bytes]) -> tuple[Sequence[int], Sequence[int]]:
        """Returns the indexes of the new changes, and for each its number within its token."""
        indexes: list[int] = []
        numbers: list[int] = []
        if self._all_rise(tokens):
            self.token, self.count, self._seen = tokens[-1], 1, 1
            return range(len(tokens)), [1] * len(tokens)
        end = 0
        for token, length in runs(tokens):
            start, end = end, end + length
            if not self.advance(token):
                continue
            first = self._seen + 1
            self._seen += end - start
            repeated = max(0, self.count + 1 - first) if self._order else 0
            indexes += range(start + repeated, end)
            numbers += range(first + repeated, self._seen + 1)
            self.count = max(self.count, self._seen) if self._order else self._seen
        return indexes, numbers

    def advance(self, token: bytes) -> bool:
        """Moves on to this token. Returns False if it is behind what was delivered."""
        if token != self.token:
            if self._order and self.token and self._order(token) < self._order(self.token):
                return False
            self.token, self.count, self._seen = token, 0, 0
        return True

    def _all_rise(self, tokens: Sequence[bytes]) -> bool:
        """The quick test for a source that gives every change a token of its own."""
        if len(tokens) < 2 or tokens[0] == tokens[1] or len({self.token, *tokens}) <= len(tokens):
            return False
        if not self._order:
            return True
        ranks = list(map(self._order, [self.token, *tokens] if self.token else tokens))
        return ranks == sorted(ranks)
