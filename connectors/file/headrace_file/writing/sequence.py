"""Writes Hadoop's SequenceFile."""

import os
import struct
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain
from operator import add
from typing import Any

from headrace import Batch, Reject, Rows
from headrace.formats.records import spell_data
from headrace_file.config import FileDestinationConfig
from headrace_file.formats.sequence import CODECS, ESCAPE, MAGIC, SYNC_BYTES, WRITABLES, pack_vint
from headrace_file.writing.encoder import Encoder

_BLOCK_BYTES = 1_000_000
_vint = lru_cache(2**14)(pack_vint)
_int = struct.Struct(">i").pack
_lengths = struct.Struct(">ii").pack


class SequenceEncoder(Encoder):
    suffix = ".seq"

    def __init__(self, config: FileDestinationConfig) -> None:
        super().__init__(config)
        self._mode = config.sequence_compression or "NONE"
        self._as_text = config.as_bytes is False
        self._block_bytes = max(0, config.block_size or 0) or _BLOCK_BYTES
        self._compress = partial(zlib.compress, wbits=31 if config.compression == "gzip" else 15)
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
        keys, values = map(self._wrap, items.columns.values())
        spell = self._block if self._mode == "BLOCK" else self._single_records
        pieces = []
        for run in self._runs(keys, values):
            pieces += [ESCAPE, self._sync, *spell(keys[run], values[run])]
        return b"".join(pieces)

    def _wrap(self, items: Sequence[bytes]) -> list[bytes]:
        return list(map(add, map(_vint if self._as_text else _int, map(len, items)), items))

    def _runs(self, keys: list[bytes], values: list[bytes]) -> Iterator[slice]:
        ends = list(accumulate(map(add, map(len, keys), map(len, values)), initial=0))
        start = 0
        while start < len(keys):
            stop = bisect_left(ends, ends[start] + self._block_bytes)
            yield slice(start, stop)
            start = stop

    def _block(self, keys: list[bytes], values: list[bytes]) -> Iterator[bytes]:
        yield pack_vint(len(keys))
        for column in (keys, values):
            yield _sized(self._compress(b"".join(map(_vint, map(len, column)))))
            yield _sized(self._compress(b"".join(column)))

    def _single_records(self, keys: list[bytes], values: list[bytes]) -> Iterator[bytes]:
        if self._mode == "RECORD":
            values = list(map(self._compress, values))
        key_sizes = list(map(len, keys))
        heads = map(_lengths, map(add, key_sizes, map(len, values)), key_sizes)
        return chain.from_iterable(zip(heads, keys, values, strict=True))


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
