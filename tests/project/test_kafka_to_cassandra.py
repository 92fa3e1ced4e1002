"""The flagship pipeline, on two hosts that share a consumer group."""

import json
import time

import pytest

from headrace.testing import eventually
from tests.support.host import Workspace, destination, pipeline, source
from tests.support.kafka import QUICK_SESSION, committed, messages, new_group, produce, produce_rows

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]

KEYS, VERSIONS = 500, 60


def kill(host):
    host.kill()
    return lambda: None


def freeze(host):
    processes = [host, *host.plugins()]
    for process in processes:
        process.suspend()
    return lambda: [process.resume() for process in processes]


@pytest.mark.timeout(240)
@pytest.mark.parametrize("mishap", [kill, freeze])
def test_each_key_ends_on_its_last_value_when_one_of_two_hosts_fails(
    kafka, cassandra, cql, tmp_path, mishap
):
    topic, group, table = kafka.new_topic(6), new_group(), f"after_{mishap.__name__}"
    cql.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, version int, padding text)")
    cql.execute(
        f"CREATE TABLE {table}_all (id int, version int, padding text, PRIMARY KEY (id, version))"
    )
    reader = source(
        "kafka",
        servers=kafka.address,
        topics=topic,
        groupID=group,
        readFromBeginning=True,
        **QUICK_SESSION,
    )
    login = {**cassandra.settings, "keyspace": cql.keyspace}
    slow = {"sdk.rate.perSecond": 2000, "sdk.rate.burst": 200}  # keeps a backlog in every buffer
    latest, every = (
        destination("cassandra", "latest", table=table, **login, **slow),
        destination("cassandra", "all", table=f"{table}_all", **login),
    )
    with Workspace(tmp_path / "a") as a, Workspace(tmp_path / "b") as b:
        for workspace in (a, b):
            workspace.folder.mkdir()
            workspace.write(pipeline(reader, latest, every))
        victim, survivor = a.start(), b.start()
        eventually(lambda: "running" in victim.log and "running" in survivor.log)
        time.sleep(2)
        rows = [
            {"id": key, "version": v, "padding": "x" * 600}
            for v in range(VERSIONS)
            for key in range(KEYS)
        ]
        produce_rows(kafka, topic, rows)
        eventually(
            lambda: (
                min(committed(kafka, group, topic)) > 0
                or sum(committed(kafka, group, topic)) > 3000
            )
        )
        wake = mishap(victim)
        assert sum(committed(kafka, group, topic)) < len(rows)
        eventually(lambda: sum(committed(kafka, group, topic)) == len(rows), 120)
        wake()
        for host in (victim, survivor)[mishap is kill :]:
            time.sleep(4)
            host.terminate()
            log = host.finish()
            assert " 0 written" not in log
        eventually(lambda: sum(committed(kafka, group, topic)) == len(rows), 1)

    found = {row["id"]: row["version"] for row in cql.execute(f"SELECT id, version FROM {table}")}
    assert found == dict.fromkeys(range(KEYS), VERSIONS - 1)
    assert cql.execute(f"SELECT count(*) FROM {table}_all").one()["count"] == len(rows)


def test_messages_that_cannot_be_read_or_written_go_to_a_dead_letter_topic(
    kafka, cassandra, cql, workspace
):
    topic, letters = kafka.new_topic(), kafka.new_topic()
    cql.execute("CREATE TABLE with_letters (id int PRIMARY KEY)")
    produce(kafka, topic, [b'{"id":1}', b"{broken", b'{"id":"x"}', b'{"id":2}'])
    reader = source(
        "kafka",
        servers=kafka.address,
        topics=topic,
        groupID=new_group(),
        readFromBeginning=True,
        **{"value.format": "json"},
    )
    writer = destination(
        "cassandra", keyspace=cql.keyspace, table="with_letters", **cassandra.settings
    )
    queue = {"plugin": "builtin:kafka", "settings": {"servers": kafka.address, "topic": letters}}
    workspace.write(pipeline(reader, writer, dead_letters=queue))
    assert "2 written, 2 rejected" in workspace.run("--until-idle=2")
    unreadable, rejected = (
        json.loads(m.value())["metadata"]["conduit.dlq.nack.error"]
        for m in messages(kafka, letters)
    )
    assert "offset 1: the value is not JSON" in unreadable
    assert 'field "id" (int) is not a number' in rejected
