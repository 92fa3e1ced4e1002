"""Sequence files, against Hadoop's own reader and writer."""

import contextlib
import io
import subprocess
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import Batch, Record, Reject
from headrace_file.config import FileDestinationConfig
from headrace_file.errors import Damaged
from headrace_file.formats import sequence
from headrace_file.formats.hadoop import pack_vint, read_vint
from headrace_file.formats.sequence import SequenceReader
from headrace_file.writing.sequence import SequenceEncoder
from tests.connectors.file.places import on
from tests.services.hdfs import Hdfs, write_site
from tests.services.java import java

MODES = "NONE", "RECORD", "BLOCK"
PAYLOAD = {"format": "sequence", "sdk.record.format": "payload"}
PAIRS = [(b"k%d" % n, ("é" * (n % 300) + str(n)).encode()) for n in range(3000)]
PAIRS.append((b"large", b"x" * 700_000))

WRITER = """
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.SequenceFile.*;
import org.apache.hadoop.io.compress.*;

public class Write {
  static Writer open(String name, Class<?> key, Class<?> value, String mode, CompressionCodec codec)
      throws Exception {
    Configuration conf = new Configuration();
    conf.setInt("io.seqfile.compress.blocksize", 20000);
    Metadata metadata = new Metadata();
    metadata.set(new Text("by"), new Text("Hadoop"));
    return SequenceFile.createWriter(conf, Writer.file(new Path(name)), Writer.keyClass(key),
        Writer.valueClass(value), Writer.metadata(metadata),
        Writer.compression(CompressionType.valueOf(mode), codec));
  }

  public static void main(String[] root) throws Exception {
    CompressionCodec[] codecs = {new DefaultCodec(), new GzipCodec(), new BZip2Codec()};
    SnappyCodec snappy = new SnappyCodec();
    snappy.setConf(new Configuration());
    for (String mode : new String[] {"NONE", "RECORD", "BLOCK"})
      try (Writer out = open(root[0] + "/" + mode, Text.class, Text.class, mode, codecs[0])) {
        for (int n = 0; n < 3000; n++)
          out.append(new Text("k" + n), new Text("\\u00e9".repeat(n % 300) + n));
        out.append(new Text("large"), new Text("x".repeat(700000)));
      }
    try (Writer out = open(
        root[0] + "/gzip", LongWritable.class, BytesWritable.class, "BLOCK", codecs[1])) {
      out.append(new LongWritable(Long.MIN_VALUE), new BytesWritable(new byte[] {0, -1}));
    }
    try (Writer out = open(root[0] + "/snappy", Text.class, Text.class, "BLOCK", snappy)) {
      out.append(new Text("large"), new Text("x".repeat(700000)));
    }
    try (Writer out = open(
        root[0] + "/bzip2", NullWritable.class, VLongWritable.class, "BLOCK", codecs[2])) {
      out.append(NullWritable.get(), new VLongWritable(-300));
    }
  }
}
"""


def hadoop(folder, *arguments):
    write_site(folder / "core-site.xml", {})
    *launch, classpath = java(Hdfs.install(), "256m", for_speed=False)
    command = [*launch, f"{folder}:{classpath}", "-Dfile.encoding=UTF-8", *arguments]
    done = subprocess.run(command, capture_output=True)
    assert not done.returncode, done.stderr.decode()
    return done.stdout


def encoded(batches, **more):
    encoder = SequenceEncoder(FileDestinationConfig.parse({"path": "x", **PAYLOAD, **more}))
    prepared = (encoder.prepare(Batch.of(records_of(pairs))) for pairs in batches)
    return encoder.head() + b"".join(map(encoder.encode, prepared))


def decoded(data):
    parts = SequenceReader(io.BytesIO(data), 2**26).pairs()
    return [pair for keys, values in parts for pair in zip(keys, values, strict=True)]


def records_of(pairs):
    return [Record(b"", key=key, after=value) for key, value in pairs]


