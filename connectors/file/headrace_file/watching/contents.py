"""The records inside one version of one file."""

import io
from collections.abc import Callable, Iterator
from typing import Any

from headrace import Batch, Retry
from headrace_file.config import FileSourceConfig
from headrace_file.errors import Damaged, load
from headrace_file.formats import Origin, compression, sequence
from headrace_file.lines import StreamedLines
from headrace_file.position import CAUGHT_UP, Position
from headrace_file.reader import TextReader, identify
from headrace_file.stores import Store, Version

_READ_BYTES = 2**22


class Changed(Exception):
    """The file is no longer the version that was to be read."""


class Frozen:
    """Gives no byte of any other version."""

    def __init__(self, store: Store, path: str, version: Version) -> None:
        self._store, self._path, self.version = store, path, version
        self.interruption: Exception | None = None
        """Why a read failed. A parser may report that as damage."""

    def open(self) -> io.BufferedReader[_Raw]:
        return io.BufferedReader(_Raw(self), min(_READ_BYTES, self.version[0] + 1))

    def read(self, offset: int, size: int) -> bytes:
        try:
            data = self._store.read(self._path, offset, size)
            if not (version := self._store.version(self._path)):
                raise FileNotFoundError
            # A server's listing may round the time otherwise, so a tag counts for more.
            if version[::2] != self.version[::2] or not (version[2] or version == self.version):
                raise Changed
            if len(data) != size:
                raise Retry(f"{self._path} gives too few bytes; it may be open for writing")
        except Exception as error:
            self.interruption = error
            raise
        return data


class _Raw(io.RawIOBase):
    def __init__(self, file: Frozen) -> None:
        self._file, self._size, self._offset = file, file.version[0], 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        if (size := min(len(buffer), self._size - self._offset)) <= 0:
            return 0
        buffer[:size] = self._file.read(self._offset, size)
        self._offset += size
        return size


class Contents:
    def __init__(
        self, config: FileSourceConfig, origin: Origin, file: Frozen, mark: bytes | None
    ) -> None:
        """Text that begins with the lines which `mark` has seen is read on from there."""
        self._config, self._origin, self._file = config, origin, file
        size, modified, _ = file.version
        self._identity = identify(origin.name, size, b"%d" % modified)
        # If this version is given up, the next begins where it began, and with the same keys.
        self.first_mark = mark or self._mark(self._identity, CAUGHT_UP, 0, 0)
        self.mark = self.first_mark
        """Once the file has been read: how far that is."""
        self.holds_back = False
        """Once the file has been read: whether an unended last line was left out."""

    def read(self, skip: int, limit: Callable[[], int], may_grow: bool = False) -> Iterator[Batch]:
        """Yields the records after that line or row. In place of positions they have its number.

        Raises Damaged, Changed or FileNotFoundError.
        """
        config, file = self._config, self._file
        if not file.version[0]:
            return
        try:
            if config.format == "parquet":
                parquet = load("headrace_file.formats.parquet", "parquet")
                rows = parquet.ParquetReader(config, self._origin, file.open(), self._identity)
                yield from rows.read(skip, limit)
            elif config.format == "sequence":
                pairs = sequence.SequenceReader(file.open(), config.max_record_bytes)
                yield from pairs.records(self._origin, self._identity, skip, limit)
            else:
                yield from self._text(skip, limit, final=not (may_grow and self._is_unended()))
        except Damaged as damage:
            raise file.interruption or damage from None

    def _is_unended(self) -> bool:
        """Compressed text tells by itself whether it is cut short."""
        file, size = self._file, self._file.version[0]
        if file.read(size - 1, 1) in (b"\n" if self._config.format == "lines" else b"\r\n"):
            return False
        return not compression.recognise(file.read(0, min(size, compression.MAGIC_BYTES)))

    def _text(self, skip: int, limit: Callable[[], int], final: bool) -> Iterator[Batch]:
        reader = self._text_reader()
        if skip:
            from_the_top = self._text_reader()
            from_the_top.decode(1, final=True)  # the first record names the file in keys
            reader.identity = from_the_top.identity
            reader.skip_through(skip)
        while piece := reader.decode(limit(), final):
            assert reader.identity is not None
            numbers: Any = piece.decoded.numbers
            yield piece.decoded.to_batch(numbers, reader.identity)
        self.holds_back = not final and reader.holds_back
        if reader.identity is not None:
            self.mark = self._mark(reader.identity, *reader.place_at_end())

    def _text_reader(self) -> TextReader:
        config, origin = self._config, self._origin
        resume = Position.decode(self.first_mark)
        lines = StreamedLines(config, origin.name, lambda: compression.unpacked(self._file.open()))
        if resume.line and not lines.seek(resume):
            lines, resume = lines.from_the_top(), resume._replace(line=0)
        return TextReader(config, lines, origin, resume, 0)

    def _mark(self, identity: int, state: bytes, line: int, digest: int) -> bytes:
        format_ = self._config.format.encode()
        return Position(format_, 0, identity, 0, 0, state, line, digest).encode()
