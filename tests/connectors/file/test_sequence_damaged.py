"""A sequence file is read as whole pairs, or reported as damaged."""

import bz2
import contextlib
import gzip
import io
import struct
import zlib
from compression import zstd

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_file.errors import Damaged
from headrace_file.formats import hadoop
from headrace_file.formats.hadoop import pack_vint
from headrace_file.formats.sequence import ESCAPE, MAGIC, SequenceReader
from tests.support.damage import briefly, chances, cuts, mutations, within_bounds

SYNC = bytes(range(16))


def sized(data):
    return pack_vint(len(data)) + data


def snappy(data):
    piece = pyarrow.compress(data, "snappy", asbytes=True)
    return len(data).to_bytes(4) + (len(piece).to_bytes(4) + piece) * bool(data)


CODECS = {
    "DefaultCodec": zlib.compress,
    "GzipCodec": lambda data: gzip.compress(data, mtime=0),
    "BZip2Codec": lambda data: bz2.compress(data, 1),
    "SnappyCodec": snappy,
    "ZStandardCodec": zstd.compress,
}
WRITABLES = {
    "Text": lambda n: (sized(b"x" * n), b"x" * n),
    "BytesWritable": lambda n: (n.to_bytes(4) + b"x" * n, b"x" * n),
    "IntWritable": lambda n: (n.to_bytes(4), b"%d" % n),
    "VLongWritable": lambda n: (pack_vint(n), b"%d" % n),
    "NullWritable": lambda n: (b"", b""),
}
"""For a number: an item as it is stored, and as it is read."""


def header(key, value, mode, codec):
    names = b"".join(sized((hadoop.WRITABLES + name).encode()) for name in (key, value))
    flags = bytes([mode != "NONE", mode == "BLOCK"])
    codec = sized((hadoop.CODECS + codec).encode()) * (mode != "NONE")
    return MAGIC + names + flags + codec + (1).to_bytes(4) + sized(b"by") + sized(b"us") + SYNC


def block(count, buffers, compress=zlib.compress):
    return ESCAPE + SYNC + pack_vint(count) + b"".join(sized(compress(one)) for one in buffers)


def body(pairs, mode, compress):
    if mode == "BLOCK":
        buffers = []
        for column in zip(*pairs, strict=True):
            buffers += [b"".join(pack_vint(len(item)) for item in column), b"".join(column)]
        return block(len(pairs), buffers, compress)
    pairs = [(key, compress(value) if mode == "RECORD" else value) for key, value in pairs]
    return (
        ESCAPE + SYNC + b"".join(struct.pack(">ii", len(k + v), len(k)) + k + v for k, v in pairs)
    )


def read(data, into):
    for keys, values in SequenceReader(io.BytesIO(data), 2**16).pairs():
        into += zip(keys, values, strict=True)
    return into


@pytest.mark.parametrize("mode", ["NONE", "RECORD", "BLOCK"])
@briefly
@given(
    st.tuples(*[st.sampled_from(list(WRITABLES))] * 2),
    st.sampled_from(list(CODECS)),
    st.lists(st.sampled_from([0, 1, 3, 130, 300]), min_size=1, max_size=4),
    chances,
)
def test_damaged_files(mode, kinds, codec, numbers, chance):
    items = [zip(*(WRITABLES[kind](n) for kind in kinds), strict=True) for n in numbers]
    stored, pairs = map(list, zip(*items, strict=True))
    head, rest = header(*kinds, mode, codec), body(stored, mode, CODECS[codec]) * 2
    assert read(head + rest, []) == pairs * 2
    spoiled = [head + other for other in mutations(rest, chance, 12)]
    spoiled += [other + rest for other in mutations(head, chance, 4)]
    if mode != "NONE":  # damage from before the compression, which no checksum shows
        for _ in range(4):
            spoil = lambda data: CODECS[codec](next(mutations(data, chance)))  # noqa: E731
            spoiled.append(head + body(stored, mode, spoil))
    with within_bounds(megabytes=40):
        for cut in cuts(head + rest, chance):
            found = []
            with contextlib.suppress(Damaged):
                read(cut, found)
            assert found == (pairs * 2)[: len(found)]
        for data in spoiled:
            with contextlib.suppress(Damaged):
                read(data, [])


@pytest.mark.parametrize(
    "data",
    [
        header("Text", "Text", "RECORD", "") + body([(b"\1k", b"\1v")], "RECORD", zlib.compress),
        header("Other", "Other", "BLOCK", "DefaultCodec")
        + block(3, [b"\x8f\x03\xff\x01", b"abc"] * 2),
        header("Other", "Other", "BLOCK", "DefaultCodec") + block(1, [b"\xc8", bytes(200)] * 2),
        header("Other", "Other", "BLOCK", "DefaultCodec") + block(1, [b"\1\0", b"a"] * 2),
    ],
    ids=["no codec", "negative length", "negative in one byte", "count"],
)
def test_a_file_that_contradicts_itself_is_reported(data):
    with pytest.raises(Damaged):
        read(data, [])
