"""Rolling files: names, limits, crashes, and writers side by side."""

import csv
import gzip
import io
import json
import re
import sys
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from headrace import ConfigError
from headrace.client import PluginError
from headrace.testing import RunningDestination, eventually
from headrace_file.config import FileDestinationConfig
from headrace_file.stores.local import LocalStore
from headrace_file.writing.dates import DatePattern
from headrace_file.writing.stage import Staging
from tests.connectors.file.places import STAGING, everywhere, on, records_of, slow
from tests.support.host import destination, pipeline, source

PAYLOAD = {"sdk.record.format": "payload"}

# A real kill cannot be aimed at the moment between two calls to the file system.
DIES_AT = """
import os, sys
from headrace_file import connector
from headrace_file.stores.guard import Guard
call, wanted, left = Guard._call, sys.argv[1], int(sys.argv[2])
def dying(self, function, *arguments):
    global left
    if wanted in getattr(function, "__name__", "") + str(arguments) and not (left := left - 1):
        os.kill(os.getpid(), 9)
    return call(self, function, *arguments)
Guard._call = dying
connector.serve()
"""


def numbered(numbers):
    return records_of(*({"n": number} for number in numbers))


def numbers_in(data):
    if data.startswith(b"PAR1"):
        return pq.read_table(io.BytesIO(data), use_threads=False)["n"].to_pylist()
    rows = csv.DictReader(io.StringIO(gzip.decompress(data).decode()))
    return [int(row["n"]) for row in rows]


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        ("yyyy/MM/dd/hh", "2027/01/03/03"),
        ("'year='yy/M/d/HH-mm-ss", "year=27/1/3/15-04-05"),
        ("MMM MMMM/EEE EEEE/a", "Jan January/Sun Sunday/PM"),
        ("YYYY-'W'ww/DDD/k K/'o''clock'''", "2026-W53/003/15 3/o'clock'"),
        (".", ""),
    ],
)
def test_date_patterns(pattern, wanted):
    assert DatePattern(pattern).format(datetime(2027, 1, 3, 15, 4, 5)) == wanted


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"path.format": "logs/dd"}, "has the letter l"),
        ({"path.format": "../yyyy"}, "outside the root"),
        ({"path.format": "'open"}, "not closed"),
        ({"path.maxRows": "0"}, "cannot be 0"),
        ({"path.writer": "com.example.Writer"}, "file.py:name"),
        ({"path.compression": "BLOCK"}, "to be sequence"),
        ({"format": "csv", **PAYLOAD}, "to be lines or sequence"),
        ({"format": "sequence", "compression": "gzip"}, "contradicts"),
        ({"path": "s3://bucket/x"}, 'put it in "uri"'),
        ({"path": ""}, '"path": is required'),
        ({"uri": "sftp://me:hunter22@host/"}, "holds a password"),
        ({"uri": "hdfs://host:port/"}, "no valid host and port"),
        ({"uri": "s3://b", "fsspec.protocol": "sftp"}, "contradicts"),
        ({"uri": "s3://b", "fsspec.options": "hunter22"}, "not a JSON object"),
        ({"uri": "s3a://b", "hdfs.fs.s3a.impl": "com.example.S3"}, "names a Java class"),
        ({"uri": "sftp://h", "hdfs.dfs.replication": "1"}, "no meaning for sftp"),
        ({"uri": "sftp://h", "fsspec.options": '{host_key_policy: "auto_add"}'}, "knownHosts"),
    ],
)
def test_bad_settings_are_named(settings, complaint):
    with pytest.raises(ConfigError, match=complaint) as refusal:
        FileDestinationConfig.parse({"path": "out", **settings})
    assert "hunter22" not in str(refusal.value)


@everywhere
def test_files_are_hidden_until_they_are_full_and_a_batch_is_not_a_file(place):
    before = datetime.now(UTC)
    writer = place.destination(**{"path.format": "", "path.maxRows": 4, "format": "jsonl"})
    for numbers in ([0], [1], [2]):
        writer.write(numbered(numbers))
    assert not place.visible()
    writer.write(numbered(range(3, 10)))
    assert len(place.visible()) == 2
    writer.stop()
    files = place.visible()
    found = [[json.loads(line)["n"] for line in data.splitlines()] for data in files.values()]
    assert (found, place.staged()) == ([[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]], [])
    days = {f"{moment:%Y/%m/%d}" for moment in (before, datetime.now(UTC))}
    assert {re.sub(r"/\d{8}T\d{12}-\w{12}\.jsonl", "", name) for name in files} <= days


@slow
@pytest.mark.parametrize(
    "limit", [{"path.maxAge": "200ms"}, {"path.maxBytes": 3}, {"path.format": "HHmmss"}], ids=str
)
def test_a_file_is_rolled_with_no_further_record(place, limit):
    place.destination(**PAYLOAD, **limit, **{"path.bufferSize": 2}).write(records_of(b"abcd"))
    assert list(eventually(place.visible).values()) == [b"abcd\n"]


