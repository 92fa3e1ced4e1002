"""Folders and globs: what is read, when, and how often."""

import contextlib
import gzip
import os
import shutil
import sqlite3
import time
from datetime import UTC, datetime

import pytest

from headrace import Operation
from headrace.cdc.place import digest
from headrace.client import PluginError
from headrace.record import ERROR
from headrace.testing import RunningSource, eventually
from headrace.wire.pb.headrace.v1.extensions_pb2 import SOURCE_STATE_ENDED
from headrace_file.config import FileSourceConfig
from headrace_file.stores.local import LocalStore
from headrace_file.watching.ledger import Ledger
from headrace_file.watching.selection import Selection
from headrace_file.watching.survey import NO_VERSION, Survey
from tests.connectors.file.places import everywhere, on, slow
from tests.support.plugins import builtin


def afters(records):
    return [record.after for record in records]


class Remote(LocalStore):
    """Its times say nothing about our clock."""

    def list(self, folder, deep):
        files, folders = super().list(folder, deep)
        return {path: (size, time, "") for path, (size, time, _) in files.items()}, folders


def survey_of(folder):
    config = FileSourceConfig.parse({"path": str(folder), "settle": "50ms"})
    return Survey(config, Remote(), Selection(str(folder), []), {})


def test_a_file_that_one_listing_misses_still_comes_before_the_next(tmp_path):
    survey, found = survey_of(tmp_path), []
    for name, seconds in (("b", 2), ("a", 1)):
        (tmp_path / name).write_text(name)
        os.utime(tmp_path / name, (seconds, seconds))
        found += survey.poll()
        time.sleep(0.06)
    assert [change.path[-1] for change in found + survey.poll()] == ["a", "b"]


def test_files_that_could_not_be_noted_do_not_wait_behind_newer_ones(tmp_path):
    first, second = survey_of(tmp_path), survey_of(tmp_path)
    for name in "ab":
        (tmp_path / name).write_text(name)
        unnoted = first.poll()
        time.sleep(0.06)
    assert [change.path[-1] for change in unnoted] == ["a"]
    second.go_on_from(first)
    assert [change.path[-1] for change in second.poll()] == ["a", "b"]


def until_the_end(source):
    eventually(lambda: source.receive(0.05) and source.state == SOURCE_STATE_ENDED)
    return source.read_for(0)


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        ("", "a.csv _b.csv c.txt [x]/d.csv 1/e.csv 1/2/f.csv"),
        ("*.csv", "a.csv _b.csv"),
        ("**/*.csv", "a.csv _b.csv [x]/d.csv 1/e.csv 1/2/f.csv"),
        ("?/*.csv", "1/e.csv"),
        ("[0-9]/**", "1/e.csv 1/2/f.csv"),
        ("[x]/*", "[x]/d.csv"),
        ("*.tmp", "g.tmp"),
        ("c.txt", "c.txt"),
    ],
)
def test_what_a_path_means(place, pattern, wanted):
    hidden = ".a.csv .git/h.csv _SUCCESS _temporary/i.csv g.tmp .headrace-staging/j.csv"
    for name in f"a.csv _b.csv c.txt [x]/d.csv 1/e.csv 1/2/f.csv {hidden}".split():
        place.put(name, b"")
    selection = Selection(str(place.root / pattern), [".*", "*.tmp", "_SUCCESS", "_temporary"])
    found = filter(selection.wants, selection.find(LocalStore()))
    assert sorted(found) == sorted(str(place.root / name) for name in wanted.split())


@everywhere
def test_a_file_that_comes_after_the_first_poll_is_found_whatever_its_name(place):
    place.put("m/m.txt", b"first\n")
    source = place.source()
    assert afters(source.read(1)) == [b"first"]
    for name in ("a.txt", "m/a #1 50%?.txt", "z/ü[1].txt"):
        place.put(name, name.encode())
        (record,) = source.read(1)
        assert record.after == name.encode()
        assert record.metadata["file.path"].endswith(f"{place.root}/{name}")


