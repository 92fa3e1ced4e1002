"""Files that grow, shrink and are rotated under the source."""

import contextlib
import gzip
import os
import shutil
import time

import psutil
import pytest

from headrace.client import PluginError
from headrace.testing import RunningSource, eventually
from headrace.wire.pb.headrace.v1.extensions_pb2 import SOURCE_STATE_ENDED
from tests.support.plugins import as_text, builtin


@pytest.fixture
def path(tmp_path):
    return tmp_path / "app.log"


@pytest.fixture
def start(path):
    with contextlib.ExitStack() as stack:

        def start(position=None, **settings):
            source = RunningSource(builtin("file"), as_text({"path": path, **settings}))
            return stack.enter_context(source).start(position)

        yield start


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def afters(records):
    return [record.after for record in records]


def read_to_the_end(source):
    eventually(lambda: source.receive(1) and source.state == SOURCE_STATE_ENDED)
    return source.read_for(0)


def read_and_kill(source, count):
    records = source.read(count)
    source.kill()
    return records


def test_it_waits_for_the_file_unless_told_not_to_follow(start, path):
    with pytest.raises(PluginError, match="does not exist"):
        start(follow=False)
    source = start()
    append(path, b"a\n")
    (record,) = source.read(1)
    assert (record.after, record.collection, record.metadata["file.path"]) == (
        b"a",
        "app",
        str(path),
    )


@pytest.mark.parametrize(
    ("format", "half", "rest", "whole", "cause"),
    [
        ("lines", b"hal", b"f\n", b"half", "line 1 has no line end"),
        ("jsonl", b'{"a":{}', b"}\n", {"a": {}}, "line 1 has no line end"),
        ("csv", b"a,b\n1,2", b"3\r\n", {"a": "1", "b": "23"}, "line 2 has no line end"),
        ("csv", b'a,b\n1,"x\n', b'y"\n', {"a": "1", "b": "x\ny"}, "line 2 opens a quote"),
    ],
)
def test_a_half_written_record_is_held_back(start, path, caplog, format, half, rest, whole, cause):
    append(path, half)
    source = start(format=format)
    eventually(lambda: cause in caplog.text)
    assert not source.read_for(0.05)
    append(path, rest)
    assert afters(source.read(1) + source.read_for(0.1)) == [whole]


def test_a_whole_json_object_needs_no_line_end(start, path):
    append(path, b'{"a":1}')
    source = start(format="jsonl")
    (first,) = source.read(1)
    append(path, b'\n{"a":2}\n')
    assert (
        afters(source.read(1))
        == afters(start(first.position, format="jsonl").read(1))
        == [{"a": 2}]
    )


def test_a_last_line_that_grew_after_its_delivery_comes_again_under_its_key(start, path):
    append(path, b"a\nhal")
    *_, half = read_to_the_end(start(follow=False))
    assert not read_to_the_end(start(half.position, follow=False))
    append(path, b"f\n")
    (whole,) = read_to_the_end(start(half.position, follow=False))
    assert (whole.key, whole.after) == (half.key, b"half")


@pytest.mark.parametrize(
    "new", [b"a,b\n3,4\n", b"a,b\n3,4\n" + b"5,6\n" * 9], ids=["shorter", "longer"]
)
@pytest.mark.parametrize("running", [True, False])
def test_a_rewritten_file_is_read_from_its_start_under_new_keys(start, path, new, running):
    append(path, b"a,b\n1,2\n1,2\n")
    source = start(format="csv")
    old = source.read(2)
    path.write_bytes(new)
    if not running:
        source = start(old[-1].position, format="csv")
    (record,) = source.read(1)
    assert record.after == {"a": "3", "b": "4"}
    assert record.key not in {r.key for r in old}


def test_lines_written_to_the_old_file_after_a_rename_are_not_lost(start, path):
    append(path, b"a\n")
    source = start()
    first = source.read(1)
    rotated = path.rename(path.with_name("any name"))
    path.touch()
    assert not source.read_for(0.7)
    append(rotated, b"b\nunended")
    append(path, b"a\n")
    records = first + source.read(3)
    assert afters(records) == [b"a", b"b", b"unended", b"a"]
    assert len({record.key for record in records}) == 4
    replayed = start(records[0].position).read(3)
    assert [r.key for r in replayed] == [r.key for r in records[1:]]


def rename(path, to):
    path.rename(to)


def copy_and_truncate(path, to):
    shutil.copy(path, to)
    os.truncate(path, 0)


