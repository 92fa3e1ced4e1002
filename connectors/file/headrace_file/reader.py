"""The records of one physical file, from a given line on."""

import hashlib
import logging
import os
import time
from typing import NamedTuple

from headrace import Batch, Fatal
from headrace_file.config import FileSourceConfig
from headrace_file.cursor import Cursor, Offer
from headrace_file.formats import Decoded, Origin, Supply, decoder_for
from headrace_file.lines import LineBuffer, Lines
from headrace_file.position import BEHIND, CAUGHT_UP, Position, path_hash

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 0.3


class Piece(NamedTuple):
    decoded: Decoded
    offer: Offer
    digests: list[int]
    """As the digest stands after each line that was consumed."""


class TextReader:
    """The records of some lines, whatever kind of file they are in."""

    def __init__(
        self,
        config: FileSourceConfig,
        lines: LineBuffer,
        origin: Origin,
        resume: Position | None,
        predecessor: int,
    ) -> None:
        """Reads on from `resume`, or from the top of the file that came after `predecessor`."""
        if resume and not resume.line:
            predecessor, resume = resume.identity, None
        self.path, self._lines = origin.name, lines
        self.identity = resume.identity if resume else None
        """Known from the first record on."""
        self._config, self._predecessor = config, predecessor
        self._decoder = decoder_for(config, origin)
        self._cursor = Cursor(lines, resume)
        self._top = Cursor(lines.from_the_top() if resume else lines, None)
        self.place = resume[-3:] if resume else (CAUGHT_UP, 0, 0)
        """The state, line and digest of the last record."""
        self._started = False
        self._unfinished = Offer(0, [], Supply.MORE)
        """The last offer, if it held no whole record."""

    def decode(self, limit: int, final: bool) -> Piece | None:
        """Returns None at the end of the file. With `final`, an unfinished last record counts."""
        if not (self._started or self._start(final)):
            return None
        while True:
            count = max(limit, 2 * len(self._unfinished.lines))
            offer = self._cursor.offer(count, final, self._decoder.is_whole)
            if offer.lines and offer != self._unfinished:
                decoded = self._decoder.decode(offer.lines, offer.first, offer.supply)
                digests = self._cursor.consume(offer, decoded.consumed)
                self._note_unfinished(offer, decoded)
                if decoded.numbers:
                    self._advance(decoded, offer, digests)
                    return Piece(decoded, offer, digests)
            elif offer.supply is not Supply.MORE:
                return None

    def place_at_end(self) -> tuple[bytes, int, int]:
        """Like `place`, but after any blank lines too."""
        state, line, _ = self.place
        lines = self._lines
        if line == lines.number:  # it has no line end
            return state, line, lines.digest
        return CAUGHT_UP, lines.number - 1, lines.digest

    def skip_through(self, line: int) -> None:
        self._cursor.skip_preamble(line)

    def _start(self, final: bool) -> bool:
        """Shows the decoder the top of the file, also on a resume. Returns whether it is ready."""
        count = 128
        while True:
            offer = self._top.offer(count, final, self._decoder.is_whole)
            if (preamble := self._decoder.start(offer.lines, offer.supply)) is not None:
                self._cursor.skip_preamble(preamble)
                self._started = True
            if self._started or offer.supply is not Supply.MORE:
                return self._started
            count = max(count, 2 * len(offer.lines))

    def _note_unfinished(self, offer: Offer, decoded: Decoded) -> None:
        self._unfinished = offer._replace(lines=[]) if decoded.consumed else offer
        if sum(map(len, self._unfinished.lines)) > self._config.max_record_bytes:
            raise Fatal(
                f"{self.path}: the row at line {offer.first} is longer than the setting "
                '"sdk.record.maxBytes" allows; is a quote left open?'
            )

    def _advance(self, decoded: Decoded, offer: Offer, digests: list[int]) -> None:
        first, last = decoded.numbers[0], decoded.numbers[-1]
        if self.identity is None:
            first_record = offer.lines[first - offer.first].rstrip(b"\r\n")
            self.identity = identify(self._location(), self._predecessor, first_record)
        self.place = self._cursor.state_at(last), last, digests[last - offer.first]

    def _location(self) -> str:
        return self.path


class FileReader(TextReader):
    """Those of a local file that may grow, each with its position."""

    def __init__(
        self,
        config: FileSourceConfig,
        lines: Lines,
        *,
        resume: Position | None = None,
        predecessor: int = 0,
    ) -> None:
        collection = config.collection or config.path.stem
        # A collection of its own keeps a bad row apart where a destination routes by collection.
        origin = Origin.of(lines.name, str(config.path), collection, config.dlq_suffix)
        super().__init__(config, lines, origin, resume, predecessor)
        self.lines = lines
        self._waiting: tuple[str | None, float] = None, 0

    @property
    def position(self) -> Position:
        """That of the last record returned, in the file as it was last seen."""
        return self._position(
            self._predecessor if self.identity is None else self.identity, self.place
        )

    @property
    def beginning(self) -> Position:
        return self._position(self._predecessor, (CAUGHT_UP, 0, 0))

    def _position(self, identity: int, place: tuple[bytes, int, int]) -> Position:
        config, stat = self._config, self.lines.stat
        modified = max(0, stat.st_mtime_ns // 10**6)
        return Position(
            config.format.encode(), path_hash(config.path), identity, stat.st_ino, modified, *place
        )

    def read(self, limit: int, final: bool) -> Batch | None:
        """Returns None at the end of the file. With `final`, an unfinished last record counts."""
        if not (piece := self.decode(limit, final)):
            return self._wait()
        decoded, offer, digests = piece
        if len(decoded.numbers) < len(digests):
            digests = [digests[number - offer.first] for number in decoded.numbers]
        last = self.position
        template = last._replace(state=BEHIND).template()
        positions = list(map(template.__mod__, zip(decoded.numbers, digests, strict=True)))
        positions[-1] = last.encode()
        return decoded.to_batch(positions, last.identity)

    def _location(self) -> str:
        return str(self._config.path.absolute())

    def _wait(self) -> Batch | None:
        """Says so, once, if the file ends in an unfinished record that stays that way."""
        cause = self._cursor.held_back()
        if not self._started and sum(map(bool, map(bytes.strip, self.lines.buffer))) > 1:
            cause = "no row shows yet which line is the header"
        if self._unfinished.lines:
            cause = f"line {self._unfinished.first} opens a quote that is not closed"
        if cause != self._waiting[0]:
            self._waiting = cause, time.monotonic() + _PATIENCE_SECONDS
        elif cause and time.monotonic() > self._waiting[1]:
            self._waiting = cause, float("inf")
            advice = 'if the file is complete, set "follow" to false'
            log.warning("%s: %s, so it is held back; %s", self.path, cause, advice)
        return None


def identify(location: str, predecessor: int, first_record: bytes) -> int:
    """The same whenever this file is read after the same predecessor, and otherwise new."""
    place = b"%b\0%x\0" % (os.fsencode(location), predecessor)
    return int.from_bytes(hashlib.blake2b(place + first_record, digest_size=6).digest())
