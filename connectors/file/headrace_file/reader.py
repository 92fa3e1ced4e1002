"""The records of one physical file, from a given line on."""

import hashlib
import logging
import os
import time

from headrace import Batch, Fatal
from headrace_file.config import FileSourceConfig
from headrace_file.cursor import Cursor, Offer
from headrace_file.formats import Decoded, Supply, decoder_for
from headrace_file.lines import Lines
from headrace_file.position import BEHIND, CAUGHT_UP, Position, path_hash

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 0.3


class FileReader:
    def __init__(
        self,
        config: FileSourceConfig,
        lines: Lines,
        *,
        resume: Position | None = None,
        predecessor: int = 0,
    ) -> None:
        """Reads on from `resume`, or from the top of the file that came after `predecessor`."""
        if resume and not resume.line:
            predecessor, resume = resume.identity, None
        self.path, self.lines = lines.path, lines
        self.identity = resume.identity if resume else None
        """Known from the first record on."""
        self._config, self._predecessor = config, predecessor
        self._decoder = decoder_for(config, lines.path)
        self._cursor = Cursor(lines, resume)
        self._top = Cursor(lines.from_the_top() if resume else lines, None)
        self._place = resume[-3:] if resume else (CAUGHT_UP, 0, 0)
        self._started = False
        self._unfinished = Offer(0, [], Supply.MORE)
        """The last offer, if it held no whole record."""
        self._waiting: tuple[str | None, float] = None, 0

    @property
    def position(self) -> Position:
        """That of the last record returned, in the file as it was last seen."""
        return self._position(
            self._predecessor if self.identity is None else self.identity, self._place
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
        if not (self._started or self._start(final)):
            return self._wait()
        while True:
            count = max(limit, 2 * len(self._unfinished.lines))
            offer = self._cursor.offer(count, final, self._decoder.is_whole)
            if offer.lines and offer != self._unfinished:
                decoded = self._decoder.decode(offer.lines, offer.first, offer.supply)
                digests = self._cursor.consume(offer, decoded.consumed)
                self._note_unfinished(offer, decoded)
                if decoded.numbers:
                    return self._to_batch(decoded, offer, digests)
            elif offer.supply is not Supply.MORE:
                return self._wait()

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

    def _to_batch(self, decoded: Decoded, offer: Offer, digests: list[int]) -> Batch:
        numbers = decoded.numbers
        if self.identity is None:
            self.identity = self._identify(offer.lines[numbers[0] - offer.first])
        if len(numbers) < len(digests):
            digests = [digests[number - offer.first] for number in numbers]
        self._place = self._cursor.state_at(numbers[-1]), numbers[-1], digests[-1]
        last = self.position
        template = last._replace(state=BEHIND).template()
        positions = list(map(template.__mod__, zip(numbers, digests, strict=True)))
        positions[-1] = last.encode()
        return decoded.to_batch(positions, b"%012x:%%010d" % self.identity)

    def _identify(self, first_record: bytes) -> int:
        """The same whenever this file is read after the same predecessor, and otherwise new."""
        place = b"%b\0%x\0" % (os.fsencode(self._config.path.absolute()), self._predecessor)
        digest = hashlib.blake2b(place + first_record.rstrip(b"\r\n"), digest_size=6)
        return int.from_bytes(digest.digest())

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
