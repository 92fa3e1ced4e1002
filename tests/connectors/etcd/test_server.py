"""Logins, TLS and outages."""

import contextlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from headrace import Fatal, Record, Retry
from headrace.client import PluginError
from headrace.testing import eventually
from headrace_etcd.config import EtcdSourceConfig
from headrace_etcd.server import connect
from headrace_etcd.source.columns import parse_events
from headrace_etcd.source.watch import Watch
from tests.connectors.etcd.namespace import Namespace, changes, numbered
from tests.services.etcd import Etcd, encoded
from tests.support import host

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("etcd")]


def copy_one(space, **settings):
    source = space.source(snapshot=False, **settings)
    assert space.destination(**settings).write([Record(b"", key=b"k", after=b"v")]) == [""]
    assert changes(source.read(1)) == [("create", b"k", None, b"v")]


def test_tokens_are_renewed_for_a_write_and_for_a_new_watch(space):
    source, destination = space.source(), space.destination()
    config = EtcdSourceConfig.parse(space.settings())
    with contextlib.closing(connect(config)) as server:
        stale = server.with_token(lambda metadata: metadata)
        time.sleep(3.5)  # a token lasts 2 s, the server sweeps each second, and any use renews it
        assert destination.write([Record(b"", key=b"k", after=b"v")]) == [""]
        assert source.read(1)[0].key == b"k"
        with contextlib.closing(Watch.open(server, space.etcd.revision(), False)) as watch:
            pairs, _ = parse_events(eventually(lambda: watch.take(0.1))[0].events)
            assert pairs.values == [b"v"]
        assert server.with_token(lambda metadata: metadata) != stale


def test_logins_that_cannot_work(space):
    with pytest.raises(PluginError, match='"password"') as caught:
        space.destination(password="wrong-horse")
    assert "wrong-horse" not in str(caught.value)
    with pytest.raises(PluginError, match='"user": is required'):
        space.source(user="", password="")


def test_a_role_for_the_namespace_is_enough(space):
    name, call = space.prefix.decode(), space.etcd.call
    keys = {"key": encoded(space.prefix), "range_end": encoded(space.prefix[:-1] + b"0")}
    call("auth/role/add", name=name)
    call("auth/role/grant", name=name, perm={"permType": "READWRITE", **keys})
    call("auth/user/add", name=name, password="battery-staple")
    call("auth/user/grant", user=name, role=name)
    copy_one(space, user=name, password="battery-staple")
    with pytest.raises(PluginError, match=r'permission denied.*"namespace"'):
        space.source(user=name, password="battery-staple", namespace="/other/")


def test_a_server_without_authentication(tmp_path):
    with Etcd() as etcd, Namespace(etcd, tmp_path) as space:
        etcd.call("auth/disable")
        source = space.source(user="", password="")
        assert space.destination().write([Record(b"", key=b"k", after=b"v")]) == [""]
        assert source.read(1)[0].after == b"v"


def test_tls_with_a_client_certificate(own_space, tmp_path):
    certificates, url = own_space.etcd.certificates, own_space.etcd.tls_address
    (tmp_path / "client.pem").write_text(certificates.client_key + certificates.client_cert)
    tls = {"tls.caFile": certificates.ca_file, "tls.certFile": tmp_path / "client.pem"}
    copy_one(own_space, url=url, **tls)
    for settings, words in (
        ({"tls.caFile": ""}, "not trusted"),
        ({"url": url.replace("127.0.0.1", "localhost")}, "not trusted"),
        ({"tls.caFile": tmp_path / "missing"}, "cannot use the authorities in .*missing"),
        ({"tls.certFile": certificates.ca_file}, "cannot use the certificate .*ca.pem"),
    ):
        with pytest.raises(PluginError, match=words):
            own_space.destination(**{"url": url, **tls, **settings})


def test_a_refused_client_certificate_is_no_outage(own_etcd):
    settings = {"url": own_etcd.tls_address, "tls.caFile": str(own_etcd.certificates.ca_file)}

    def refusal():
        # The server's hang-up can overtake its reason.
        with contextlib.suppress(Retry):
            connect(EtcdSourceConfig.parse(settings))

    with pytest.raises(Fatal, match=r'client certificate.*"tls.certFile"'):
        eventually(refusal)


def test_a_url_of_something_else(space):
    other = grpc.server(ThreadPoolExecutor(1))
    url = f"http://127.0.0.1:{other.add_insecure_port('127.0.0.1:0')}"
    other.start()
    space.callback(other.stop, None)
    with pytest.raises(Fatal, match=r'v3 API; see "url"'):
        connect(EtcdSourceConfig.parse({"url": url}))
    settings = space.settings(url=f"{url},{space.etcd.address}")
    with contextlib.closing(connect(EtcdSourceConfig.parse(settings))) as server:
        assert server.address in space.etcd.address


def test_a_member_that_is_down_is_passed_over(space):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        copy_one(space, url=f"http://127.0.0.1:{down.getsockname()[1]}, {space.etcd.address}")


def test_a_killed_server_costs_no_change_and_repeats_none(own_space):
    values = numbered(3000, b"x" * 1000)
    source, destination = own_space.source(backoffSteps=100), own_space.destination()
    records = [Record(b"", key=key, after=value) for key, value in values.items()]
    assert not any(destination.write(records[:1000]))
    seen = source.read(500)
    destination.send(records[1000:2000])
    own_space.etcd.kill()
    destination.send(records[2000:])
    own_space.etcd.start()
    assert not any(destination.answers(2000))
    assert own_space.read() == values
    own_space.write({b"last": b"1"})
    while seen[-1].key != b"last":
        source.ack_through(source.last_position)  # it reconnects once all is acked
        seen += source.read_for(0.05)
    assert sorted(r.key for r in seen if r.before is None) == [*values, b"last"]
    assert len({(r.key, r.metadata["etcd.revision"]) for r in seen}) == len(seen)


def test_a_copy_converges_through_kills_of_the_host_and_the_server(own_space, workspace):
    etcd, copy = own_space.etcd, Namespace(own_space.etcd, workspace.folder)
    own_space.write(numbered(3000, b'{"round":0,"first":true}'))
    workspace.write(
        host.pipeline(
            host.source("builtin:etcd", **own_space.settings(batchSize=20, backoffSteps=100)),
            host.destination("builtin:etcd", **copy.settings()),
        )
    )
    running = workspace.start()
    eventually(copy.read)
    etcd.restart()
    own_space.write(numbered(1000, b'{"round":1}'))
    eventually(lambda: copy.read().get(b"00000") == b'{"round":1}')
    own_space.write(numbered(500, None))
    running.end()
    own_space.write(numbered(100, b"again"))
    workspace.start()
    wanted = own_space.read()
    eventually(lambda: copy.read() == wanted)
