"""Follows a path from file to file, through truncation and rotation."""

import logging
import os
import time
from collections.abc import Sequence

from headrace import Batch, EndOfSource, Fatal, Record, Source
from headrace_file import rotation
from headrace_file.config import FileSourceConfig
from headrace_file.errors import translating_errors
from headrace_file.lines import Lines
from headrace_file.position import BEHIND, CAUGHT_UP, START_AFRESH, Position, path_hash
from headrace_file.reader import FileReader

log = logging.getLogger(__name__)

# A file that was written to lately is polled often, so that a lone line is not delayed.
_BUSY_POLL_SECONDS, _QUIET_POLL_SECONDS, _QUIET_AFTER_SECONDS = 0.001, 0.025, 10
# A writer can go on with the old file for a moment after the new one appears.
_GRACE_SECONDS = 0.5
_SETTLE_SECONDS = 2


class FileSource(Source[FileSourceConfig]):
    _reader: FileReader | None = None

    def open(self, position: bytes | None) -> None:
        self._finished: Position | None = None
        """Where the file before the current one ended."""
        self._held: Batch | None = None
        self._unsettled_since: float | None = None
        self._anchored = position is not None
        self._last_activity = time.monotonic()
        path = self.config.path
        with translating_errors(path):
            if position and position.isdigit():
                self._resume_at_offset(int(position))
            elif position:
                self._resume(Position.decode(position))
            if not self._reader and not self._open_next():
                if not self.config.follow:
                    raise Fatal(f"{path} does not exist")
                log.warning("%s does not exist yet; waiting for it", path)

    def read(self, limit: int, timeout: float) -> Sequence[Record]:
        deadline = time.monotonic() + timeout
        with translating_errors(self.config.path):
            while not (batch := self._held or self._poll(limit)):
                now = time.monotonic()
                if now >= deadline:
                    return []
                busy = now - self._last_activity < _QUIET_AFTER_SECONDS
                time.sleep(_BUSY_POLL_SECONDS if busy else _QUIET_POLL_SECONDS)
        self._last_activity, self._held = time.monotonic(), None
        if not self._anchored and self._reader:
            # Until a position is stored, a restart could not tell that this file was rotated away.
            self._anchored, self._held = True, batch
            self.outlet.checkpoint(self._reader.beginning.encode())
            return []
        return batch

    def teardown(self) -> None:
        if self._reader:
            self._reader.lines.close()
            self._reader = None

    def awaits_a_folder(self) -> bool:
        """Whether a folder has appeared where the first file was awaited."""
        return not (self._reader or self._anchored) and self.config.path.is_dir()

    def _poll(self, limit: int) -> Batch | None:
        while reader := self._reader or self._open_next():
            superseded = self._is_superseded(reader)
            if batch := reader.read(limit, final=superseded or not self.config.follow):
                return batch
            lines = reader.lines
            if not (superseded or lines.truncated):
                break
            if lines.truncated or lines.stat.st_nlink == 0:
                if not self._has_settled():
                    break
                # A copy may hold the rest of it, or its replacement may begin with the same lines.
                # A log that was seen to be emptied is new, though, even if its lines repeat.
                emptied = lines.truncated and self.config.format == "lines"
                if reader.identity is not None and self._find(reader.position, only_copies=emptied):
                    continue
                if last_words := reader.read(limit, final=True):
                    return last_words
                self._start_over(reader.position, lines_are_lost=not lines.at_end)
            else:
                log.info("%s was rotated", self.config.path)
                self._finished = reader.position
            self.teardown()
        if not self.config.follow:
            raise EndOfSource
        return None

    def _is_superseded(self, reader: FileReader) -> bool:
        """Whether its writer has moved on to another file."""
        path, own = self.config.path, reader.lines.stat
        try:
            live = path.stat()
        except FileNotFoundError:
            live = None
        if live and os.path.samestat(live, own):
            return False
        if self.config.follow and abs(time.time() - own.st_mtime) < _GRACE_SECONDS:
            return False
        return bool(live and live.st_size) or bool(
            rotation.successors(self.config, reader.position)
        )

    def _has_settled(self) -> bool:
        """Whether a file that is being rewritten has enough in it to be recognised."""
        try:
            live = self.config.path.stat()
        except FileNotFoundError:
            return True
        now = time.monotonic()
        self._unsettled_since = self._unsettled_since or now
        quiet = live.st_size and abs(time.time() - live.st_mtime) > _GRACE_SECONDS
        if self.config.follow and not quiet and now - self._unsettled_since < _SETTLE_SECONDS:
            return False
        self._unsettled_since = None
        return True

    def _resume(self, position: Position) -> None:
        config = self.config
        if position.line and (read_as := position.format.decode()) != config.format:
            raise Fatal(f"{config.path} was read as {read_as} so far; {START_AFRESH}")
        if self._find(position):
            return
        if position.path_hash != path_hash(config.path):
            raise Fatal(
                f"the stored position is for another file than {config.path}; {START_AFRESH}"
            )
        self._start_over(position, lines_are_lost=position.state == BEHIND)

    def _resume_at_offset(self, offset: int) -> None:
        """Conduit's file connector stores the byte offset that follows the last line."""
        path = self.config.path
        count, last = 0, b"\n"
        with path.open("rb") as file:
            while block := file.read(min(offset - file.tell(), 2**20)):
                count, last = count + block.count(b"\n"), block[-1:]
            if file.tell() < offset or last != b"\n":
                raise Fatal(
                    f"the stored position, byte {offset}, ends no line of {path}; {START_AFRESH}"
                )
        lines = Lines(self.config, path)
        lines.drop_through(count)
        resume = Position(b"", 0, path_hash(path), 0, 0, CAUGHT_UP, count, lines.digest)
        self._reader = FileReader(self.config, lines, resume=resume)

    def _find(self, position: Position, only_copies: bool = False) -> bool:
        """Goes on with the file that the position is in, wherever it is now."""
        if lines := rotation.find(self.config, position, only_copies):
            self.teardown()
            self._reader = FileReader(self.config, lines, resume=position)
        return bool(lines)

    def _start_over(self, position: Position, lines_are_lost: bool) -> None:
        path = self.config.path
        if lines_are_lost:
            self._report_loss(
                f"{path} was truncated or replaced with lines after {position.line} unread",
                f"put the old file back, as {path.name}.1 if need be",
            )
        log.warning("%s was truncated or replaced; reading it from its start", path)
        self._finished = position

    def _report_loss(self, problem: str, remedy: str) -> None:
        if not self.config.skip_missing:
            raise Fatal(f'{problem}; {remedy}, or set "skipMissing" to true to go on regardless')
        log.warning("%s; going on", problem)

    def _open_next(self) -> FileReader | None:
        finished, path = self._finished, self.config.path
        for later in rotation.successors(self.config, finished) if finished else ():
            if later.suffix not in rotation.UNREADABLE_SUFFIXES:
                log.info("reading %s, which was rotated unread", later)
                path = later
                break
            self._report_loss(f"{later} may hold lines that were not read", "unpack it")
        if self.awaits_a_folder():
            return None
        try:
            lines = Lines(self.config, path)
        except FileNotFoundError:
            return None
        self._reader = FileReader(
            self.config, lines, predecessor=finished.identity if finished else 0
        )
        return self._reader
