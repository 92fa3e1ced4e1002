"""Text that is compressed or remote reads as it does locally, and what is written reads back."""

import bz2
import csv
import gzip
import io
import lzma
import os
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from headrace import Batch, Fatal, Operation, Record, Reject, Retry
from headrace.record import ERROR
from headrace.testing import RunningSource
from headrace.values.json import from_json_each
from headrace_file import lines
from headrace_file.config import FileDestinationConfig, FileSourceConfig
from headrace_file.formats import Origin, compression
from headrace_file.formats.alike import AlikeRows
from headrace_file.formats.base import origin_keys
from headrace_file.stores.local import LocalStore
from headrace_file.watching.contents import Changed, Contents, Frozen
from headrace_file.writing.appending import EncodedFileDestination
from headrace_file.writing.csv import CsvEncoder
from tests.connectors.file.places import everywhere, records_of
from tests.support.plugins import builtin

PACKERS = bytes, gzip.compress, compression.compressor("zstd"), bz2.compress, lzma.compress
AS_SAVED = [
    b'\xef\xbb\xbfid,name\r\n007,"Zo\xc3\xab, Jr."\r\n\r\n8,"two\r\nlines"',
    b"Quarterly report\n\nid;name\n007;a\n;\n8;b;too many\n9;c\n",
    b"sep=|\rid|name\r007|a\r8|b\r",
    b"id\tname\n007\t\xff\n8\tb\n",
]


def summary(record):
    return record.after, record.metadata.get(ERROR, "").partition(", line")[2]


def contents_of(path, mark=None, **more):
    config = FileSourceConfig.parse({"path": str(path), **more})
    file = Frozen(LocalStore(), str(path), LocalStore().version(str(path)))
    return Contents(config, Origin.of("x", "x", "x"), file, mark)


@everywhere
def test_files_as_people_save_them_read_the_same_everywhere(place):
    wanted = []
    for number, data in enumerate(AS_SAVED):
        (place.scratch / "one").write_bytes(data)
        alone = {"path": str(place.scratch / "one"), "format": "csv", "follow": "false"}
        with RunningSource(builtin("file"), alone) as source:
            wanted += list(map(summary, source.start().read(3 if number == 1 else 2))) * len(
                PACKERS
            )
        for index, pack in enumerate(PACKERS):
            half = len(data) // 2
            place.put(f"{number}-{index}", pack(data[:half]) + pack(data[half:]))
    assert list(map(summary, place.source(format="csv").read(len(wanted)))) == wanted


@settings(max_examples=50)
@given(st.text("a\r\n", max_size=30), st.integers(1, 8), st.sampled_from(["lines", "jsonl"]))
def test_a_stream_has_the_same_lines_wherever_its_blocks_end(text, block, format):
    config = FileSourceConfig.parse({"path": "x", "format": format})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_BLOCK_BYTES", block)
        stream = lines.StreamedLines(config, "x", lambda: io.BytesIO(text.encode()))
        while not stream.exhausted:
            stream.fill()
    found = [*stream.buffer, stream.tail]
    if format == "lines":
        assert found == text.encode().split(b"\n")
    else:
        assert list(filter(None, found)) == text.encode().splitlines(keepends=True)


spelled = st.sampled_from(
    ["1", "1.0", "1.10", "1e2", "0.1", f"0.{'3' * 20}", '"a b"', "[1.50]", "{}"]
)
line = st.lists(
    st.builds('"{}":{}{}'.format, st.sampled_from("ab"), st.text(" ", max_size=1), spelled),
    max_size=2,
)


@settings(max_examples=150)
@given(
    st.lists(line.map(lambda fields: f"{{{','.join(fields)}}}\n".encode()), min_size=1, max_size=2)
)
@example([b'{"a": 0.1, "b": "a b"}\r\n'] * 2)
@example([b'{"a":1,"b":2}\n', b'{"b":2,"a":1}\n'])
def test_the_quick_way_to_read_json_changes_nothing(texts):
    rows = AlikeRows().decode(texts)
    assert rows is None or repr(list(rows)) == repr(from_json_each(texts))
    assert rows or not texts[0].endswith(b"\r\n")


@settings(max_examples=30)
@given(st.integers(1, 10**11), st.integers(0, 2500))
def test_keys_are_the_same_for_a_range_and_a_list(start, count):
    numbers = range(start, start + count)
    assert origin_keys(7, numbers) == origin_keys(7, list(numbers))


@settings(max_examples=60)
@given(st.text("a\n", min_size=1, max_size=8), st.text("b\n", max_size=4))
def test_a_file_that_grew_is_read_on_from_its_mark(tmp_path, old, more):
    def read(text, mark):
        (tmp_path / "a").write_text(text)
        contents = contents_of(tmp_path / "a", mark)
        return {r.key: r.after for b in contents.read(0, lambda: 2) for r in b}, contents.mark

    first, mark = read(old, None)
    rest, _ = read(old + more, mark)
    assert list((first | rest).values()) == (old + more).encode().splitlines()
    assert all(first[key] != rest[key] for key in first.keys() & rest.keys())


