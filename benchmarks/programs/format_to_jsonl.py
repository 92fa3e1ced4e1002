"""The bare loop: makes the rows of a file, and appends them to `out` as JSON Lines.

Usage: format_to_jsonl.py KIND FILE
"""

import csv
import gzip
import os
import struct
import sys
import zlib
from collections.abc import Iterator
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

BATCH = 10_000
encode = msgspec.json.Encoder().encode_lines


def json_lines(file: Any) -> Iterator[bytes]:
    decode = msgspec.json.Decoder().decode_lines
    while block := file.read(2**21) + file.readline():
        yield encode(decode(block))


def delimited(path: Path) -> Iterator[bytes]:
    with path.open(newline="") as file:
        reader = csv.reader(file)
        names = next(reader)
        while rows := [dict(zip(names, row)) for row in islice(reader, BATCH)]:  # noqa: B905
            yield encode(rows)


def parquet(path: Path) -> Iterator[bytes]:
    from pyarrow.parquet import ParquetFile

    for table in ParquetFile(path).iter_batches(BATCH):
        yield encode(table.to_pylist())


def vint(file: BinaryIO) -> int:
    first = file.read(1)[0]
    return first if first < 128 else int.from_bytes(file.read(144 - first))


def block_column(file: BinaryIO) -> list[bytes]:
    packed, data = (zlib.decompress(file.read(vint(file))) for _ in range(2))
    lengths, at = [], 0
    while at < len(packed):
        if (first := packed[at]) < 128:
            lengths.append(first)
            at += 1
        else:
            lengths.append(int.from_bytes(packed[at + 1 : at + 145 - first]))
            at += 145 - first
    return [data[start + 4 : end] for start, end in pairwise(accumulate(lengths, initial=0))]


def sequence(file: BinaryIO) -> Iterator[list[tuple[bytes, bytes]]]:
    """Of BytesWritable."""
    file.read(4)
    file.read(vint(file)), file.read(vint(file))
    is_compressed, in_blocks = file.read(2)
    file.read((vint(file) if is_compressed else 0) + 20)
    while in_blocks and file.read(20):
        vint(file)
        yield list(zip(block_column(file), block_column(file), strict=True))
    pairs, read, unpack = [], file.read, struct.Struct(">ii").unpack
    while head := read(8):
        length, key_length = unpack(head)
        if length == -1:
            read(12)
            continue
        key, value = read(key_length), read(length - key_length)
        pairs.append((key[4:], (zlib.decompress(value) if is_compressed else value)[4:]))
        if len(pairs) == BATCH:
            yield pairs
            pairs = []
    yield pairs


def chunks(kind: str, path: Path) -> Iterator[bytes]:
    if kind in ("csv", "parquet"):
        return delimited(path) if kind == "csv" else parquet(path)
    if kind == "zstd":
        from compression import zstd

        return json_lines(zstd.open(path))
    if kind in ("jsonl", "gzip"):
        return json_lines(gzip.open(path) if kind == "gzip" else path.open("rb"))
    batches = sequence(path.open("rb", 2**20))
    return (b"\n".join([*(value for _, value in pairs), b""]) for pairs in batches)


with Path("out").open("ab", buffering=0) as output:
    for chunk in chunks(sys.argv[1], Path(sys.argv[2])):
        output.write(chunk)
        os.fsync(output.fileno())
