"""Starts, restarts, stops and crashes."""

import filecmp
import os
import random
import signal
import time

import pytest

from headrace.testing import eventually
from tests.support.host import destination, is_gone, pipeline, query, source


def puppets(workspace, source_settings=(), destination_settings=(), plugin="puppet"):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", plugin, **dict(source_settings)),
            workspace.puppet(destination, "out", plugin, **dict(destination_settings)),
        )
    )
    return workspace.journal("in"), workspace.journal("out")


@pytest.mark.parametrize("fault", ["crash", "exit"])
@pytest.mark.parametrize("side", ["source_settings", "destination_settings"])
def test_a_failure_restarts_the_pipeline_from_the_stored_position(workspace, side, fault):
    settings = {"source_settings": {"batch": 2, "lockstep": True}, "destination_settings": {}}
    settings[side] |= {"fault": fault, "faultAt": 6}
    reads, writes = puppets(workspace, **settings)
    assert "finished, 10 written, 0 rejected, 1 restart" in workspace.run()
    assert reads.events("open") == [["open", None, False], ["open", "5", True]]
    assert writes.items("write") == list(range(10))


def test_a_plugin_killed_before_its_handshake_is_started_again(workspace):
    puppets(workspace)
    launcher = workspace.folder / "plugins/puppet"
    die_on_first_use = '[ "$CONDUIT_CONNECTOR_ID" = test:in ] && mkdir died && kill -9 $$\n'
    launcher.write_text(launcher.read_text().replace("exec", die_on_first_use + "exec"))
    assert "finished, 10 written, 0 rejected, 1 restart" in workspace.run()


def test_a_fatal_error_is_not_retried_and_keeps_earlier_work(workspace):
    reads, _ = puppets(workspace, {"fault": "fatal", "faultAt": 6, "once": False})
    assert '"in": beyond repair' in workspace.run(status=1)
    assert len(reads.events("open")) == 1
    assert workspace.position() == b"5"


def test_one_failed_pipeline_does_not_stop_another(workspace):
    workspace.write(
        pipeline(source("file", path="missing", follow=False), destination("log"), id="bad"),
        pipeline(
            workspace.puppet(source, "in", gap="50ms", batch=1), destination("log"), id="good"
        ),
    )
    log = workspace.run(status=1)
    assert "bad: failed" in log
    assert "good: finished, 10 written" in log


@pytest.mark.parametrize(
    ("number", "plugin"), [(signal.SIGINT, "puppet"), (signal.SIGTERM, "foreign")]
)
def test_a_signal_drains_everything_that_was_read(workspace, number, plugin):
    reads, writes = puppets(workspace, {"count": 10**9, "batch": 50, "gap": "1ms"}, plugin=plugin)
    host = workspace.start(process_group=0)
    eventually(lambda: writes.events("write"))
    os.killpg(host.pid, number)  # as a terminal does
    assert "test: stopped" in host.finish()
    last = reads.items("read")[-1]
    assert writes.items("write") == list(range(last + 1))
    assert (reads.items("ack")[-1], workspace.position()) == (str(last), b"%d" % last)
    assert len(reads.events("teardown") + writes.events("teardown")) == 2


@pytest.mark.parametrize("impatient", [False, True])
def test_a_stuck_destination_cannot_hold_up_the_stop(workspace, impatient):
    _, writes = puppets(workspace, {"batch": 2, "lockstep": True}, {"fault": "block", "faultAt": 4})
    host = workspace.start(f"--stop-timeout={600 if impatient else 0.5}")
    eventually(lambda: writes.events("fault"))
    children = host.children()
    host.terminate()
    if impatient:
        eventually(lambda: "interrupt again" in host.log)
        host.terminate()
    assert ("interrupted" if impatient else "did not drain within 0.5 s") in host.finish(1)
    assert all(map(is_gone, children))
    assert workspace.position() == b"3"


def test_a_slow_destination_is_stopped_in_good_order(workspace):
    slow = {"sdk.rate.perSecond": 50, "sdk.rate.burst": 5}
    _, writes = puppets(workspace, {"count": 10_000}, slow)
    host = workspace.start("--stop-timeout=0.5")
    eventually(lambda: writes.events("write"))
    host.terminate()
    assert "test: stopped" in host.finish()
    assert writes.events("teardown")
    assert int(workspace.position()) <= writes.items("write")[-1]


def test_a_stop_does_not_wait_for_a_plugin_that_never_answers(workspace):
    puppets(workspace)
    (workspace.folder / "plugins/puppet").write_text("#!/bin/sh\ntouch started; exec sleep 600\n")
    host = workspace.start()
    eventually((workspace.folder / "started").exists)
    host.terminate()
    assert host.wait(10) == 0