def compress(path, to):
    to.with_name(f"{to.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress])
@pytest.mark.parametrize("running", [True, False])
def test_rotations_that_happen_unseen_lose_nothing(start, path, rotate, running):
    append(path, b"a\n")
    source = start()
    (first,) = source.read(1)
    psutil.Process(source.plugin.process.pid).suspend()
    for line, name in ((b"b\n", "app.log.2"), (b"c\n", "app.log.1")):
        append(path, line)
        rotate(path, path.with_name(name))
        time.sleep(0.01)
    append(path, b"d\n")
    append(path.with_name("app.log.bak"), b"not a rotation\n")
    if running:
        psutil.Process(source.plugin.process.pid).resume()
    else:
        source.kill()
        source = start(first.position)
    assert afters(source.read(3) + source.read_for(0.1)) == [b"b", b"c", b"d"]


def test_a_file_rotated_before_any_ack_is_found_by_the_first_checkpoint(start, path):
    append(path, b"a\n")
    source = start()
    source.receive(30)
    source.kill()
    path.rename(path.with_name("app.log.1"))
    append(path, b"b\n")
    assert afters(start(source.last_position).read(2)) == [b"a", b"b"]


def test_a_replacement_that_begins_with_the_same_lines_is_the_same_file(start, path):
    append(path, b"a\n")
    source = start()
    source.read(1)
    append(path.with_name("new"), b"a\nb\n")
    path.with_name("new").rename(path)
    assert afters(source.read(1)) == [b"b"]


def test_a_bad_row_can_be_fixed_in_place(start, path):
    path.write_bytes(b"a,b\n1,x\n2,y,oops\n3,z\n")
    first, _, last = read_and_kill(start(format="csv"), 3)
    path.write_bytes(b"a,b\n1,x\n2,y\n3,z\n")
    records = start(first.position, format="csv").read(2)
    assert (records[0].after, records[1].key) == ({"a": "2", "b": "y"}, last.key)


def test_an_export_that_is_rewritten_with_more_rows_is_not_read_twice(start, path):
    path.write_bytes(b"a,b\n1,x\n")
    source = start(format="csv")
    source.read(1)
    path.write_bytes(b"")
    assert not source.read_for(0.1)
    path.write_bytes(b"a,b\n1,x\n2,y\n")
    assert afters(source.read(1)) == [{"a": "2", "b": "y"}]


def test_a_replaced_file_of_one_unended_line_gets_new_keys_and_no_strangers(start, path):
    path.write_bytes(b"monday")
    (old,) = read_to_the_end(start(follow=False))
    time.sleep(0.01)
    append(path.with_name("app_2019.log"), b"unrelated\n")
    path.write_bytes(b"tuesday")
    (new,) = read_to_the_end(start(old.position, follow=False))
    assert (new.after, new.key == old.key) == (b"tuesday", False)


def test_a_rotation_that_cannot_be_unpacked_stops_the_source(start, path):
    append(path, b"a\n")
    (record,) = read_and_kill(start(), 1)
    append(path.with_name("app.log.1.zst"), b"?")
    path.write_bytes(b"c\n")
    with pytest.raises(PluginError, match=r"app\.log\.1\.zst may hold lines"):
        start(record.position)


def test_a_title_is_not_taken_for_the_header_before_the_rows_come(start, path):
    append(path, b"Sensor log\ntime;temp\n")
    source = start(format="csv")
    assert not source.read_for(0.1)
    append(path, b"10:00;21\n")
    assert afters(source.read(1)) == [{"time": "10:00", "temp": "21"}]


def test_lines_that_are_known_to_be_gone_stop_the_source(start, path):
    append(path, b"a\nb\n")
    first, _ = read_and_kill(start(), 2)
    path.write_bytes(b"c\n")
    with pytest.raises(PluginError, match=r"after 1 unread.*skipMissing") as raised:
        start(first.position)
    assert raised.value.fatal
    assert afters(start(first.position, skipMissing=True).read(1)) == [b"c"]


def test_a_position_is_not_applied_to_another_file(start, path):
    append(path, b"a\n")
    (record,) = read_and_kill(start(), 1)
    other = path.rename(path.with_name("moved"))
    append(other, b"b\n")
    assert afters(start(record.position, path=other).read(1)) == [b"b"]
    with pytest.raises(PluginError, match="was read as lines"):
        start(record.position, path=other, format="csv")
    shutil.copy(other, path)
    other.write_bytes(b"x\n")
    for position in (record.position, b"f2:newer", b"1"):
        with pytest.raises(PluginError, match="give the connector a new id"):
            start(position, path=other)


def test_conduits_position_is_understood(start, path):
    append(path, b"one\ntwo\n")
    assert afters(start(b"4").read(1)) == [b"two"]
