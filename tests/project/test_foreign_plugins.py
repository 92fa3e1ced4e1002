"""Plugins in Go and on Conduit's Python SDK in our host, and ours under go-plugin's client."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from headrace.testing import eventually
from tests.support import foreign
from tests.support.host import destination, pipeline, source

pytestmark = [
    pytest.mark.integration,
    pytest.mark.timeout(600),
    pytest.mark.xdist_group("foreign"),
]

LINES = [f"line {number} é\n" for number in range(3000)]
TO_LINES = destination("builtin:file", path="out", **{"sdk.record.format": "payload"})


@pytest.fixture(scope="module")
def go():
    return foreign.go_programs()


def add_their_plugin(workspace, side):
    script = Path(foreign.__file__).with_name("on_conduit_sdk.py")
    launcher = workspace.folder / "plugins" / side
    foreign.write_launcher(launcher, foreign.conduit_sdk_python(), "-P", script, side)


def test_the_go_plugin_writes_reads_and_resumes_in_our_host(workspace, go):
    foreign.write_launcher(workspace.folder / "plugins/journal", go / "journal")
    from_lines = source("builtin:file", path="in", follow=False)
    for count in (2000, 3000):
        with (workspace.folder / "in").open("a") as file:
            file.writelines(LINES[2000 * (count > 2000) : count])
        workspace.write(pipeline(from_lines, destination("journal", path="journal"), id="there"))
        workspace.run()
        workspace.write(pipeline(source("journal", path="journal"), TO_LINES, id="back"))
        workspace.run("--until-idle=1")
        assert (workspace.folder / "out").read_text() == "".join(LINES[:count])


def test_the_go_plugin_passes_the_conformance_suite(workspace, go):
    options = ["--source=path={dir}/j", "--destination=path={dir}/j", "--round-trip"]
    report = workspace.run(*options, command="test", path=str(go / "journal"))
    assert "ok      the source replays after kill -9\n" in report
    assert "ok      the destination writes before it acks\n" in report
    assert "packed" not in report


def test_go_plugins_client_drives_our_plugins(tmp_path, go):
    ours = Path(sys.executable).with_name("headrace-file")
    reading = json.dumps({"path": "in"})
    writing = json.dumps({"path": "out", "sdk.record.format": "payload"})
    position = b""
    for lines in (LINES[:2000], LINES[2000:]):
        with (tmp_path / "in").open("a") as file:
            file.writelines(lines)
        command = [go / "relay", str(len(lines)), position, ours, reading, ours, writing]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
        assert result.returncode == 0, result.stderr
        assert result.stderr.count(b"plugin exited") == 2
        assert b"failed to exit gracefully" not in result.stderr
        position = result.stdout
    assert (tmp_path / "out").read_text() == "".join(LINES)


def test_a_source_on_conduits_python_sdk_runs_and_resumes_after_a_kill(workspace):
    add_their_plugin(workspace, "source")
    for last in (200, 300):
        workspace.write(pipeline(source("their-source", last=last), TO_LINES))
        host = workspace.start()
        eventually(partial(has_stored, workspace, b"%d" % last))
        host.end()
    rows = list(map(json.loads, (workspace.folder / "out").read_text().splitlines()))
    assert rows == [{"id": number, "name": f"né {number}"} for number in range(1, 301)]


def has_stored(workspace, position):
    return (workspace.folder / "out").exists() and workspace.position() == position


def test_a_source_that_ends_its_stream_at_stop_stops_cleanly(workspace):
    """Conduit's Python SDK does that."""
    add_their_plugin(workspace, "source")
    workspace.write(pipeline(source("their-source", last=20), TO_LINES))
    assert "20 written" in workspace.run("--until-idle=1")


def test_a_destination_that_knows_no_avro_is_sent_none(workspace):
    add_their_plugin(workspace, "destination")
    (workspace.folder / "in").write_text('{"n":1}\n')
    from_rows = source("builtin:file", path="in", format="jsonl", follow=False)
    workspace.write(pipeline(from_rows, destination("their-destination", path="out")))
    workspace.run()
    assert json.loads((workspace.folder / "out").read_bytes()) == {"n": 1}


def test_a_destination_on_conduits_python_sdk_runs(workspace):
    add_their_plugin(workspace, "destination")
    (workspace.folder / "in").write_text("".join(LINES))
    from_lines = source("builtin:file", path="in", follow=False)
    workspace.write(pipeline(from_lines, destination("their-destination", path="out")))
    workspace.run()
    assert (workspace.folder / "out").read_text() == "".join(LINES)
