import os
import pty
import subprocess

from tests.support.host import HEADRACE, destination, pipeline, source

FINE = pipeline(source("generator", ms=1, recordCount=3), destination("builtin:log"), id="fine")
FAULTY = pipeline(source("file", pth="a", format="xml"), destination("sqlit"), id="faulty")


def test_validate_gives_every_problem_with_its_line_and_touches_nothing(workspace):
    untouched = pipeline(source("file", path="in"), destination("sqlite", path="db"), id="idle")
    workspace.write(FAULTY, untouched)
    lines = workspace.run(command="validate", status=2).splitlines()
    assert sorted(lines) == [
        'pipeline.yml:10: connector "in": setting "format": "xml" is not one of '
        "lines, jsonl, csv, opencdc, parquet, sequence",
        'pipeline.yml:11: no plugin is called "sqlit"; did you mean "sqlite"?',
        "pipeline.yml:15: idle is valid",
        'pipeline.yml:9: connector "in": setting "pth": is not known; did you mean "path"?',
    ]
    assert {path.name for path in workspace.folder.iterdir()} == {"pipeline.yml", "host-1.log"}


def test_good_pipelines_run_beside_a_bad_one_and_the_exit_status_says_so(workspace):
    workspace.write(FAULTY, FINE, {**FINE, "id": "resting", "status": "stopped"})
    log = workspace.run(status=2)
    assert "faulty: invalid" in log
    assert "fine: finished, 3 written" in log
    assert "resting is not started" in log


def test_a_missing_file_is_bad_configuration(workspace):
    assert "nowhere.yml: No such file or directory" in workspace.run(path="nowhere.yml", status=2)


def test_plugins_are_listed_and_described(workspace):
    workspace.puppet(source, "in")
    broken = workspace.folder / "plugins/broken"
    broken.write_text("#!/bin/sh\necho 'no such library' >&2; exit 1\n")
    broken.chmod(0o755)
    (workspace.folder / "plugins/README").write_text("not executable")
    listing = workspace.run(command="plugins", path=None)
    assert 'broken is skipped: the plugin exited with status 1 ("no such library")' in listing
    for name in ("standalone:puppet", "builtin:file", "builtin:generator", "builtin:sqlite"):
        assert name in listing
    assert "password  (string, secret)" in workspace.run(command="plugins", path="puppet")
    assert "not in v9" in workspace.run(command="plugins", path="builtin:log@v9", status=2)


def test_a_terminal_gets_live_progress(workspace):
    workspace.write(
        pipeline(source("generator", ms=50, recordCount=15), destination("file", path="o"))
    )
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        [HEADRACE, "run", "pipeline.yml"],
        cwd=workspace.folder,
        env=environment,
        stdout=theirs,
        stderr=theirs,
    ) as host:
        os.close(theirs)
        screen = b""
        while b"15 written" not in screen:
            screen += os.read(ours, 4096)
    os.close(ours)
    assert host.returncode == 0
    for word in (b"records", b"per second", b"in flight", b"rejected", b"running"):
        assert word in screen
