"""The whole lines of one open file, numbered, with a checksum of all that has been read."""

import codecs
import gzip
import os
import zlib
from pathlib import Path
from typing import BinaryIO, cast

from headrace import Fatal

_BLOCK_BYTES = 2**19
_ANCHOR_BYTES = 1024


def open_file(path: Path, rotated: bool) -> BinaryIO:
    if path.exists() and not path.is_file():
        raise Fatal(f"{path} is not a regular file")
    if rotated and path.suffix == ".gz":
        return cast(BinaryIO, gzip.open(path))
    return path.open("rb")


def checksum(file: BinaryIO, length: int) -> int | None:
    """That of the next `length` bytes, or None if the file is shorter."""
    total = 0
    while length and (block := file.read(min(length, _BLOCK_BYTES))):
        total, length = zlib.crc32(block, total), length - len(block)
    return None if length else total


class Lines:
    """Text lines end in LF, CRLF or CR, and keep their ends. Raw lines end in LF, and lose it."""

    def __init__(self, file: BinaryIO, path: Path, as_text: bool, max_bytes: int) -> None:
        self.buffer: list[bytes] = []
        self.number = 1
        """That of the first line in the buffer."""
        self.tail = b""
        """A last line that has no line end yet."""
        self.at_end = False
        self.truncated = False
        self.length = 0
        self.checksum = 0
        self.stat = os.fstat(file.fileno())
        self._file, self._path, self._as_text, self._max_bytes = file, path, as_text, max_bytes
        self._head = self._anchor = b""

    def close(self) -> None:
        self._file.close()

    @property
    def exhausted(self) -> bool:
        """Whether the last `fill` found nothing beyond what it added."""
        return self.at_end or self.truncated

    def drop(self, count: int) -> None:
        count = min(count, len(self.buffer))
        del self.buffer[:count]
        self.number += count

    def fill(self) -> None:
        """Adds a block of lines to the buffer, if the file has any."""
        if self.truncated:
            return
        stat = os.fstat(self._file.fileno())
        if self.at_end and _version(stat) == _version(self.stat):
            self.stat = stat  # it may have been unlinked
            return
        block, at_end = self._read_block()
        # Checked after reading, so that no byte of a rewritten file passes for the old one's.
        if not self._still_holds_what_was_read():
            self.truncated = True
            return
        self.stat, self.at_end = stat, at_end
        whole = block[: self._end_of_lines(block)]
        rest = block[len(whole) :]
        if len(rest) > self._max_bytes and not whole:
            raise Fatal(
                f"{self._path}: line {self.number + len(self.buffer)} is longer than the "
                f'{self._max_bytes:,} bytes that the setting "sdk.record.maxBytes" allows'
            )
        self.tail = self._without_mark(rest, self.length + len(whole)) if at_end else b""
        if whole:
            text = self._without_mark(whole, self.length)
            self.buffer += (
                text.splitlines(keepends=True) if self._as_text else text.split(b"\n")[:-1]
            )
            self._head = self._head or whole[:_ANCHOR_BYTES]
            self._anchor = whole[-_ANCHOR_BYTES:]
            self.length += len(whole)
            self.checksum = zlib.crc32(whole, self.checksum)

    def _read_block(self) -> tuple[bytes, bool]:
        """About a block, up to a line end if there is one in reach; and whether that was all."""
        if not isinstance(self._file, gzip.GzipFile):
            self._file.seek(0, os.SEEK_END)  # drops what Python has buffered, which may be stale
        self._file.seek(self.length)
        block = self._file.read(_BLOCK_BYTES)
        if len(block) < _BLOCK_BYTES:
            return block, True
        if self._as_text and b"\n" not in block and b"\r" in block[:-1]:
            return block, False
        rest = self._file.readline(self._max_bytes + 1)
        return block + rest, not rest.endswith(b"\n") and len(rest) <= self._max_bytes

    def _end_of_lines(self, block: bytes) -> int:
        end = block.rfind(b"\n") + 1
        # A CR at the very end may be the first half of a CRLF.
        return max(end, block.rfind(b"\r", end, -1) + 1) if self._as_text else end

    def _without_mark(self, data: bytes, offset: int) -> bytes:
        if offset or not self._as_text:
            return data
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Fatal(f"{self._path} is UTF-16 text; save it as UTF-8")
        return data.removeprefix(codecs.BOM_UTF8)

    def _still_holds_what_was_read(self) -> bool:
        if isinstance(self._file, gzip.GzipFile):
            return True
        places = ((0, self._head), (self.length - len(self._anchor), self._anchor))
        return all(os.pread(self._file.fileno(), len(data), at) == data for at, data in places)


def _version(stat: os.stat_result) -> tuple[int, int]:
    return stat.st_size, stat.st_mtime_ns