def test_a_path_writer_sorts_records_into_folders_below_the_root(place):
    script = place.scratch / "layout.py"
    script.write_text("def by_kind(record, now):\n    return record.after['kind']")
    settings = {"path.format": "", "path.writer": f"{script}:by_kind", "format": "csv"}
    writer = place.destination(**settings)
    kinds = [{"kind": "a", "x": 1}, {"kind": "../up"}, {"kind": "b/c"}, {"y": 1}, {"kind": "a"}]
    answers = writer.write(records_of(*kinds))
    writer.stop()
    assert list(map(bool, answers)) == [False, True, False, True, False]
    assert "outside the root" in answers[1]
    found = {name.rpartition("/")[0]: data for name, data in place.visible().items()}
    assert found == {"a": b"kind,x\na,1\na,\n", "b/c": b"kind\nb/c\n"}


@everywhere
@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("moment", ["write", "publish", "clear"])
def test_open_finishes_what_a_kill_interrupted(place, format, moment):
    is_s3 = "s3:" in place.location.get("uri", "")
    call = {
        "write": (".00000002" if is_s3 else ".ends'", 1 if is_s3 else 2),
        "publish": (f".{format}", 1),
        "clear": ("remove([", 1 + (format == "csv")),
    }[moment]
    settings = {"format": format, "compression": "gzip", "path.maxRows": 4, "path.format": "."}
    command = [sys.executable, "-c", DIES_AT, *map(str, call)]
    with RunningDestination(command, place.settings("destination", **settings)) as doomed:
        doomed.start().write(numbered([0, 1]))
        with pytest.raises(PluginError):
            doomed.write(numbered([2, 3]))
    assert len(place.visible()) == (moment == "clear")
    assert place.staged()
    place.destination(format="jsonl")
    wanted = [0, 1] if moment == "write" else [0, 1, 2, 3]
    assert list(map(numbers_in, place.visible().values())) == [wanted]
    assert not place.staged()


@everywhere
def test_a_pipeline_that_is_killed_again_and_again_loses_nothing(place, workspace):
    total = 40_000
    (workspace.folder / "in").write_text("".join(f'{{"n":{n}}}\n' for n in range(total)))
    settings = {"format": "parquet", "path.maxRows": 3000, "sdk.rate.perSecond": 20_000}
    out = destination("file", **place.location, **settings, **{"sdk.batch.size": 700})
    workspace.write(pipeline(source("file", path="in", format="jsonl", follow=False), out))
    for _ in range(2):
        count, host = len(place.visible()), workspace.start()
        eventually(lambda: len(place.visible()) > count + 1 or host.poll() == 0, 90)  # noqa: B023
        host.end()
    workspace.run()
    found = [n for data in place.visible().values() for n in numbers_in(data)]
    assert (list(dict.fromkeys(found)), place.staged()) == (list(range(total)), [])


@everywhere
def test_two_writers_with_the_same_settings_keep_apart(place):
    one = place.destination(**PAYLOAD)
    one.write(records_of(b"1"))
    other = place.destination(**PAYLOAD)
    other.write(records_of(b"a"))
    one.write(records_of(b"2"))
    one.stop()
    other.write(records_of(b"b"))
    other.stop()
    assert list(place.visible().values()) == [b"1\n2\n", b"a\nb\n"]


@on("local", "s3")
def test_a_writer_whose_file_was_taken_over_acks_nothing_into_it(place):
    one = place.destination(**PAYLOAD)
    one.write(records_of(b"1"))
    clone = place.scratch / "clone"
    clone.mkdir()
    (clone / "writer-0.json").write_text((place.scratch / "destination/writer-0.json").read_text())
    place.destination(**PAYLOAD, stateDir=clone)
    one.write(records_of(b"2"))
    one.stop()
    assert (list(place.visible().values()), place.staged()) == ([b"1\n", b"2\n"], [])


@on("s3")
def test_a_large_file_goes_to_s3_in_parts(place):
    lines = [bytes([letter]) * 3_000_000 for letter in b"abcdefg"]
    writer = place.destination(**PAYLOAD)
    for line in lines:
        writer.write(records_of(line))
    writer.stop()
    assert list(place.visible().values()) == [b"\n".join([*lines, b""])]


def test_stored_stages_1_of_a_writer_that_is_long_gone(place):
    plan = b'{"version":1,"path":"2027/%b.txt","merged":false,"codec":null}'
    files = {
        "1700000000-gone-1.plan": plan % b"appended",
        "1700000000-gone-1.open": b"",
        "1700000000-gone-1.data": b"one\ntwo\nto",
        "1700000000-gone-1.ends": bytes.fromhex("0000000000000004 0000000000000008 0000"),
        "1700000000-gone-2.plan": plan % b"parts",
        "1700000000-gone-2.00000001": b"three\n",
        "1700000000-gone-2.00000002": b"four\n",
        "9700000000-busy-3.plan": plan % b"not-yet-due",
    }
    for name, data in files.items():
        place.put(f"{STAGING}/{name}", data)
    Staging(LocalStore(), str(place.root), "me", place.scratch).recover(own=True)
    wanted = {"2027/appended.txt": b"one\ntwo\n", "2027/parts.txt": b"three\nfour\n"}
    assert (place.visible(), place.staged()) == (wanted, [f"{STAGING}/9700000000-busy-3.plan"])
