"""The whole lines of one file, numbered, with a digest of those that are done with."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, Self
from zlib import crc32

from headrace import Fatal
from headrace_file.config import FileSourceConfig
from headrace_file.formats.compression import Stream
from headrace_file.position import Position, begins_with

DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}

_BLOCK_BYTES = 2**20
_ANCHOR_BYTES = 1024
_PACKED = re.compile(rb"\x1f\x8b\x08|PK\x03\x04|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY")
_BINARY = {b"PAR1\x15": "parquet", b"SEQ\x06": "sequence"}


class LineBuffer(ABC):
    """Text lines end in LF, CRLF or CR, and keep their ends. Raw lines end in LF, and lose it."""

    def __init__(self, config: FileSourceConfig, name: str) -> None:
        self._as_text, self._max_bytes = config.format != "lines", config.max_record_bytes
        self.name = name
        self._reset()

    def _reset(self) -> None:
        self.buffer: list[bytes] = []
        self.number = 1
        """That of the first line in the buffer."""
        self.tail = b""
        """A last line that has no line end yet."""
        self.at_end = False
        self.truncated = False
        self.digest = 0
        """That of the lines before the buffer."""
        self._length = 0

    def from_the_top(self) -> Self:
        """Another view of the same open file."""
        view = copy(self)
        view._reset()
        return view

    @property
    def exhausted(self) -> bool:
        """Whether the last `fill` found nothing beyond what it added."""
        return self.at_end or self.truncated

    def drop(self, count: int) -> list[int]:
        """Returns a digest for each line that is dropped."""
        if digests := self._digests(self.buffer[:count]):
            self.digest = digests[-1]
        del self.buffer[:count]
        self.number += len(digests)
        return digests

    @abstractmethod
    def _digests(self, lines: list[bytes]) -> list[int]: ...

    def drop_through(self, line: int) -> bool:
        """Returns whether the file has that many lines."""
        while self.number <= line and (self.buffer or not self.exhausted):
            if not self.buffer:
                self.fill()
            self.drop(line + 1 - self.number)
        return self.number > line

    def seek(self, position: Position) -> bool:
        """Drops the ended lines up to the position. Returns whether they are the ones it saw."""
        ended = position.line - position.is_unended
        if not self.drop_through(ended) or self.digest != position.digest:
            return False
        while position.is_unended and not (self.buffer or self.exhausted):
            self.fill()
        return not position.is_unended or begins_with([*self.buffer, self.tail][0], position.state)

    @abstractmethod
    def fill(self) -> None:
        """Adds a block of lines to the buffer, if the file has any."""

    def _take(self, block: bytes, at_end: bool) -> bytes:
        """Adds the whole lines that the block begins with, and returns them."""
        self.at_end = at_end
        whole = block[: self._end_of_lines(block)]
        rest = block[len(whole) :]
        if len(rest) > self._max_bytes and not whole:
            raise Fatal(
                f"{self.name}: line {self.number + len(self.buffer)} is longer than the "
                f'{self._max_bytes:,} bytes that the setting "sdk.record.maxBytes" allows'
            )
        self.tail = self._without_mark(rest, self._length + len(whole)) if at_end else b""
        if whole:
            text = self._without_mark(whole, self._length)
            self.buffer += self._split(text)
            self._length += len(whole)
        return whole

    def _split(self, text: bytes) -> list[bytes]:
        if not self._as_text:
            return text.split(b"\n")[:-1]
        return text.splitlines(keepends=True) if b"\r" in text else io.BytesIO(text).readlines()

    def _end_of_lines(self, block: bytes) -> int:
        end = block.rfind(b"\n") + 1
        # A CR at the very end may be the first half of a CRLF.
        return max(end, block.rfind(b"\r", end, -1) + 1) if self._as_text else end

    def _without_mark(self, data: bytes, offset: int) -> bytes:
        if not offset and _PACKED.match(data):
            raise Fatal(
                f"{self.name} is compressed or a spreadsheet; unpack it, or save it as text"
            )
        for magic, format_ in _BINARY.items():
            if not offset and data.startswith(magic):
                raise Fatal(f'{self.name} is not text; set "format" to {format_}')
        if offset or not self._as_text:
            return data
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Fatal(f"{self.name} is UTF-16 text; save it as UTF-8")
        return data.removeprefix(codecs.BOM_UTF8)


class StreamedLines(LineBuffer):
    """Those of a complete file, which is read once from its start to its end."""

    def __init__(self, config: FileSourceConfig, name: str, open_: Callable[[], Stream]) -> None:
        self._open = open_
        super().__init__(config, name)

    def _reset(self) -> None:
        super()._reset()
        self._stream, self._rest = self._open(), b""

    def _digests(self, lines: list[bytes]) -> list[int]:
        """Only the one at the file's end is kept, so all are the last."""
        return [crc32(b"\n".join([*lines, b""]), self.digest)] * len(lines)

    def fill(self) -> None:
        if not self.at_end:
            more = self._stream.read(max(_BLOCK_BYTES, len(self._rest)))
            block = self._rest + more
            self._rest = block[len(self._take(block, at_end=not more)) :]


class Lines(LineBuffer):
    """Those of an open local file, which may grow, or be truncated."""

    def __init__(self, config: FileSourceConfig, path: Path) -> None:
        """Opens the configured file, or a rotated one, which may be compressed."""
        if path.exists() and not path.is_file():
            raise Fatal(f"{path} is not a regular file")
        decompress = DECOMPRESSORS.get(path.suffix) if path != config.path else None
        self._file: BinaryIO = decompress(path) if decompress else path.open("rb")
        self.path = path
        self.stat = os.fstat(self._file.fileno())
        super().__init__(config, str(path))

    def _reset(self) -> None:
        super()._reset()
        self._head = self._anchor = b""

    def close(self) -> None:
        self._file.close()

    def _digests(self, lines: list[bytes]) -> list[int]:
        """As it stands after each, since any may end up in a stored position."""
        return list(accumulate(map(crc32, lines), initial=self.digest))[1:]

    def fill(self) -> None:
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
        self.stat = stat
        if whole := self._take(block, at_end):
            self._head = self._head or whole[:_ANCHOR_BYTES]
            self._anchor = whole[-_ANCHOR_BYTES:]

    def _read_block(self) -> tuple[bytes, bool]:
        """About a block, up to a line end if there is one in reach; and whether that was all."""
        if isinstance(self._file, io.BufferedReader):
            self._file.seek(0, os.SEEK_END)  # drops what Python has buffered, which may be stale
        self._file.seek(self._length)
        block = self._file.read(_BLOCK_BYTES)
        if len(block) < _BLOCK_BYTES:
            return block, True
        if self._as_text and b"\n" not in block and b"\r" in block[:-1]:
            return block, False
        rest = self._file.readline(self._max_bytes + 1)
        return block + rest, not rest.endswith(b"\n") and len(rest) <= self._max_bytes

    def _still_holds_what_was_read(self) -> bool:
        if not isinstance(self._file, io.BufferedReader):
            return True
        places = ((0, self._head), (self._length - len(self._anchor), self._anchor))
        return all(os.pread(self._file.fileno(), len(data), at) == data for at, data in places)


def _version(stat: os.stat_result) -> tuple[int, int]:
    return stat.st_size, stat.st_mtime_ns
