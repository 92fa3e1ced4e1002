"""Writes Hadoop's SequenceFile."""

import os
import struct
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate
from operator import add
from typing import Any

from headrace import Batch, Reject, Rows
from headrace.formats.records import spell_data
from headrace_file.config import FileDestinationConfig
from headrace_file.formats.hadoop import CODECS, WRITABLES, pack_vint
from headrace_file.formats.sequence import ESCAPE, MAGIC, SYNC_BYTES
from headrace_file.writing.encoder import Encoder

_BLOCK_BYTES = 1_000_000
_vint = lru_cache(2**14)(pack_vint)
_int: Callable[[int], bytes] = struct.Struct(">i").pack


class SequenceEncoder(Encoder):
    suffix = ".seq"

    def __init__(self, config: FileDestinationConfig) -> None:
        super().__init__(config)
        self._mode = config.sequence_compression or "NONE"
        self._as_text = config.as_bytes is False
        self._block_bytes = max(0, config.block_size or 0) or _BLOCK_BYTES
        self._compress = partial(zlib.compress, wbits=31 if config.compression == "gzip" else 15)
        self._prefix = _vint if self._as_text else _int
        self._record_head = lru_cache(2**12)(self._spell_record_head)
        self._sync = os.urandom(SYNC_BYTES)

    def prepare(self, records: Batch) -> Sequence[Any]:
        pairs = {
            "key": spell_data(records.keys),
            "value": self.config.record_format.encode(records),
        }
        if self._as_text:
            problem = 'is not UTF-8, as Text must be; set "path.asBytes" to true'
            if reasons := {i: f"the {n} {problem}" for n in pairs for i in _not_text(pairs[n])}:
                raise Reject(reasons)
        return Rows({**pairs})

    def head(self) -> bytes:
        writable = WRITABLES + ("Text" if self._as_text else "BytesWritable")
        codec = CODECS + ("GzipCodec" if self.config.compression == "gzip" else "DefaultCodec")
        is_compressed = self._mode != "NONE"
        flags = bytes([is_compressed, self._mode == "BLOCK"])
        names = _sized(writable.encode()) * 2 + flags + _sized(codec.encode()) * is_compressed
        return MAGIC + names + _int(0) + self._sync

    def encode(self, items: Any) -> bytes:
        keys, values = items.columns.values()
        spell = self._block if self._mode == "BLOCK" else self._single_records
        pieces = []
        for run in self._runs(keys, values):
            pieces += [ESCAPE, self._sync, *spell(keys[run], values[run])]
        return b"".join(pieces)

    def _wrap(self, items: Sequence[bytes]) -> list[bytes]:
        return list(map(add, map(self._prefix, map(len, items)), items))

    def _runs(self, keys: list[bytes], values: list[bytes]) -> Iterator[slice]:
        if sum(map(len, keys)) + sum(map(len, values)) <= self._block_bytes:
            yield slice(None)
            return
        ends = list(accumulate(map(add, map(len, keys), map(len, values)), initial=0))
        start = 0
        while start < len(keys):
            stop = bisect_left(ends, ends[start] + self._block_bytes)
            yield slice(start, stop)
            start = stop

    def _block(self, keys: list[bytes], values: list[bytes]) -> Iterator[bytes]:
        yield pack_vint(len(keys))
        for column in map(self._wrap, (keys, values)):
            yield _sized(self._compress(b"".join(map(_vint, map(len, column)))))
            yield _sized(self._compress(b"".join(column)))

    def _single_records(self, keys: list[bytes], values: list[bytes]) -> list[bytes]:
        pieces = [b""] * (4 * len(keys))
        if self._mode == "RECORD":
            values = list(map(self._compress, self._wrap(values)))
        else:
            pieces[2::4] = map(self._prefix, map(len, values))
        pieces[0::4] = map(self._record_head, map(len, keys), map(len, values))
        pieces[1::4], pieces[3::4] = keys, values
        return pieces

    def _spell_record_head(self, key_size: int, value_size: int) -> bytes:
        """All that precedes the key's own bytes."""
        prefix = self._prefix(key_size)
        value_size += 0 if self._mode == "RECORD" else len(self._prefix(value_size))
        return _int(len(prefix) + key_size + value_size) + _int(len(prefix) + key_size) + prefix


def _sized(data: bytes) -> bytes:
    return pack_vint(len(data)) + data


def _not_text(items: Sequence[bytes]) -> list[int]:
    if _is_text(b"\n".join(items)):
        return []
    return [index for index, item in enumerate(items) if not _is_text(item)]


def _is_text(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