def test_a_stop_ends_an_open_that_waits_for_its_system(workspace):
    reads, _ = puppets(workspace, {"openRetries": 1000})
    host = workspace.start("--until-idle=0")
    eventually(lambda: len(reads.events("open")) > 2)
    assert host.poll() is None, "a source that is not ready is not idle"
    host.terminate()
    host.finish()


def test_an_outage_is_not_idleness(workspace):
    reads, _ = puppets(workspace, {"fault": "retry", "faultAt": 2, "once": False, "end": False})
    host = workspace.start("--until-idle=0.5")
    eventually(lambda: len(reads.events("open")) > 4)
    assert host.poll() is None
    host.terminate()
    host.finish()


def test_plugins_die_with_the_host_even_if_frozen(workspace):
    _, writes = puppets(workspace, {"end": False})
    host = workspace.start()
    eventually(lambda: writes.events("write"))
    plugins = host.plugins()
    assert len(plugins) == 2
    plugins[0].suspend()
    host.kill()
    eventually(lambda: all(map(is_gone, plugins)), 5)


def test_a_second_host_is_kept_off_a_running_pipeline(workspace):
    _, writes = puppets(workspace, {"end": False})
    workspace.start()
    eventually(lambda: writes.events("write"))
    assert "another host is running this pipeline" in workspace.run(status=1)
    assert len(writes.events("open")) == 1


def test_lifecycle_events_and_what_is_stored_of_the_settings(workspace):
    for settings in (
        {"count": 1},
        {"count": 1},
        {"count": 2},
        {"count": 2, "password": "changed!"},
    ):
        reads, _ = puppets(workspace, {"password": "hunter2", **settings})
        workspace.run()
    created, count_changed, password_changed = reads.events("created", "updated")
    assert created == ["created"]
    assert (count_changed[1]["count"], password_changed[1]["count"]) == ("1", "2")
    state = workspace.folder / ".headrace"
    stored = b"".join(file.read_bytes() for file in state.rglob("*") if file.is_file())
    assert b"hunter2" not in stored
    assert b"changed!" not in stored
    assert state.stat().st_mode & 0o077 == 0


def test_a_position_is_never_given_to_another_plugin(workspace):
    puppets(workspace)
    workspace.run()
    workspace.write(pipeline(source("generator", ms=1), destination("log")))
    assert 'position is that of a "puppet" source' in workspace.run(status=1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: query(path, "PRAGMA user_version = 99"), "from a newer Headrace"),
        (lambda path: path.write_bytes(b"not a database" * 100), "file is not a database"),
    ],
)
def test_state_that_cannot_be_read_is_not_taken_for_empty(workspace, damage, message):
    (workspace.folder / ".headrace").mkdir()
    damage(workspace.folder / ".headrace/state.db")
    workspace.write(pipeline(source("generator", ms=1), destination("log")))
    assert message in workspace.run(status=1)


@pytest.mark.integration
@pytest.mark.timeout(400)
def test_the_stored_position_is_never_behind_an_ack_whenever_the_host_is_killed(workspace):
    reads, writes = puppets(workspace, {"count": 20_000, "batch": 5, "gap": "1ms"})
    moments = random.Random(1)
    for kill in range(1, 51):
        host = workspace.start()
        eventually(lambda kill=kill: len(reads.events("open")) == kill)
        time.sleep(moments.uniform(0, 0.1))
        plugins = host.plugins()
        host.kill()
        eventually(lambda plugins=plugins: all(map(is_gone, plugins)))
        assert int(workspace.position() or -1) >= max(map(int, reads.items("ack")), default=-1)
    workspace.run()
    assert list(dict.fromkeys(writes.items("write"))) == list(range(20_000))


@pytest.mark.integration
@pytest.mark.timeout(400)
def test_memory_levels_off_behind_a_stalled_destination(workspace):
    sizes = random.Random(2).choices(
        [10, 1000, 100_000, 20_000_000], [20_000, 10_000, 300, 4], k=100_000
    )
    with (workspace.folder / "in").open("wb") as file:
        file.writelines(b"x" * size + b"\n" for size in sizes)
    out = destination("file", path="out", **{"sdk.record.format": "payload"})
    workspace.write(pipeline(source("builtin:file", path="in", follow=False), out))
    host = workspace.start()
    eventually(lambda: "running" in host.log)
    (writer,) = (p for p in host.plugins() if any(f.path.endswith("/out") for f in p.open_files()))
    writer.suspend()
    peak = 0
    for _ in range(600):
        peak = max(peak, *(process.memory_info().rss for process in (host, *host.plugins())))
        time.sleep(0.1)
    writer.resume()
    host.finish()
    assert peak < 200e6
    assert filecmp.cmp(workspace.folder / "in", workspace.folder / "out", shallow=False)
