"""`headrace test`, on plugins that are sound and on ones that are broken on purpose."""

import sys
from pathlib import Path

import pytest

from tests.support import foreign
from tests.support.host import destination, pipeline, source

FILE = str(Path(sys.executable).with_name("headrace-file"))
LOOP = ["-spath={dir}/f", "-sformat=opencdc", "-dpath={dir}/f", "--round-trip"]
FORGETFUL = """
from headrace_file import connector, destination
write = destination.FileDestination.write
destination.FileDestination.write = lambda self, records: write(self, records[1:])
connector.serve()
"""


@pytest.fixture
def examine(workspace):
    rogue = Path(foreign.__file__).with_name("rogue.py")
    foreign.write_launcher(workspace.folder / "rogue", sys.executable, "-P", rogue)

    def examine(*options, plugin="rogue", status=1):
        return workspace.run(*options, command="test", path=plugin, status=status)

    return examine


def test_a_malformed_message_stops_the_pipeline(examine, workspace):
    (workspace.folder / "plugins").mkdir()
    (workspace.folder / "rogue").rename(workspace.folder / "plugins/rogue")
    workspace.write(pipeline(source("rogue", fault="babbles"), destination("log")))
    assert '"in": a message of the Run stream is malformed' in workspace.run(status=1)


@pytest.mark.integration
def test_the_rogue_passes_when_it_has_no_fault(examine):
    only = ["--only=resumes", "--only=in order", "--only=stops w"]
    report = examine("-sfault=none", "-dfault=none", *only, "--timeout=4", status=0)
    assert "4 passed, 0 failed" in report
    assert "Not checked: that values arrive unchanged" in report


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["-sfault=skips", "--only=resumes"], "went on with record 3, which skips record 2"),
        (["-dfault=shuffles", "--only=in order"], "acks came out of order: b'100' where b'51'"),
        (["-sfault=hangs", "--only=stops while"], "the plugin did not answer Stop in time"),
        *(
            pytest.param(*case, marks=pytest.mark.integration)
            for case in [
                (["-dfault=hangs", "--only=nothing"], "the plugin did not answer Stop in time"),
                (["-sfault=repeats", "--only=resumes"], "record 1, which repeats records"),
                (["-sfault=babbles", "--only=unique"], "something that cannot be understood"),
            ]
        ),
    ],
)
def test_a_broken_plugin_fails(examine, options, complaint):
    report = examine(*options, "--timeout=2")
    assert complaint in report
    assert "0 passed, 1 failed" in report


@pytest.mark.integration
def test_only_a_source_that_redelivers_may_repeat_and_none_may_skip(examine):
    examine("-sfault=repeats", "--only=resumes", "--replay=redelivers", status=0)
    assert "skips record 2" in examine("-sfault=skips", "--only=resumes", "--replay=redelivers")


@pytest.mark.integration
def test_a_round_trip_finds_a_record_that_was_acked_and_not_written(examine, workspace):
    only = "--only=writes before it acks"
    assert "2 passed" in examine(*LOOP, only, plugin=FILE, status=0)
    foreign.write_launcher(workspace.folder / "forgetful", sys.executable, "-c", FORGETFUL)
    assert "acked records are missing after kill -9" in examine(*LOOP, only, plugin="forgetful")


@pytest.mark.integration
@pytest.mark.parametrize(
    ("plugin", "options", "status", "message"),
    [
        ("nowhere", [], 2, "nowhere is not a file"),
        ("host-1.log", [], 2, "host-1.log is not executable"),
        ("false", [], 1, "exited with status 1 before it was ready"),
        (FILE, [], 2, 'setting "path": is required'),
        (FILE.replace("-file", "-sqlite"), [], 2, "needs settings: --destination path=..."),
        (FILE, ["-spath"], 2, "write a setting as NAME=VALUE"),
        (FILE, ["-spth=a"], 2, 'did you mean "path"?'),
        (FILE, ["-spath=a", "-dpath=a", "--round-trip"], 2, "put {dir} or {id} in a setting"),
        (FILE, ["-spath=a", "--only=nonsense"], 2, "leave no check"),
        (FILE.replace("-file", "-log"), ["-sa=b"], 2, "so it is no source"),
    ],
)
def test_wrong_use_is_explained(examine, plugin, options, status, message):
    assert message in examine(*options, plugin=plugin, status=status)
