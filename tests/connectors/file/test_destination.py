import contextlib
import os
import resource

import pytest

from headrace import Batch, Record
from headrace.client import PluginError
from headrace.testing import RunningDestination
from headrace_file.config import FileDestinationConfig
from headrace_file.destination import FileDestination
from tests.support.plugins import as_text, builtin


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def start(path):
    with contextlib.ExitStack() as stack:

        def start(**settings):
            settings = as_text({"path": path, "sdk.record.format": "payload", **settings})
            return stack.enter_context(RunningDestination(builtin("file"), settings)).start()

        yield start


def lines(*payloads):
    return [Record(b"", after=payload) for payload in payloads]


def test_a_line_torn_by_a_crash_is_cut_off(start, path):
    crashed = start()
    crashed.write(lines(b"whole"))
    crashed.kill()
    with path.open("ab") as file:
        file.write(b"torn" * 50_000)
    destination = start()
    destination.write(lines(b"next"))
    destination.stop()
    assert path.read_bytes() == b"whole\nnext\n"
    assert list(path.parent.iterdir()) == [path]


def test_someone_elses_last_line_is_kept(start, path):
    path.write_bytes(b"typed by hand")
    start().write(lines(b"ours"))
    assert path.read_bytes() == b"typed by hand\nours\n"


def test_two_destinations_share_a_file(start, path):
    one, other = start(), start()
    one.write(lines(b"1"))
    other.write(lines(b"2"))
    one.stop()
    other.write(lines(b"3"))
    assert path.read_bytes() == b"1\n2\n3\n"
    assert path.with_name(".out.writing").exists()


def test_a_rotated_output_is_begun_anew(start, path):
    destination = start()
    destination.write(lines(b"old"))
    rotated = path.rename(path.with_name("out.1"))
    destination.write(lines(b"new"))
    assert (rotated.read_bytes(), path.read_bytes()) == (b"old\n", b"new\n")


def test_a_failed_write_leaves_no_part_of_itself(start, path):
    destination = start()
    destination.write(lines(b"fits"))
    resource.prlimit(destination.plugin.process.pid, resource.RLIMIT_FSIZE, (100, 100))
    with pytest.raises(PluginError, match="File too large"):
        destination.write(lines(b"a", b"x" * 200))
    assert path.read_bytes() == b"fits\n"


def test_a_record_that_the_template_cannot_spell_is_rejected_alone(start, path):
    template = {
        "sdk.record.format": "template",
        "sdk.record.format.options": "{{ .Payload.After.a }}",
    }
    answers = start(**template).write(lines({"a": 1}, {"b": 2}, {"a": 3}))
    assert list(map(bool, answers)) == [False, True, False]
    assert path.read_bytes() == b"1\n3\n"


def test_only_a_regular_file_will_do(start, tmp_path):
    with pytest.raises(PluginError, match="not a regular file"):
        start(path=tmp_path)


def test_the_data_is_synced_before_write_returns(path, monkeypatch):
    destination = FileDestination()
    destination.config = FileDestinationConfig.parse({"path": str(path)})
    destination.open()
    synced_sizes = []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: synced_sizes.append(os.fstat(descriptor).st_size)
    )
    destination.write(Batch.of(lines(b"a")))
    destination.teardown()
    assert synced_sizes == [path.stat().st_size]
