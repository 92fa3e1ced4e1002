"""Hadoop's variable-length integers, Writables and codecs."""

import io
import struct
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

from headrace_file.errors import load
from headrace_file.formats.compression import Unpacking

WRITABLES = "org.apache.hadoop.io."
CODECS = "org.apache.hadoop.io.compress."
TOO_LONG = 'a length is wrong, or over "sdk.record.maxBytes"'
_BEST_ZLIB_RATIO = 1032

Column = Sequence[bytes]


def pack_vint(number: int) -> bytes:
    """Hadoop's variable-length integer, for one that is not negative."""
    if number < 128:
        return bytes([number])
    size = (number.bit_length() + 7) // 8
    return bytes([144 - size]) + number.to_bytes(size)


def read_vint(stream: BinaryIO) -> int:
    first = stream.read(1)[0]
    if not 128 <= first < 144:
        return first - 256 * (first > 127)
    size = (144 if first >= 136 else 136) - first
    if len(digits := stream.read(size)) < size:
        raise EOFError
    return int.from_bytes(digits) if first >= 136 else ~int.from_bytes(digits)


def _texts(items: Column) -> Column:
    return [item[1:] if item[0] < 128 else item[145 - item[0] :] for item in items]


def _numbers(layout: str, items: Column) -> Column:
    return [repr(number).lower().encode() for (number,) in map(struct.Struct(layout).unpack, items)]


def _vints(items: Column) -> Column:
    return [b"%d" % read_vint(io.BytesIO(item)) for item in items]


def _inflate(data: bytes, most: int) -> bytes:
    if len(data) * _BEST_ZLIB_RATIO <= most:
        return zlib.decompress(data)
    inflater = zlib.decompressobj()
    inflated = inflater.decompress(data, most + 1)
    if len(inflated) <= most and not inflater.eof:
        raise EOFError
    return inflated


def _unpack(codec: str, data: bytes, most: int) -> bytes:
    return Unpacking(codec, io.BytesIO(data)).read(most + 1)


def _unsnap(data: bytes, most: int) -> bytes:
    """Hadoop frames Snappy as a length, and then sized pieces that add up to it; and so on."""
    decompress = load("pyarrow", "parquet").decompress
    stream, pieces = io.BytesIO(data), []
    while total := stream.read(4):
        left = int.from_bytes(total)
        while left > 0:
            piece = stream.read(int.from_bytes(stream.read(4)))
            width = [byte < 128 for byte in piece[:5]].index(True) + 1
            size = sum((byte & 127) << 7 * place for place, byte in enumerate(piece[:width]))
            if (most := most - size) < 0:
                raise ValueError(TOO_LONG)
            pieces.append(decompress(piece, size, "snappy", asbytes=True))
            left -= size
    return b"".join(pieces)


_UNWRAPPERS: dict[str, Callable[[Column], Column]] = {
    "Text": _texts,
    "BooleanWritable": partial(_numbers, ">?"),
    "ByteWritable": partial(_numbers, ">b"),
    "ShortWritable": partial(_numbers, ">h"),
    "IntWritable": partial(_numbers, ">i"),
    "LongWritable": partial(_numbers, ">q"),
    "FloatWritable": partial(_numbers, ">f"),
    "DoubleWritable": partial(_numbers, ">d"),
    "VIntWritable": _vints,
    "VLongWritable": _vints,
}
INFLATERS: dict[str, Callable[[bytes, int], bytes]] = {
    "DefaultCodec": _inflate,
    "DeflateCodec": _inflate,
    "GzipCodec": partial(_unpack, "gzip"),
    "BZip2Codec": partial(_unpack, "bzip2"),
    "SnappyCodec": _unsnap,
    "ZStandardCodec": partial(_unpack, "zstd"),
}
"""Each stops soon after it has passed the given size."""


class Writable(NamedTuple):
    skip: int
    """How many bytes to leave out at the start."""
    unwrap: Callable[[Column], Column]


def writable(class_name: str) -> Writable:
    name = class_name.removeprefix(WRITABLES)
    return Writable(4 if name == "BytesWritable" else 0, _UNWRAPPERS.get(name, list))
