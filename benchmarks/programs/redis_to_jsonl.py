"""The bare loop: a stream through a group, or a scan of hashes, to a file that is synced.

Usage: redis_to_jsonl.py PORT PASSWORD stream|keys

The scan lists each key with a digest in SQLite before it writes it, to find changes and deletes.
"""

import os
import socket
import sqlite3
import sys
from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

import hiredis
import msgspec

port, password, mode = sys.argv[1:]
server = socket.create_connection(("127.0.0.1", int(port)))
reader = hiredis.Reader(encoding="utf-8")
pack: Any = hiredis.pack_command
encoder, out = msgspec.json.Encoder(), Path("out").open("ab", buffering=0)  # noqa: SIM115


def run(commands: Sequence[tuple[str | int, ...]]) -> list[Any]:
    server.sendall(b"".join(map(pack, commands)))
    replies: list[Any] = []
    while len(replies) < len(commands):
        if (reply := reader.gets()) is False:
            reader.feed(server.recv(2**18))
        else:
            replies.append(reply)
    return replies


def write(contents: list[list[str]]) -> None:
    out.write(encoder.encode_lines([dict(zip(c[::2], c[1::2], strict=True)) for c in contents]))
    os.fsync(out.fileno())


def read_stream() -> None:
    run([("XGROUP", "CREATE", "orders", "bench", 0)])
    read = "XREADGROUP", "GROUP", "bench", "bare", "COUNT", 5000, "STREAMS", "orders", ">"
    (reply,) = run([read])
    while reply:
        entries = reply[0][1]
        write([pairs for _, pairs in entries])
        _, reply = run([("XACK", "orders", "bench", *[entry[0] for entry in entries]), read])


def scan_hashes() -> None:
    seen = sqlite3.connect("seen.db")
    seen.execute("PRAGMA journal_mode = WAL")
    seen.execute("PRAGMA cache_size = -32000")
    seen.execute("CREATE TABLE keys (key TEXT PRIMARY KEY, digest BLOB) WITHOUT ROWID")
    cursor = None
    while cursor != "0":
        ((cursor, keys),) = run([("SCAN", cursor or 0, "MATCH", "order:*", "COUNT", 5000)])
        keys.sort()
        replies = run([(verb, key) for verb in ("TYPE", "HGETALL", "PEXPIRETIME") for key in keys])
        contents, expiries = replies[len(keys) : 2 * len(keys)], replies[2 * len(keys) :]
        states = map(msgspec.msgpack.encode, zip(contents, expiries, strict=True))
        digests = [blake2b(state, digest_size=8).digest() for state in states]
        query = f"SELECT * FROM keys WHERE key IN ({','.join('?' * len(keys))})"
        known = dict(seen.execute(query, keys))
        with seen:
            seen.executemany("REPLACE INTO keys VALUES (?, ?)", zip(keys, digests, strict=True))
        write([c for c, k, d in zip(contents, keys, digests, strict=True) if known.get(k) != d])


run([("AUTH", password)])
if mode == "stream":
    read_stream()
else:
    scan_hashes()
