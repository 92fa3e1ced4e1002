"""Appends one line for each record, and syncs before it returns."""

import contextlib
import fcntl
import io
import os
from collections.abc import Iterator
from pathlib import Path

from headrace import Batch, Destination, Fatal, Retry
from headrace.folder import sync
from headrace_file.config import FileDestinationConfig
from headrace_file.errors import translating_errors

_SEARCH_BYTES = 2**16


class FileDestination(Destination[FileDestinationConfig]):
    """A marker file stands beside the output while any destination has it open, and after a crash.

    It tells a line that a crash tore, which is cut off, from a last line that someone else left
    without a line end, which is kept. Writers hold a shared lock on it.
    """

    _files: contextlib.ExitStack

    def open(self) -> None:
        self._files = contextlib.ExitStack()
        path = self.config.path
        with translating_errors(path):
            if path.exists() and not path.is_file():
                raise Fatal(f"{path} is not a regular file; to see records, use the log connector")
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._files.enter_context(io.FileIO(path, "a+"))
            self._marker_path = _marker_for(path.resolve())
            with self._exclusively():
                if self._marker_path.exists():
                    self._cut_torn_line()
                elif not self._ends_with_a_whole_line():
                    self._append(b"\n")
                self._marker = self._files.enter_context(self._marker_path.open("ab"))
                fcntl.flock(self._marker, fcntl.LOCK_SH)
                self._files.callback(self._remove_marker)
                sync(self._marker_path.parent)

    def write(self, records: Batch) -> None:
        lines = self.config.record_format.encode_lines(records)
        with translating_errors(self.config.path):
            if self._was_moved_away():
                self.teardown()
                self.open()
            with self._exclusively():
                self._cut_torn_line()  # another writer may have crashed
                self._append(lines)
            self._check_still_there()

    def teardown(self) -> None:
        with translating_errors(self.config.path):
            self._files.close()

    @contextlib.contextmanager
    def _exclusively(self) -> Iterator[None]:
        fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def _append(self, data: bytes) -> None:
        start = self._file.seek(0, os.SEEK_END)
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        except OSError:
            # After a failed sync the kernel may report these bytes as written, though they are not.
            self._file.truncate(start)
            raise

    def _check_still_there(self) -> None:
        if os.fstat(self._file.fileno()).st_nlink == 0:
            raise Retry(f"{self.config.path} was removed while it was being written")

    def _was_moved_away(self) -> bool:
        try:
            return not os.path.samestat(self.config.path.stat(), os.fstat(self._file.fileno()))
        except FileNotFoundError:
            return True

    def _ends_with_a_whole_line(self) -> bool:
        size = self._file.seek(0, os.SEEK_END)
        return size == 0 or os.pread(self._file.fileno(), 1, size - 1) == b"\n"

    def _cut_torn_line(self) -> None:
        while not self._ends_with_a_whole_line():
            start = max(0, self._file.tell() - _SEARCH_BYTES)
            end = os.pread(self._file.fileno(), _SEARCH_BYTES, start)
            self._file.truncate(start + end.rfind(b"\n") + 1)

    def _remove_marker(self) -> None:
        with self._exclusively(), contextlib.suppress(BlockingIOError):  # another writer has it
            fcntl.flock(self._marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._cut_torn_line()
            self._marker_path.unlink(missing_ok=True)


def _marker_for(path: Path) -> Path:
    return path.with_name(f".{path.name[-200:]}.writing")
