"""`--http`, and the commands status, reset and delete."""

import json
import re
import time
import urllib.error
import urllib.request

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from headrace.record import CREATED_AT
from headrace.testing import eventually
from tests.support.docs import ROOT
from tests.support.host import destination, pipeline, processor, query, source
from tests.support.postgres import Database


def get(url):
    try:
        with urllib.request.urlopen(url, timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def served(workspace, *pipelines):
    workspace.write(*pipelines)
    host = workspace.start("--http=0")
    return host, eventually(lambda: re.search(r"http://[\d.:]+", host.log))[0]


def metrics(url):
    families = text_string_to_metric_families(get(f"{url}/metrics")[1])
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([s.name, *dict(sorted(s.labels.items())).values()]): s.value for s in samples}


def command(workspace, name, *arguments, status=0):
    return workspace.run(
        *arguments, command=name, path="pipeline.yml" * (name == "delete"), status=status
    )


def test_metrics(workspace):
    created = str(time.time_ns() - 3600 * 10**9)
    old = {
        "operation": "create",
        "metadata": {CREATED_AT: created},
        "payload": {"after": {"id": 1}},
    }
    (workspace.folder / "old.jsonl").write_text(json.dumps(old) + "\n")
    counted = workspace.puppet(
        source, "in", end=False, size=100, unreadable=3, fault="exit", faultAt=6
    )
    dropping = processor("filter", "{{ eq .Payload.After.id 8 }}")
    reading = source("file", "old", path="old.jsonl", format="opencdc")
    host, url = served(
        workspace,
        pipeline(counted, reading, destination("log"), dead_letters={}, processors=[dropping]),
    )
    eventually(lambda: metrics(url)["headrace_records_written_total test"] == 9)
    found = metrics(url)
    for name in ("records_rejected", "records_filtered", "restarts"):
        assert found[f"headrace_{name}_total test"] == 1
    assert found["headrace_source_records_total test in"] == 10
    assert 900 < found["headrace_source_bytes_total test in"] < 5000
    assert (
        found["headrace_latency_seconds_count test"]
        == found["headrace_latency_seconds_bucket 60.0 test"]
        == 11
    )
    assert 3600 < found["headrace_source_lag_seconds test old"] < 3700
    assert (
        found["headrace_records_in_flight test"],
        found["headrace_pipeline_status test running"],
    ) == (0, 1)
    age = "headrace_source_last_ack_age_seconds test in"
    assert 0 < found[age] < metrics(url)[age]
    documented = set(re.findall(r"`(headrace_\w+)`", (ROOT / "docs/deployment.md").read_text()))
    assert {re.sub(r"(_bucket|_count|_sum)? .*", "", name) for name in found} == documented
    assert [get(f"{url}/{path}")[0] for path in ("healthz", "readyz", "other")] == [200, 200, 404]
    listening = [c.laddr.ip for c in host.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == ["127.0.0.1"]
    assert "Address already in use" in workspace.run(f"--http={url}", status=2)
    assert "PORT or HOST:PORT" in workspace.run("--http=localhost", status=2)


def test_health_and_readiness(workspace):
    waiting = pipeline(workspace.puppet(source, "in", openRetries=1000), destination("log"))
    gate = workspace.folder / "gate"
    gate.touch()
    failing = pipeline(source("file", path=gate, format="jsonl"), destination("log"), id="other")
    _, url = served(workspace, waiting, failing)
    eventually(lambda: get(f"{url}/readyz") == (503, "test: starting\nother: running\n"))
    assert get(f"{url}/healthz")[0] == 200
    gate.write_text("broken\n")
    eventually(lambda: get(f"{url}/healthz") == (503, "test: starting\nother: failed\n"))


def test_a_pipeline_that_cannot_be_loaded_is_not_healthy(workspace):
    reading = workspace.puppet(source, "in", end=False)
    _, url = served(workspace, pipeline(reading, destination("log")), pipeline(reading, id="half"))
    assert [get(f"{url}/{path}")[0] for path in ("healthz", "readyz")] == [503, 503]


def test_a_report_masks_what_a_foreign_plugin_was_given(workspace):
    rejecting = workspace.puppet(
        destination, "out", "foreign", reject=0, reason="hunter2 is wrong for %d"
    )
    rejecting["settings"]["stateDir"] = "db://ann:hunter2@host"
    workspace.write(pipeline(workspace.puppet(source, "in"), rejecting))
    workspace.run("--max-restarts=0", status=1)
    assert "*** is wrong" in (workspace.folder / ".headrace/reports/test.1.json").read_text()


def test_delete_finishes_staged_files_and_a_changed_source_is_noticed(workspace):
    rolling = destination("file", path="out", **{"path.maxRows": 1000})
    workspace.write(pipeline(workspace.puppet(source, "in", end=False), rolling))
    host = workspace.start()
    eventually(lambda: len(workspace.journal("in").items("ack")) == 10)
    host.end()

    workspace.write(pipeline(source("file", path="a"), rolling))
    log = command(workspace, "delete", "test", status=1)
    assert 'last ran as a "puppet" source' in log
    assert '"in" last ran with other settings' in log
    command(workspace, "delete", "test", "out")
    (file,) = (workspace.folder / "out").glob("2*/*/*/*")
    assert len(file.read_text().splitlines()) == 10

    workspace.write(pipeline(source("file", "new", path=file, follow=False), destination("log")))
    assert '"new" starts afresh: the stored position is for "in"' in workspace.run()


def test_status_reset_and_delete(workspace):
    assert "holds no state" in command(workspace, "status", status=1)
    reading = workspace.puppet(
        source, "in", end=False, fault="leak", faultAt=4, password="correct-horse"
    )
    workspace.write(pipeline(reading, workspace.puppet(destination, "out")))
    host = workspace.start()
    eventually(lambda: "running" in host.log)
    shown = eventually(lambda: "10 written" in (log := command(workspace, "status")) and log)
    assert shown.startswith(
        "test: running, 10 written, 0 rejected, 1 restarts\n  in: source puppet, at 9\n"
    )
    assert "bad login ***; restarting" in shown
    assert "correct-horse" not in shown
    for arguments in (["reset", "test"], ["delete", "test"]):
        assert "another host is running" in command(workspace, *arguments, status=1)
    host.end()
    assert command(workspace, "status").startswith("test: killed")

    private = workspace.folder / ".headrace/connectors/test.d/in.d"
    private.mkdir(parents=True)
    (private / "bookmark.json").touch()
    assert 'did you mean "test"' in command(workspace, "reset", "tset", status=2)
    assert "there is in" in command(workspace, "reset", "test", "out", status=2)
    command(workspace, "reset", "test")
    assert not private.exists()
    assert "10 written" in workspace.run("--until-idle=0.2")
    assert len(workspace.journal("in").events("created")) == 2

    command(workspace, "delete", "test")
    assert [len(workspace.journal(name).events("deleted")) for name in ("in", "out")] == [1, 1]
    assert command(workspace, "status") == ""


@pytest.mark.integration
@pytest.mark.xdist_group("postgres")
def test_postgres_starts_afresh_after_a_reset_and_leaves_no_slot(workspace, postgres):
    with Database(postgres, None) as db:
        db("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")

        def write(slot):
            reading = source("postgres", url=db.url, tables="t", **{"logrepl.slotName": slot})
            workspace.write(pipeline(reading, destination("sqlite", path="db")))

        write(db.slot)
        workspace.run("--until-idle=0.5")
        db("INSERT INTO t VALUES (2)")
        query(workspace.folder / "db", "DELETE FROM t")
        command(workspace, "reset", "test", "in")
        workspace.run("--until-idle=0.5")
        assert query(workspace.folder / "db", "SELECT id FROM t") == [(1,), (2,)]
        write("renamed_since")
        assert db.slot_has("true")
        command(workspace, "delete", "test")
        assert not db.slot_has("true")
        assert db("SELECT * FROM pg_publication") == []
