import contextlib

import pytest

from headrace import Operation
from headrace.client import PluginError
from headrace.testing import RunningDestination
from tests.services.cassandra import new_keyspace
from tests.support.cassandra import Table, change
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]


def test_batches_stay_under_the_servers_size_threshold(own_cassandra):
    session = own_cassandra.connect()
    new_keyspace(session)
    with contextlib.ExitStack() as stack:
        stack.callback(session.cluster.shutdown)
        target = Table(
            own_cassandra,
            session,
            stack,
            "(id int, n int, t text, l list<int>, m map<text, int>, PRIMARY KEY (id, n))",
            {},
        )
        for fields in ({}, {"t": "x" * 300}, {"l": list(range(10)), "m": {"a": 1}}):
            assert not any(
                target.write([change(after={"id": n, "n": n, **fields}) for n in range(500)])
            )
    assert (
        f"{session.keyspace}.{target.name}] is of size"
        not in (own_cassandra.folder / "server.log").read_text()
    )


def test_login_and_tls(own_cassandra):
    def start(**more):
        settings = {**own_cassandra.settings, "keyspace": "system_traces"}
        settings |= {name.replace("_", "."): str(value) for name, value in more.items()}
        with RunningDestination(builtin("cassandra"), settings) as destination:
            destination.start().stop()

    start(tls_enabled=True, tls_caFile=own_cassandra.certificates.ca_file, localDc="datacenter1")
    faults = [
        ("incorrect", {"auth_basic_password": "not-the-one"}),
        (
            "requires authentication",
            {"auth_mechanism": "", "auth_basic_username": "", "auth_basic_password": ""},
        ),
        ("CERTIFICATE_VERIFY_FAILED", {"tls_enabled": True}),
        (
            "CERTIFICATE_VERIFY_FAILED",
            {
                "tls_enabled": True,
                "tls_caFile": own_cassandra.certificates.ca_file,
                "tls_serverName": "other.test",
            },
        ),
        ("not one of datacenter1", {"localDc": "mars"}),
        ('did you mean "system_traces"', {"keyspace": "system_trace"}),
    ]
    for message, fault in faults:
        with pytest.raises(PluginError, match=message) as raised:
            start(**fault)
        assert raised.value.fatal


def test_a_node_that_is_killed_in_mid_stream_loses_nothing(own_cassandra):
    session = own_cassandra.connect()
    keyspace = new_keyspace(session)
    with contextlib.ExitStack() as stack:
        target = Table(own_cassandra, session, stack, "(id int PRIMARY KEY, v int)", {})
        session.cluster.shutdown()
        for version in range(10):
            target.destination.send(
                [
                    change(Operation.UPDATE, after={"id": n, "v": version})
                    for n in range(version * 100, 2000)
                ]
            )
        answers = target.destination.answers(2000)
        own_cassandra.restart()
        assert not any(answers + target.destination.stop())
        target.cql = own_cassandra.connect()
        stack.callback(target.cql.cluster.shutdown)
        target.cql.set_keyspace(keyspace)
        assert target.select() == [(n, min(n // 100, 9)) for n in range(2000)]
