"""The bare loop: makes the rows of a JSON Lines file, and writes them to rolling files in `out`.

Usage: jsonl_to_format.py KIND FILE ROWS_IN_A_FILE

It syncs after each batch. Parquet is synced when a file is complete, since no less is of any use.
"""

import csv
import io
import os
import struct
import sys
import zlib
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO

import msgspec

kind, source, file_rows = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
BATCH = 10_000
SYNC = os.urandom(16)
decode, encode = msgspec.json.Decoder().decode_lines, msgspec.json.Encoder().encode_lines
pack, pack_two = struct.Struct(">i").pack, struct.Struct(">ii").pack
numbers = count(1)
if kind == "zstd":
    from compression import zstd
if kind == "parquet":
    import pyarrow as pa
    import pyarrow.parquet as pq


def vint(number: int) -> bytes:
    size = (number.bit_length() + 7) // 8
    return bytes([number]) if number < 128 else bytes([144 - size]) + number.to_bytes(size)


VINTS = list(map(vint, range(1000)))


def sized(data: bytes) -> bytes:
    return vint(len(data)) + data


def sequence(lines: list[bytes], is_first: bool) -> bytes:
    keys = [b"\0\0\0\x17%012x:%010d" % (0, next(numbers)) for _ in lines]
    values = [pack(len(line) - 1) + line[:-1] for line in lines]
    pieces = []
    if is_first:
        codec = sized(b"org.apache.hadoop.io.compress.DefaultCodec") * (kind != "NONE")
        names = sized(b"org.apache.hadoop.io.BytesWritable") * 2
        pieces += [
            b"SEQ\x06",
            names,
            bytes([kind != "NONE", kind == "BLOCK"]),
            codec,
            pack(0),
            SYNC,
        ]
    pieces += [pack(-1), SYNC]
    if kind == "BLOCK":
        pieces.append(vint(len(lines)))
        for column in (keys, values):
            lengths = b"".join([VINTS[len(item)] for item in column])
            pieces += [sized(zlib.compress(lengths)), sized(zlib.compress(b"".join(column)))]
        return b"".join(pieces)
    for key, value in zip(keys, map(zlib.compress, values) if kind == "RECORD" else values):  # noqa: B905
        pieces += [pack_two(len(key) + len(value), len(key)), key, value]
    return b"".join(pieces)


def chunk(lines: list[bytes], is_first: bool) -> bytes:
    if kind.isupper():
        return sequence(lines, is_first)
    rows = decode(b"".join(lines))
    if kind == "csv":
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerows([rows[0]] * is_first)
        writer.writerows(map(dict.values, rows))
        return text.getvalue().encode()
    if kind == "jsonl":
        return encode(rows)
    return zstd.compress(encode(rows)) if kind == "zstd" else zlib.compress(encode(rows), wbits=31)


def write_file(lines: BinaryIO, output: BinaryIO) -> None:
    batches = (list(islice(lines, BATCH)) for _ in range(file_rows // BATCH))
    if kind == "parquet":
        tables = [pa.array(decode(b"".join(batch))) for batch in batches]
        pq.write_table(pa.Table.from_struct_array(pa.chunked_array(tables)), output)
        os.fsync(output.fileno())
    for index, batch in enumerate(batches):
        output.write(chunk(batch, is_first=not index))
        os.fsync(output.fileno())


Path("out").mkdir()
with source.open("rb", 2**20) as file:
    for number in count():
        if not file.peek(1):  # type: ignore[attr-defined]
            break
        with Path("out/.draft").open("wb", buffering=0) as draft:
            write_file(file, draft)
        Path("out/.draft").rename(f"out/{number:04}")
