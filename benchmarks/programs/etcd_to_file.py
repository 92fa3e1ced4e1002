"""The bare loop: appends keys and values to the file `out`, with a sync for each reply.

Usage: etcd_to_file.py ADDRESS USER PASSWORD PREFIX snapshot|watch

The snapshot fetches a page ahead. The watch replays all history, with earlier values.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import grpc

from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb

address, user, password, prefix, mode = sys.argv[1:]
options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
channel = grpc.insecure_channel(address, options)
log_in: grpc.UnaryUnaryMultiCallable[bytes, bytes]
log_in = channel.unary_unary("/etcdserverpb.Auth/Authenticate")
login = log_in(pb.AuthenticateRequest(name=user, password=password).SerializeToString())
metadata = (("token", pb.AuthenticateResponse.FromString(login).token),)
first, end = prefix.encode(), prefix.encode() + b"\xff"
start = len(first)


def snapshot() -> Iterator[Sequence[bytes]]:
    fetch = channel.unary_unary(
        "/etcdserverpb.KV/Range", pb.RangeRequest.SerializeToString, pb.RangeResponse.FromString
    )
    request = pb.RangeRequest(key=first, range_end=end, limit=10_000)
    page = fetch(request, metadata=metadata)
    request.revision = page.header.revision
    while page.more:
        request.key = pb.KeyValue.FromString(page.kvs[-1]).key + b"\0"
        coming = fetch.future(request, metadata=metadata)
        yield page.kvs
        page = coming.result()
    yield page.kvs


def watch() -> Iterator[Sequence[bytes]]:
    follow = channel.stream_stream(
        "/etcdserverpb.Watch/Watch", pb.WatchRequest.SerializeToString, pb.WatchResponse.FromString
    )
    create = pb.WatchCreateRequest(key=first, range_end=end, start_revision=1, prev_kv=True)
    for response in follow(iter([pb.WatchRequest(create_request=create)]), metadata=metadata):
        yield response.events


def parse(joined: bytes) -> pb.KeyValueColumns:
    if mode == "snapshot":
        return pb.KeyValueColumns.FromString(joined)
    return pb.EventColumns.FromString(joined).kv


with Path("out").open("ab", buffering=0) as file:
    for reply in snapshot() if mode == "snapshot" else watch():
        for offset in range(0, len(reply), 2000):  # pieces that fit the CPU's cache
            pairs = parse(b"".join(reply[offset : offset + 2000]))
            rows = zip(pairs.key[:], pairs.value[:], strict=True)
            file.write(b"".join([b"%b %b\n" % (key[start:], value) for key, value in rows]))
        os.fsync(file.fileno())
