"""The Kafka to Cassandra example, on two executor processes."""

import contextlib
import json
import re
import shutil

import psutil
import pytest

from headrace.testing import eventually
from tests.support.docs import blocks
from tests.support.host import is_gone
from tests.support.kafka import committed, produce

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("spark")]

PAGE = "connectors/cassandra/README.md"
ON_SPARK = "--spark=local-cluster[2,1,1024]", "--checkpoints=elsewhere"
GROUP = "headrace.employees:in"
WAVE = 10_000
PATIENCE = 200


def executors_that_write(host):
    found = []
    for process in host.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any("CoarseGrainedExecutorBackend" in word for word in process.cmdline()):
                below = process.children(recursive=True)
                found += [process] * any("headrace_cassandra" in p.cmdline() for p in below)
    return found


@pytest.mark.timeout(600)
def test_the_table_ends_complete_though_an_executor_and_then_the_driver_are_killed(
    kafka, cassandra, cql, workspace, spark_environment
):
    def hire(ids):
        """Each twice, so that only the right order leaves the higher salary."""
        rows = ({"id": id_, "salary": salary} for salary in (1, 2) for id_ in ids)
        produce(kafka, topic, ({"key": str(r["id"]), "value": json.dumps(r)} for r in rows))

    def has_any(ids):
        some = ", ".join(map(str, ids[:40]))
        return cql.execute(f"SELECT id FROM employees WHERE id IN ({some})").one()

    def checkpointed():
        return sum(committed(kafka, GROUP, topic))

    topic = kafka.new_topic(4, "employees")
    cql.execute(blocks(PAGE, "sql")[0].replace("company.", ""))
    # Only the addresses differ. Cassandra's includes its login.
    nodes = f"\n{' ' * 10}".join(f"{name}: {text}" for name, text in cassandra.settings.items())
    (workspace.folder / "pipeline.yml").write_text(
        blocks(PAGE, "yaml")[0]
        .replace("127.0.0.1:9092", kafka.address)
        .replace("nodes: 127.0.0.1:9042", nodes)
        .replace("company", cql.keyspace)
    )
    first, second = range(WAVE), range(WAVE, 2 * WAVE)

    hire(first)
    host = workspace.start(*ON_SPARK, env=spark_environment)
    eventually(lambda: has_any(first) or host.poll() is not None, PATIENCE)
    victim, *_ = executors_that_write(host)
    orphans = victim.children(recursive=True)
    victim.kill()
    assert checkpointed() == 0
    eventually(lambda: all(map(is_gone, orphans)))
    eventually(lambda: checkpointed() == 2 * WAVE, PATIENCE)
    assert "Lost executor" in host.log

    driver = next(process for process in host.children() if process.name() == "java")
    hire(second)
    eventually(lambda: has_any(second), PATIENCE)
    everything = host.children(recursive=True)
    driver.kill()
    host.kill()
    eventually(lambda: all(map(is_gone, everything)))
    assert checkpointed() < 4 * WAVE

    # As on another machine. The checkpoint has to be enough.
    shutil.rmtree(workspace.folder / ".headrace")
    host = workspace.start(*ON_SPARK, "--until-idle=1", env=spark_environment)
    host.wait(PATIENCE)
    assert re.search(r"employees: stopped, (1?\d,\d+|20,000) written", host.finish())
    rows = cql.execute("SELECT id, salary FROM employees")
    assert {row["id"]: row["salary"] for row in rows} == dict.fromkeys([*first, *second], 2)
    assert checkpointed() == 4 * WAVE
    assert list(workspace.folder.glob("elsewhere/employees-in-*/commits/1"))
