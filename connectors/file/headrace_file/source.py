"""Follows a path from file to file, through truncation and rotation."""

import logging
import os
import time
from collections.abc import Sequence
from pathlib import Path

from headrace import Batch, EndOfSource, Fatal, Record, Source
from headrace_file import rotation
from headrace_file.config import FileSourceConfig
from headrace_file.errors import translating_errors
from headrace_file.lines import open_file
from headrace_file.position import BEHIND, CAUGHT_UP, Position
from headrace_file.reader import FileReader, path_hash

log = logging.getLogger(__name__)

# A file that was written to lately is polled often, so that a lone line is not delayed.
_BUSY_POLL_SECONDS, _QUIET_POLL_SECONDS, _QUIET_AFTER_SECONDS = 0.001, 0.025, 10
# A writer can go on with the old file for a moment after the new one appears.
_ROTATION_GRACE_SECONDS = 0.5


class FileSource(Source[FileSourceConfig]):
    _reader: FileReader | None = None

    def open(self, position: bytes | None) -> None:
        self._finished: Position | None = None
        """Where the file before the current one ended."""
        self._held: Batch | None = None
        self._anchored = position is not None
        self._last_activity = time.monotonic()
        path = self.config.path
        with translating_errors(path):
            if position:
                self._resume(_from_offset(path, position) or Position.decode(position))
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
        if not self._anchored:
            # Until a position is stored, a restart could not tell that this file was rotated away.
            self._anchored, self._held = True, batch
            start = Position.decode(batch.positions[0])._replace(state=BEHIND, line=0)
            self.outlet.checkpoint(start.encode())
            return []
        return batch

    def teardown(self) -> None:
        if self._reader:
            self._reader.lines.close()
            self._reader = None

    def _poll(self, limit: int) -> Batch | None:
        while reader := self._reader or self._open_next():
            superseded = self._is_superseded(reader)
            if batch := reader.read(limit, final=superseded or not self.config.follow):
                return batch
            lines = reader.lines
            if not (superseded or lines.truncated):
                break
            if lines.truncated or lines.stat.st_nlink == 0:
                # A copy may hold the rest of it, or its replacement may begin with the same lines.
                if reader.identity is not None and self._find(reader.position):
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
        if self.config.follow and abs(time.time() - own.st_mtime) < _ROTATION_GRACE_SECONDS:
            return False
        return bool(live and live.st_size) or rotation.successor(path, reader.position) != path

    def _resume(self, position: Position) -> None:
        path = self.config.path
        if self._find(position):
            return
        if position.path_hash != path_hash(path):
            raise Fatal(
                f"the stored position is for another file than {path}; "
                "to read this one from its start, give the connector a new id"
            )
        self._start_over(position, lines_are_lost=position.state == BEHIND)

    def _find(self, position: Position) -> bool:
        """Goes on with the file that the position is in, wherever it is now."""
        if found := rotation.find(self.config.path, position):
            self.teardown()
            self._reader = FileReader(self.config, *found, resume=position)
        return bool(found)

    def _start_over(self, position: Position, lines_are_lost: bool) -> None:
        path = self.config.path
        if lines_are_lost:
            problem = f"{path} was truncated or replaced with lines after {position.line} unread"
            if not self.config.skip_missing:
                raise Fatal(
                    f"{problem}; put the old file back, as {path.name}.1 if need be, "
                    'or set "skipMissing" to true to go on without them'
                )
            log.warning("%s; skipping them", problem)
        log.warning("%s was truncated or replaced; reading it from its start", path)
        self._finished = position

    def _open_next(self) -> FileReader | None:
        live, finished = self.config.path, self._finished
        path = rotation.successor(live, finished) if finished else live
        try:
            file = open_file(path, rotated=path != live)
        except FileNotFoundError:
            return None
        predecessor = finished.identity if finished else 0
        self._reader = FileReader(self.config, path, file, predecessor=predecessor)
        return self._reader


def _from_offset(path: Path, stored: bytes) -> Position | None:
    """Conduit's file connector stores the byte offset that follows the last line."""
    if not stored.isdigit():
        return None
    offset, count, last = int(stored), 0, b"\n"
    with open_file(path, rotated=False) as file:
        while block := file.read(min(offset - file.tell(), 2**20)):
            count, last = count + block.count(b"\n"), block[-1:]
        if file.tell() < offset or last != b"\n":
            raise Fatal(
                f"the stored position, byte {offset}, is not the end of a line of {path}; "
                "give the connector a new id to start afresh"
            )
    return Position(path_hash(path), path_hash(path), 0, 0, 0, 0, CAUGHT_UP, count)
