"""Appends to one visible file whose format has more to it than lines."""

import contextlib
import csv
import io
import os
import shutil
from collections.abc import Iterator
from itertools import islice
from typing import Any

from headrace import Batch, Fatal
from headrace.folder import sync
from headrace_file.config import FileDestinationConfig
from headrace_file.destination import FileDestination
from headrace_file.errors import Damaged, translating_errors
from headrace_file.formats import compression
from headrace_file.writing.csv import CsvEncoder
from headrace_file.writing.formats import encoder_for

_ROWS_AT_ONCE = 10_000


class EncodedFileDestination(FileDestination):
    """A line end need not end a chunk, so the marker says where the last append lies."""

    def configure(self, config: FileDestinationConfig) -> None:
        self._encoder = encoder_for(config)
        self._codec = None if config.compression == "none" else config.compression

    def write(self, records: Batch) -> None:
        items = self._encoder.prepare(records)
        with translating_errors(self.config.path):
            while not self._try_to_write(items):
                self.teardown()
                self.open()
            self._check_still_there()

    def _try_to_write(self, items: Any) -> bool:
        """Returns False if the path is another file by now."""
        encoder = self._encoder
        with self._exclusively():
            if self._was_moved_away():
                return False
            self._cut_torn_line()
            if not self._ends_with_a_whole_line():
                self._append(b"\n")
            is_empty = not self._file.seek(0, os.SEEK_END)
            if not is_empty:
                self._check_compression()
            if isinstance(encoder, CsvEncoder):
                encoder.names = [] if is_empty else self._header(encoder)
                width, chunk = len(encoder.names), encoder.encode(items)
                if not is_empty and len(encoder.names) > width:
                    self._widen(encoder, len(encoder.names) - width)
                    return False
            else:
                chunk = encoder.encode(items)
            self._append_announced(encoder.head() * is_empty + chunk)
        return True

    def _append_announced(self, data: bytes) -> None:
        status = os.fstat(self._file.fileno())
        self._marker.truncate(0)
        self._marker.write(b"1 %d %d %d\n" % (status.st_ino, status.st_size, len(data)))
        self._marker.flush()
        os.fsync(self._marker.fileno())
        self._append(data)
        self._marker.truncate(0)

    def _cut_torn_line(self) -> None:
        status = os.fstat(self._file.fileno())
        with contextlib.suppress(FileNotFoundError, ValueError):
            _, inode, start, size = map(int, self._marker_path.read_bytes().split())
            if inode == status.st_ino and start < status.st_size < start + size:
                self._file.truncate(start)

    def _ends_with_a_whole_line(self) -> bool:
        return bool(self._codec or self._found_codec()) or super()._ends_with_a_whole_line()

    def _found_codec(self) -> str | None:
        return compression.recognise(os.pread(self._file.fileno(), compression.MAGIC_BYTES, 0))

    def _check_compression(self) -> None:
        if (found := self._found_codec()) != self._codec:
            problem = f'its compression is {found or "none"}, and "compression" says otherwise'
            raise Fatal(f"{self.config.path} cannot be added to: {problem}")

    def _header(self, encoder: CsvEncoder) -> list[str]:
        with self._rows() as rows:
            text = next(rows, b"").decode("utf-8-sig", "replace")
        names = next(csv.reader(io.StringIO(text, newline=""), delimiter=encoder.separator), [])
        if not names or len(set(names)) < len(names):
            raise Fatal(f"{self.config.path} cannot be added to: its first line is no header")
        return names

    def _widen(self, encoder: CsvEncoder, added: int) -> None:
        """Replaces the file by one that has the new columns too."""
        path = self.config.path.resolve()
        draft = self._marker_path.with_suffix(".wider")
        padding = encoder.separator.encode() * added + b"\n"
        with self._rows() as rows, draft.open("wb") as output:
            next(rows)
            output.write(encoder.head())
            while some := [row.rstrip(b"\r\n") + padding for row in islice(rows, _ROWS_AT_ONCE)]:
                output.write(encoder.compress(b"".join(some)))
        shutil.copymode(path, draft)
        sync(draft)
        sync(draft.replace(path).parent)

    @contextlib.contextmanager
    def _rows(self) -> Iterator[Iterator[bytes]]:
        try:
            with self.config.path.open("rb") as file:
                yield _whole_rows(compression.unpacked(file))
        except Damaged as damage:
            raise Fatal(f"{self.config.path} cannot be added to: {damage}") from None


def _whole_rows(stream: compression.Stream) -> Iterator[bytes]:
    """A line end within quotes ends no row."""
    row = b""
    while line := stream.readline():
        row += line
        if row.count(b'"') % 2 == 0:
            yield row
            row = b""
    if row:
        raise Damaged("a quote in it is never closed")