def test_no_time_hides_a_file_or_a_change(place):
    place.put("b", b"one\n")
    source = place.source()
    source.read(1)
    before = (place.root / "b").stat()
    with (place.root / "b").open("r+b") as file:
        file.write(b"two\n")
        file.flush()
        os.utime(file.fileno(), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert afters(source.read(1)) == [b"two"]
    with (place.root / os.fsdecode(b"a\xff")).open("wb", buffering=0) as file:
        file.write(b"ancient\n")
        os.utime(file.fileno(), (0, 0))
    assert afters(source.read(1)) == [b"ancient"]


def test_a_local_file_is_not_read_while_it_is_open_for_writing(place):
    with (place.root / "a").open("wb", buffering=0) as file:
        file.write(b"one\ntw")
        place.put("b", b"other\n")
        source = place.source()
        assert afters(source.read(1) + source.read_for(0.2)) == [b"other"]
        file.write(b"o\n")
    assert afters(source.read(2)) == [b"one", b"two"]


@on("local", "sftp")
def test_a_file_is_not_read_while_it_keeps_changing(place):
    source = place.source(settle="2s")
    for size in range(1, 25):
        place.put("a", b"x" * size)
        time.sleep(0.1)
    assert afters(source.read(1)) == [b"x" * 24]


PATIENT = {"settleUnended": ""}  # the default


@on("local", "sftp")
def test_the_half_line_of_a_stalled_upload_is_no_record(place):
    place.put("a.csv", b"id,price\n1,100\n2,2")
    source = place.source(format="csv", **PATIENT)
    (first,) = source.read(1)
    place.put("b.csv", gzip.compress(b"id,price\n9,900"))
    assert afters(source.read(1)) == [{"id": "9", "price": "900"}]
    place.put("a.csv", b"id,price\n1,100\n2,250\n")
    (second,) = source.read(1)
    assert (second.key[:12], second.after) == (first.key[:12], {"id": "2", "price": "250"})


@slow
@pytest.mark.parametrize("later", [{"settleUnended": "1s"}, {"follow": False}], ids=str)
def test_an_unended_line_comes_once_in_the_end_even_after_a_crash(place, later):
    place.put("a", b"only")
    place.put("b", b"1\n2")
    source = place.source(**PATIENT)
    (first,) = source.read(1)
    source.kill()
    source = place.source(first.position, **PATIENT | later)
    rest = source.read(2)
    assert afters([first, *rest]) == [b"1", b"only", b"2"]
    source.kill()
    assert until_the_end(place.source(rest[-1].position, follow=False)) == []


@slow
def test_a_whole_json_object_does_not_wait_and_a_held_line_does_not_vanish_unnoticed(place):
    place.put("a", b'{"n":1}')
    place.put("b", b'{"n":2}\n{"n":')
    source = place.source(format="jsonl", **PATIENT)
    assert afters(source.read(2)) == [{"n": 1}, {"n": 2}]
    place.remove("a")
    place.remove("b")
    with pytest.raises(PluginError, match="/b vanished before it was read to its end"):
        source.read(1)


@slow
def test_a_file_that_is_cut_short_is_reported_only_if_it_stays_so(place):
    whole = gzip.compress(b"1\n")
    for name, data in {"a": whole[:-9], "b": whole[:-9], "c": b"2\n"}.items():
        place.put(name, data)
    source = place.source(**PATIENT)
    assert afters(source.read(1)) == [b"2"]
    place.put("a", whole)
    (record,) = source.read(1)
    assert record.after == b"1"
    source.kill()
    (bad,) = until_the_end(place.source(record.position, follow=False))
    assert "/b: its gzip data is damaged or cut short" in bad.metadata[ERROR]


@on("sftp")
def test_an_old_remote_file_is_read_whole_whatever_its_name(place):
    for name in (b"caf\xe9/\xff", b"z"):
        place.put(os.fsdecode(name), name + b"\nlast")
        os.utime(place.root / os.fsdecode(name), (1e9, 1e9))
    assert afters(place.source(**PATIENT).read(4)) == [b"caf\xe9/\xff", b"last", b"z", b"last"]


@everywhere
def test_a_file_that_grows_goes_on_and_one_that_is_replaced_starts_over(place):
    place.put("a.csv", b"n\n1\n2")
    source = place.source(format="csv")
    old = source.read(2)
    place.put("a.csv", b"n\n1\n2\n3\n")
    (third,) = source.read(1)
    place.put("a.csv", b"n\n1\n44\n55\n")
    new = source.read(3)
    assert [row["n"] for row in afters([*old, third, *new])] == ["1", "2", "3", "1", "44", "55"]
    assert third.key[:12] == old[0].key[:12] != new[0].key[:12]


@everywhere
def test_a_resume_in_mid_file_is_exact_and_a_finished_file_stays_finished(place):
    rows = b"".join(b'%d,"two\nlines"\n' % number for number in range(25_000))
    place.put("a.csv.gz", gzip.compress(b"n,text\n" + rows))
    source = place.source(format="csv")
    records = source.read(25_000)
    source.kill()
    source = place.source(records[20_004].position, format="csv")
    rest = source.read(4995)
    assert [(r.key, r.after, r.position) for r in rest] == [
        (r.key, r.after, r.position) for r in records[20_005:]
    ]
    source.kill()
    source = place.source(rest[-1].position, format="csv")
    place.put("b.csv", b"n\nnext\n")
    assert afters(source.read(1)) == [{"n": "next"}]


@everywhere
def test_changes_to_files_come_in_order_and_again_after_a_crash(place):
    place.put("a", b"1")
    source = place.source(emit="changes")
    seen = source.read(1)
    place.put("a", b"22")
    seen += source.read(1)
    place.remove("a")
    seen += source.read(1)
    assert [r.operation for r in seen] == [Operation.CREATE, Operation.UPDATE, Operation.DELETE]
    sizes = [(r.before and r.before["size"], r.after and r.after["size"]) for r in seen]
    assert sizes == [(None, 1), (1, 2), (2, None)]
    assert seen[0].key == seen[2].key == {"path": seen[0].after["path"]}
    assert abs(seen[0].after["modified"] - datetime.now(UTC)).total_seconds() < 600
    source.kill()
    again = place.source(seen[0].position, emit="changes").read(2)
    assert [(r.before, r.after) for r in again] == [(r.before, r.after) for r in seen[1:]]


@slow
def test_a_file_may_go_once_it_is_read_but_not_before(place):
    place.put("a", b"1\n2\n")
    source = place.source()
    first, last = source.read(2)
    source.kill()
    place.remove("a")
    with pytest.raises(PluginError, match=r"a vanished before it was read.*skipMissing"):
        place.source(first.position).read(1)
    assert until_the_end(place.source(last.position, follow=False)) == []
    place.put("b", b"3\n")
    assert afters(place.source(first.position, skipMissing=True).read(1)) == [b"3"]


@slow
def test_a_file_that_had_no_record_may_go_too(place):
    place.put("a", b"n\n")
    source = place.source(format="csv", follow=False)
    assert until_the_end(source) == []
    source.kill()
    place.remove("a")
    assert until_the_end(place.source(format="csv", follow=False)) == []


@slow
def test_a_file_that_changed_while_it_was_half_read_loses_nothing(place):
    place.put("a", b"1\n2\n3\n")
    source = place.source()
    records = source.read(3)
    source.kill()
    place.put("a", b"1\n2\n3\n4\n")
    again = until_the_end(place.source(records[0].position, follow=False))
    assert afters(again) == [b"1", b"2", b"3", b"4"]
    assert [record.key for record in again[:3]] == [record.key for record in records]


@slow
def test_a_lost_ledger_or_another_folder_stops_the_source(place):
    place.put("a", b"1\n")
    source = place.source()
    (record,) = source.read(1)
    source.kill()
    with pytest.raises(PluginError, match="belongs to another"):
        place.source(record.position, path=place.root / "other/*")
    shutil.rmtree(place.scratch / "source")
    with pytest.raises(PluginError, match="has lost the list of files"):
        place.source(record.position).read(1)
    assert afters(place.source(record.position, onResumeFail="SKIP").read(1)) == [b"1"]


@slow
def test_newest_leaves_out_the_files_that_are_there(place):
    place.put("a", b"old\n")
    source = place.source(resumeReset="NEWEST")
    place.put("b", b"new\n")
    assert afters(source.read(1)) == [b"new"]


@slow
def test_a_folder_that_is_away_for_a_while_is_not_read_again(place):
    place.put("a", b"1\n")
    source = place.source()
    source.ack_through(source.read(1)[0].position)
    place.root.rename(place.scratch / "away")
    assert not source.read_for(0.5)
    (place.scratch / "away").rename(place.root)
    place.put("b", b"2\n")
    assert afters(source.read(1)) == [b"2"]


def test_a_damaged_file_is_one_unreadable_change(place):
    place.put("a.gz", gzip.compress(b"1\n" * 1000)[:-12])
    place.put("b", b"2\n")
    bad, good = place.source().read(2)
    assert "a.gz: its gzip data is damaged or cut short" in bad.metadata[ERROR]
    assert (bad.collection, good.collection) == ("files_unreadable", "files")


@slow
def test_a_plain_path_may_be_a_compressed_file_or_a_folder_to_come(place):
    def start(path, **settings):
        settings |= {"path": str(path), "stateDir": str(place.scratch / path.name)}
        return place.enter_context(RunningSource(builtin("file"), settings)).start()

    awaiting = start(place.root / "later")
    place.put("later/orders.txt.gz", gzip.compress(b"1\n"))
    (record,) = until_the_end(start(place.root / "later/orders.txt.gz", follow="false"))
    assert (record.collection, record.after) == ("orders", b"1")
    assert afters(awaiting.read(1)) == [b"1"]
    place.put("log", b"1\n")
    with pytest.raises(PluginError, match='"pollMs": is not for a single local text file'):
        start(place.root / "log", pollMs="5")


def test_the_ledger_keeps_one_entry_for_each_file_that_exists(tmp_path):
    with contextlib.closing(Ledger(tmp_path)) as ledger:
        one, two = (1, 1, 1), (2, 2, "etag")
        ledger.add([("a", None, one), ("b", None, one), ("a", one, two), ("b", one, None)])
        ledger.set_mark(3, b"mark", durably=False)
        ledger.add([("a", two, one)])
        ledger.compact(before=5)
        assert [ledger.entry_from(number).number for number in (0, 4)] == [3, 5]
        assert (ledger.entry_from(5).mark, ledger.known()) == (b"mark", {"a": one})


def test_a_version_that_was_given_up_is_not_known_any_more(tmp_path):
    with contextlib.closing(Ledger(tmp_path)) as ledger:
        ledger.add([("a", None, (1, 1, ""))])
        ledger.give_up(1, b"mark")
        assert (ledger.entry_from(1), ledger.known()) == (None, {"a": NO_VERSION})
        ledger.add([("a", NO_VERSION, (1, 1, ""))])
        assert ledger.entry_from(1).mark == b"mark"


LEDGER_1 = """
CREATE TABLE epoch (name TEXT NOT NULL);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL, before BLOB NOT NULL, after BLOB NOT NULL,
    mark BLOB, is_barren INTEGER NOT NULL DEFAULT 0, held_since REAL
);
INSERT INTO epoch VALUES ('0a1b2c3d');
INSERT INTO entries VALUES (
    7, CAST('{}/a' AS BLOB), CAST('null' AS BLOB), CAST('[2,1,1]' AS BLOB),
    CAST('f1:lines:0:1b7e77b9131d:0:0:=:1:ddeaa107' AS BLOB), 0, NULL
);
PRAGMA user_version = 1;
"""


def test_stored_ledger_and_token_1(place):
    (place.scratch / "source").mkdir()
    with contextlib.closing(sqlite3.connect(place.scratch / "source/files.db")) as db:
        db.executescript(LEDGER_1.format(place.root))
    place.put("a", b"a\nb\n")
    origin = digest(f"records lines file  {place.root}")
    position = f"cdc1:{origin}:{digest('0')}:c:0a1b2c3d.000000000007.end:1"
    (record,) = place.source(position.encode()).read(1)
    assert (record.key, record.after) == (b"1b7e77b9131d:0000000002", b"b")
