"""Reads Hadoop's SequenceFile, version 6."""

import io
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

from headrace import Batch, Operation
from headrace_file.errors import Damaged
from headrace_file.formats.base import Origin, origin_keys
from headrace_file.formats.hadoop import CODECS, INFLATERS, TOO_LONG, Column, read_vint, writable

MAGIC = b"SEQ\x06"
ESCAPE = b"\xff\xff\xff\xff"
"""Stands before a sync mark, in place of a record's length."""
SYNC_BYTES = 16

_BLOCK_BYTES = 2**19
_BLOCK_ROOM = 2**24
"""What a compressed block may hold beside a record of the largest size."""
_WRONG_LENGTHS = "a block's lengths are wrong"
_LENGTHS = struct.Struct(">ii")
_FAULTS = struct.error, IndexError, ValueError, OSError, EOFError, zlib.error


def _read_lengths(data: bytes, count: int) -> Sequence[int]:
    if len(data) == count and data.isascii():
        return data
    if len(data) == 2 * count and data[::2] == b"\x8f" * count:
        return data[1::2]
    stream = io.BytesIO(data)
    lengths = [read_vint(stream) for _ in range(count)]
    if stream.read(1) or min(lengths, default=0) < 0:
        raise ValueError(_WRONG_LENGTHS)
    return lengths


class SequenceReader:
    def __init__(self, file: BinaryIO, max_bytes: int) -> None:
        self._file, self._max_bytes = file, max_bytes

    def records(
        self, origin: Origin, identity: int, skip: int, limit: Callable[[], int]
    ) -> Iterator[Batch]:
        done = 0
        for keys, values in self.pairs():
            start = max(0, skip - done)
            while start < len(keys):
                stop = min(len(keys), start + limit())
                numbers: Any = range(done + start + 1, done + stop + 1)
                own: Sequence[Any] = keys[start:stop]
                if not all(own):
                    spare = origin_keys(identity, numbers)
                    own = [key or other for key, other in zip(own, spare, strict=True)]
                yield Batch.uniform(
                    numbers, Operation.CREATE, origin.metadata, own, values[start:stop]
                )
                start = stop
            done += len(keys)

    def pairs(self) -> Iterator[tuple[Column, Column]]:
        """Yields keys and values, some at a time. Raises Damaged."""
        try:
            in_blocks = self._read_header()
            for keys, values in self._blocks() if in_blocks else self._single_records():
                yield self._key.unwrap(keys), self._value.unwrap(values)
        except _FAULTS as error:
            raise Damaged(f"the sequence file is damaged or cut short ({error!r})") from None

    def _read_header(self) -> bool:
        if self._file.read(len(MAGIC)) != MAGIC:
            raise Damaged("it is not a sequence file of version 6")
        self._key, self._value = writable(self._text()), writable(self._text())
        is_compressed, in_blocks = self._exactly(2)
        codec = self._text().removeprefix(CODECS) if is_compressed else ""
        if is_compressed and codec not in INFLATERS:
            raise Damaged(f"its codec is {codec[:200]}, and not one of {', '.join(INFLATERS)}")
        self._inflate = INFLATERS.get(codec)
        for _ in range(2 * int.from_bytes(self._exactly(4))):  # its metadata
            self._sized()
        self._sync = ESCAPE + self._exactly(SYNC_BYTES)
        return bool(in_blocks)

    def _blocks(self) -> Iterator[tuple[Column, Column]]:
        while sync := self._file.read(len(self._sync)):
            if sync != self._sync:
                raise ValueError("a sync mark is wrong")
            if not 0 <= (count := read_vint(self._file)) <= _BLOCK_ROOM:
                raise ValueError("a block's count is wrong")
            yield self._column(count, self._key.skip), self._column(count, self._value.skip)

    def _column(self, count: int, skip: int) -> Column:
        lengths, data = _read_lengths(self._buffer(), count), self._buffer()
        ends = list(accumulate(lengths, initial=0))
        if ends[-1] != len(data):
            raise ValueError(_WRONG_LENGTHS)
        return [data[start + skip : end] for start, end in pairwise(ends)]

    def _buffer(self) -> bytes:
        most = self._max_bytes + _BLOCK_ROOM
        data = self._sized(_BLOCK_ROOM)
        if self._inflate and len(data := self._inflate(data, most)) > most:
            raise ValueError(TOO_LONG)
        return data

    def _inflated(self, keys: Column, packed: Column) -> Iterator[tuple[Column, Column]]:
        """A few bytes can hold many large values, so they are handed on as they mount up."""
        assert self._inflate
        values, start, size = [], 0, 0
        for end, item in enumerate(packed, 1):
            if len(value := self._inflate(item, self._max_bytes)) > self._max_bytes:
                raise ValueError(TOO_LONG)
            values.append(value[self._value.skip :])
            if (size := size + len(value)) > _BLOCK_ROOM or end == len(packed):
                yield keys[start:end], values
                values, start, size = [], end, 0

    def _single_records(self) -> Iterator[tuple[Column, Column]]:
        data, unpack, sync, most = b"", _LENGTHS.unpack_from, self._sync, self._max_bytes
        key_start, value_start = 8 + self._key.skip, 0 if self._inflate else self._value.skip
        while more := self._file.read(max(_BLOCK_BYTES, len(data))):
            data += more
            keys, values, at, size = [], [], 0, len(data)
            while at + 8 <= size:
                length, key_length = unpack(data, at)
                if 0 <= key_length <= length <= most:
                    if (end := at + 8 + length) > size:
                        break
                    middle = at + 8 + key_length
                    keys.append(data[at + key_start : middle])
                    values.append(data[middle + value_start : end])
                    at = end
                elif data.startswith(sync, at):
                    at += len(sync)
                elif sync.startswith(data[at:]):
                    break
                else:
                    raise ValueError(TOO_LONG)
            data = data[at:]
            yield from self._inflated(keys, values) if self._inflate else [(keys, values)]
        if data:
            raise EOFError

    def _text(self) -> str:
        return self._sized().decode()

    def _sized(self, room: int = 0) -> bytes:
        if not 0 <= (size := read_vint(self._file)) <= self._max_bytes + room:
            raise ValueError(TOO_LONG)
        return self._exactly(size)

    def _exactly(self, size: int) -> bytes:
        if len(data := self._file.read(size)) < size:
            raise EOFError
        return data
