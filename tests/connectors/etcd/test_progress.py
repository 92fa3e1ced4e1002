"""Asking for progress, which the tested server answers wrongly and newer ones answer rightly."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from headrace.testing import eventually
from headrace_etcd.config import EtcdSourceConfig
from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb
from headrace_etcd.server import Server
from headrace_etcd.source.watch import Watch

HEADER = pb.ResponseHeader(member_id=7, revision=42)


def watch_of_a_new_server(requests, context):
    for request in requests:
        if request.HasField("create_request"):
            has_begun = request.create_request.start_revision <= HEADER.revision
            yield pb.WatchResponse(header=HEADER, created=True)
        elif request.HasField("cancel_request"):
            yield pb.WatchResponse(header=HEADER, canceled=True)
        elif has_begun:
            yield pb.WatchResponse(header=HEADER)


@contextlib.contextmanager
def watching(config, revision):
    server = Server(config, config.addresses[0])
    with (
        contextlib.closing(server),
        contextlib.closing(Watch.open(server, revision, False)) as watch,
    ):
        yield watch


def test_a_new_server_is_asked():
    handler = grpc.stream_stream_rpc_method_handler(
        watch_of_a_new_server, pb.WatchRequest.FromString, pb.WatchResponse.SerializeToString
    )
    service = grpc.method_handlers_generic_handler("etcdserverpb.Watch", {"Watch": handler})
    fake = grpc.server(ThreadPoolExecutor(2), [service])
    config = EtcdSourceConfig.parse(
        {"url": f"http://127.0.0.1:{fake.add_insecure_port('127.0.0.1:0')}"}
    )
    fake.start()
    try:
        with watching(config, 1) as watch:
            assert eventually(lambda: watch.take(0.01))[0].header.revision == 42
    finally:
        fake.stop(None)


@pytest.mark.integration
@pytest.mark.xdist_group("etcd")
def test_no_notice_of_an_old_server_overtakes_a_backlog(space):
    revision = space.etcd.revision()
    space.write({b"k": b"v"})
    for _ in range(3):  # the server turns to a backlog every 100 ms, and to a request at once
        with watching(EtcdSourceConfig.parse(space.settings()), revision + 1) as watch:
            assert eventually(lambda: watch.take(0))[0].events