@on("hdfs")
def test_hadoop_reads_ours(place):
    kinds = [{"path.compression": mode, "path.asBytes": False} for mode in MODES]
    kinds += [{"path.compression": mode} for mode in MODES]
    kinds += [{"path.compression": "BLOCK", "compression": "gzip", "path.blockSize": 100}]
    wanted = b""
    for kind in kinds:
        writer = place.destination(**PAYLOAD, **kind, **{"path.bufferSize": 1000})
        for part in (PAIRS[:1], PAIRS[1:]):
            writer.write(records_of(part))
        writer.stop()
        spell = bytes if "path.asBytes" in kind else lambda data: data.hex(" ").encode()
        wanted += b"".join(b"%b\t%b\n" % (spell(key), spell(value)) for key, value in PAIRS)
    glob = f"{place.location['uri']}/*.seq"
    shown = hadoop(place.scratch, "org.apache.hadoop.fs.FsShell", "-text", glob)
    assert shown.split(b"\n") == wanted.split(b"\n")


@on("hdfs")
def test_we_read_hadoops_and_resume_within_a_block(place):
    (place.scratch / "Write.java").write_text(WRITER)
    hadoop(place.scratch, str(place.scratch / "Write.java"), place.location["uri"])
    source = place.source(format="sequence")
    records = source.read(3 * len(PAIRS) + 3)
    found = [(record.key, record.after) for record in records]
    assert found[:-1] == [*PAIRS * 3, (b"-9223372036854775808", b"\x00\xff"), PAIRS[-1]]
    assert (found[-1][0][12:], found[-1][1]) == (b":0000000001", b"-300")
    source.kill()
    stop = 2 * len(PAIRS) + 1234
    source = place.source(records[stop].position, format="sequence")
    rest = source.read(len(records) - stop - 1)
    assert [(record.key, record.after) for record in rest] == found[stop + 1 :]
    assert not place.source(source.stop(), format="sequence").read_for(1)


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.tuples(st.binary(), st.binary(max_size=300)), min_size=1, max_size=5)),
    st.sampled_from(MODES),
    st.integers(1, 500),
)
def test_what_is_written_is_read(batches, mode, block):
    data = encoded(batches, **{"path.compression": mode, "path.blockSize": str(block)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sequence, "_BLOCK_BYTES", block // 10 + 1)
        assert decoded(data) == [pair for pairs in batches for pair in pairs]


@settings(max_examples=40)
@given(st.integers(0, 2**63 - 1))
def test_variable_length_integers(number):
    assert read_vint(io.BytesIO(pack_vint(number))) == number


@pytest.mark.parametrize("mode", MODES)
def test_a_file_that_is_cut_or_spoiled_is_reported(mode):
    data = encoded([PAIRS[:2]], **{"path.compression": mode, "path.asBytes": "false"})
    for size in range(len(data)):
        try:
            found = decoded(data[:size])
        except Damaged:
            continue
        assert found in ([], PAIRS[:1])  # it was cut just between two records
    for at in range(len(data)):
        with contextlib.suppress(Damaged):  # and no other error
            decoded(data[:at] + b"\x8b" + data[at + 1 :])


@pytest.mark.parametrize("mode", ["RECORD", "BLOCK"])
@pytest.mark.parametrize("codec", ["", "gzip"])
def test_a_value_is_not_inflated_beyond_the_limit(mode, codec, monkeypatch):
    monkeypatch.setattr(sequence, "_BLOCK_ROOM", 2**15)
    data = encoded([[(b"k", bytes(2**23))]], **{"path.compression": mode, "compression": codec})
    tracemalloc.start()
    try:
        with pytest.raises(Damaged, match=r"sdk\.record\.maxBytes"):
            list(SequenceReader(io.BytesIO(data), 2**15).pairs())
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_text_must_be_utf_8():
    with pytest.raises(Reject, match="the value is not UTF-8") as rejection:
        encoded([[(b"a", b"b"), (b"c", b"\xff")]], **{"path.asBytes": "false"})
    assert list(rejection.value.reasons) == [1]
