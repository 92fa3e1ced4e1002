"""Logins, TLS, crashes and failovers."""

import signal
from random import Random

import pytest

from headrace import Fatal, Record
from headrace.client import PluginError
from headrace.testing import eventually
from headrace_redis.config import RedisDestinationConfig
from headrace_redis.link import connect
from tests.services.base import Certificates
from tests.services.redis import MASTER, PASSWORD, SENTINEL_PASSWORD, watched_pair
from tests.support.host import destination, pipeline, source

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("redis")]

ENTRY = Record(b"", after={"n": 1})


def test_conduits_settings_and_a_user(site):
    site.db.execute_command("ACL SETUSER writer on >its-password ~* +xadd +multi +exec +select")
    where = {"uri": "", "redis__host": "127.0.0.1", "redis__port": site.server.port}
    login = {"redis__username": "writer", "redis__password": "its-password"}
    assert site.destination("stream", redis__database=3, **where, **login).write([ENTRY]) == [""]
    assert site.enter_context(site.server.connect(db=3)).xlen(site.name) == 1
    with pytest.raises(PluginError, match="wants a password"):
        site.destination("stream", **where)
    with pytest.raises(PluginError, match="refused the login") as caught:
        site.destination("stream", redis__password="wrong-password")
    assert "wrong-password" not in str(caught.value)


def test_tls(site):
    certificates, client = site.server.certificates, site.folder / "client.pem"
    client.write_text(certificates.client_key + certificates.client_cert)
    uri = f"rediss://:{PASSWORD}@127.0.0.1:{site.server.tls_port}"
    trusting = {"uri": uri, "tls__caFile": certificates.ca_file, "tls__certFile": client}
    reader = site.source("keys", **trusting)
    assert site.destination("stream", **trusting).write([ENTRY]) == [""]
    assert reader.read(1)[0].key == site.name.encode()
    with pytest.raises(PluginError, match="CERTIFICATE_VERIFY_FAILED"):
        site.destination("stream", uri=uri)
    with pytest.raises(PluginError, match=r"authorities in .*missing"):
        site.destination("stream", uri=uri, tls__caFile=site.folder / "missing")


def test_given_authorities_replace_those_of_the_system(site, monkeypatch):
    certificates, client = site.server.certificates, site.folder / "client.pem"
    client.write_text(certificates.client_key + certificates.client_cert)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates.ca_file))
    uri = f"rediss://:{PASSWORD}@127.0.0.1:{site.server.tls_port}"
    settings = site.settings("stream", uri=uri, tls__certFile=client)
    connect(RedisDestinationConfig.parse(settings)).close()
    settings["tls.caFile"] = str(Certificates(site.folder).ca_file)
    with pytest.raises(Fatal, match="CERTIFICATE_VERIFY_FAILED"):
        connect(RedisDestinationConfig.parse(settings))


def test_a_subscriber_notices_a_silent_server(site):
    reader = site.source("pubsub", timeout="2s", disableReconnect="true")
    site.server.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(PluginError, match="did not answer"):
            reader.read(1)
    finally:
        site.server.process.send_signal(signal.SIGCONT)


def test_a_subscriber_comes_back_after_a_crash(site):
    reader = site.source("pubsub")
    site.server.restart()
    db = site.enter_context(site.server.connect())
    eventually(lambda: not reader.read_for(0.02) and db.publish(site.name, "again"))
    assert reader.read(1)[0].after == b"again"


class Copies:
    """Pipelines from database 0 to database 1: a stream, by position and by group, and hashes."""

    def __init__(self, workspace, reading, **writing):
        def copy(id, read, write):
            there = reading | {"redis.database": 1} | writing | write
            here = reading | {"backoffSteps": "100", "commitMs": 50} | read
            return pipeline(source("redis", **here), destination("redis", **there), id=id)

        def stream(key):
            return {"mode": "stream", "redis.key": key}

        workspace.write(
            copy("plain", stream("in"), stream("plain")),
            copy("group", stream("in") | {"group": "g"}, stream("group")),
            copy("keys", {"mode": "keys", "redis.key": "h:*"}, {"mode": "hashes"}),
        )
        self.random, self.count = Random(3), 0

    def change(self, server, count=300):
        with server.connect() as db, db.pipeline(transaction=False) as commands:
            for number in range(self.count, self.count + count):
                commands.xadd("in", {"n": number})
                key = f"h:{self.random.randrange(200)}"
                if self.random.random() < 0.3:
                    commands.delete(key)
                else:
                    commands.hset(key, f"f{number % 3}", number)
            commands.wait(len(db.role()[-1]), 30_000).execute()
        self.count += count

    def are_complete(self, server):
        with server.connect() as here, server.connect(db=1) as there:
            for name in ("plain", "group"):
                numbers = dict.fromkeys(int(fields[b"n"]) for _, fields in there.xrange(name))
                assert list(numbers) == list(range(len(numbers)))
                if len(numbers) < self.count:
                    return False
            hashes = [{key: db.hgetall(key) for key in db.keys("h:*")} for db in (here, there)]
            return hashes[0] == hashes[1]


def test_copies_end_equal_through_crashes_of_the_server_and_the_host(site, workspace):
    server = site.server
    copies = Copies(workspace, {"uri": server.address})
    copies.change(server)
    host = workspace.start()
    eventually(lambda: copies.are_complete(server), 90)
    for _ in range(2):
        copies.change(server, 2000)
        server.restart()
    eventually(lambda: copies.are_complete(server), 60)
    copies.change(server, 2000)
    host.end()
    copies.change(server)
    workspace.start()
    eventually(lambda: copies.are_complete(server), 90)
    db = site.enter_context(server.connect())
    eventually(lambda: db.xpending("in", "g")["pending"] == 0)


@pytest.mark.timeout(240)
def test_a_failover_loses_nothing_that_was_acked(site, workspace):
    master, replica, sentinel = site.enter_context(watched_pair())
    through_sentinel = {
        "uri": f"redis://:{PASSWORD}@127.0.0.1:{sentinel.port}",
        "master": MASTER,
        "sentinel.password": SENTINEL_PASSWORD,
    }
    with pytest.raises(PluginError, match=r"sentinel\.password"):
        site.destination("stream", **through_sentinel | {"sentinel.password": ""})
    copies = Copies(workspace, through_sentinel)
    copies.change(master)
    workspace.start()
    eventually(lambda: copies.are_complete(master), 90)
    writer = site.destination("stream", **through_sentinel)
    copies.change(master, 2000)

    # The master takes a write that never reaches the replica, and then dies.
    with master.connect() as old, replica.connect() as new:
        new.config_set("masterauth", "not-the-password")
        old.client_kill_filter(_type="replica")
        writer.send([ENTRY])
        eventually(lambda: old.xlen(site.name))
        master.kill()
    with sentinel.connect() as watcher, replica.connect() as new:
        eventually(lambda: watcher.sentinel_master(MASTER)["port"] == replica.port, 60)
        assert not new.exists(site.name)
        with (master.folder / "redis.conf").open("a") as settings:
            settings.write(f"replicaof 127.0.0.1 {replica.port}\n")
        master.start()
        assert writer.answers(1) == [""]
        assert new.xlen(site.name) >= 1
    copies.change(replica)
    eventually(lambda: copies.are_complete(replica), 90)