def test_no_byte_of_a_newer_version_passes_for_the_old(tmp_path):
    (tmp_path / "a").write_bytes(b"old\n")
    contents = contents_of(tmp_path / "a")
    (tmp_path / "a").write_bytes(b"newer\n")
    with pytest.raises(Changed):
        next(contents.read(0, lambda: 1))


@pytest.mark.parametrize("format", ["lines", "sequence", "parquet"])
def test_an_outage_does_not_pass_for_damage(tmp_path, monkeypatch, format):
    def fail(*_):
        raise Retry("it is down")

    (tmp_path / "a").write_bytes(gzip.compress(b"anything" * 10))
    monkeypatch.setattr(LocalStore, "read", fail)
    with pytest.raises(Retry):
        next(contents_of(tmp_path / "a", format=format).read(0, lambda: 1))


def test_a_binary_file_does_not_pass_for_lines(tmp_path):
    (tmp_path / "a").write_bytes(b"PAR1\x15\x04\n")
    with pytest.raises(Fatal, match='set "format" to parquet'):
        next(contents_of(tmp_path / "a").read(0, lambda: 1))


def csv_encoder(**more):
    return CsvEncoder(FileDestinationConfig.parse({"path": "x", "format": "csv", **more}))


@settings(max_examples=50)
@given(
    st.lists(st.tuples(st.text('a,;"\r\n é'), st.integers()), min_size=1), st.sampled_from(",;1")
)
def test_csv_is_read_back_by_another_parser(rows, separator):
    encoder = csv_encoder(separator=separator)
    body = encoder.encode([{"a,b": text, "n": number} for text, number in rows])
    found = csv.reader(io.StringIO((encoder.head() + body).decode(), ""), delimiter=separator)
    assert list(found) == [["a,b", "n"], *([text, str(number)] for text, number in rows)]


def test_csv_spells_each_value_exactly():
    row = [None, "", "null", Decimal("1.10"), float("nan"), True, b"\xff", {"a": [1]}]
    line = csv_encoder().encode([{str(index): value for index, value in enumerate(row)}])
    assert line == b',"",null,1.10,NaN,true,/w==,"{""a"":[1]}"\n'


def test_a_record_without_a_row_is_rejected_alone():
    records = [*records_of(b'{"a":1}', b"text"), Record(b"", Operation.DELETE, key=b"1")]
    with pytest.raises(Reject) as rejection:
        csv_encoder().prepare(Batch.of(records))
    assert list(rejection.value.reasons) == [1, 2]


def test_a_late_column_begins_a_new_rolling_file(place):
    writer = place.destination(format="csv")
    for row in ({"a": 1}, {"a": 2}, {"b": 3}, {"a": 4}):
        writer.write(records_of(row))
    writer.stop()
    assert list(place.visible().values()) == [b"a\n1\n2\n", b"a,b\n,3\n4,\n"]


def appending(path, **more):
    destination = EncodedFileDestination()
    destination.config = FileDestinationConfig.parse({"path": str(path), **more})
    destination.configure(destination.config)
    destination.open()
    return destination


@pytest.mark.parametrize("codec", ["none", "gzip", "zstd"])
def test_a_plain_path_stays_one_file_and_gains_late_columns(tmp_path, codec):
    one, other = (appending(tmp_path / "a", format="csv", compression=codec) for _ in range(2))
    one.write(Batch.of(records_of({"a": "two\nlines"})))
    other.write(Batch.of(records_of({"b": 1})))
    one.write(Batch.of(records_of({"b": 2, "a": 3})))
    one.teardown()
    other.teardown()
    with (tmp_path / "a").open("rb") as file:
        assert compression.unpacked(file).read(-1) == b'a,b\n"two\nlines",\n,1\n3,2\n'
    assert os.listdir(tmp_path) == ["a"]  # noqa: PTH208


def test_stored_marker_1_has_a_torn_append_cut_off(tmp_path):
    (path := tmp_path / "a").write_bytes(b'a\n1\n"torn\n')
    (tmp_path / ".a.writing").write_bytes(b"1 %d 4 12\n" % path.stat().st_ino)
    destination = appending(path, format="csv")
    destination.write(Batch.of(records_of({"a": 2})))
    destination.teardown()
    assert path.read_bytes() == b"a\n1\n2\n"


def test_a_file_with_another_separator_is_left_as_it_is(tmp_path):
    (tmp_path / "a").write_bytes(b"a;b\n1,5;2\n")
    destination = appending(tmp_path / "a", format="csv")
    with pytest.raises(Fatal, match="separated by ';'"):
        destination.write(Batch.of(records_of({"a": 3, "b": 4})))
    destination.teardown()
    assert (tmp_path / "a").read_bytes() == b"a;b\n1,5;2\n"


def test_compressed_data_is_not_added_to_a_plain_file(tmp_path):
    (tmp_path / "a").write_bytes(b"text\n")
    destination = appending(tmp_path / "a", compression="gzip")
    with pytest.raises(Fatal, match="its compression is none"):
        destination.write(Batch.of(records_of(b"more")))
    destination.teardown()
