"""Which lines of a file are still to be delivered."""

from collections.abc import Callable
from typing import NamedTuple

from headrace_file.formats import Supply
from headrace_file.lines import LineBuffer
from headrace_file.position import BEHIND, CAUGHT_UP, Position, fingerprint


class Offer(NamedTuple):
    first: int
    lines: list[bytes]
    supply: Supply
    ends_with_tail: bool = False


class Cursor:
    """A last line can be delivered before it has its line end, and again if it then grows."""

    def __init__(self, lines: LineBuffer, resume: Position | None) -> None:
        self._lines = lines
        self._preamble = 0
        self._delivered_tail = (resume.line, resume.state) if resume and resume.is_unended else None

    def offer(self, count: int, final: bool, is_whole: Callable[[bytes], bool]) -> Offer:
        """The next lines, about `count` at most."""
        lines = self._lines
        if len(lines.buffer) <= count:
            lines.fill()
        lines.drop(max(0, self._preamble + 1 - lines.number))
        if lines.buffer and self._was_delivered(lines.number, lines.buffer[0]):
            lines.drop(1)
        offered = lines.buffer[:count]
        if len(lines.buffer) > count or not lines.exhausted:
            return Offer(lines.number, offered, Supply.MORE)
        supply = Supply.NEVER if final else Supply.LATER
        if not (self._tail_is_due() and (final or is_whole(lines.tail))):
            return Offer(lines.number, offered, supply)
        if len(offered) == count:
            return Offer(lines.number, offered, Supply.MORE)
        return Offer(lines.number, [*offered, lines.tail], supply, ends_with_tail=True)

    def skip_preamble(self, lines: int) -> None:
        self._preamble = max(self._preamble, lines)

    def consume(self, offer: Offer, count: int) -> list[int]:
        """Returns the digest as it stands after each of these lines."""
        digests = self._lines.drop(count)
        if offer.ends_with_tail and count == len(offer.lines):
            self._delivered_tail = self._lines.number, fingerprint(self._lines.tail)
            digests.append(self._lines.digest)
        return digests

    def state_at(self, line: int) -> bytes:
        """The state for the position of the last line that was consumed."""
        if self._delivered_tail and self._delivered_tail[0] == line == self._lines.number:
            return self._delivered_tail[1]
        more = not self._lines.at_end or any(map(bytes.strip, self._lines.buffer))
        return BEHIND if more else CAUGHT_UP

    def held_back(self) -> str | None:
        """At the end of the file: why something is still undelivered, if anything is."""
        lines = self._lines
        if lines.tail.strip() and self._tail_is_due():
            return f"line {lines.number + len(lines.buffer)} has no line end"
        return None

    def _tail_is_due(self) -> bool:
        number, tail = self._lines.number + len(self._lines.buffer), self._lines.tail
        return bool(tail) and number > self._preamble and not self._was_delivered(number, tail)

    def _was_delivered(self, number: int, line: bytes) -> bool:
        delivered = self._delivered_tail
        return bool(delivered and delivered[0] == number and delivered[1] == fingerprint(line))
