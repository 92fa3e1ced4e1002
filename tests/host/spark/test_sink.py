"""Destinations as sinks for a Spark application's own frames."""

import json
import os
from unittest import mock

import pytest

from headrace.testing import eventually
from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.spark import Counts, Sink
from tests.support.docs import blocks
from tests.support.host import destination, query

pytestmark = [
    pytest.mark.integration,
    pytest.mark.xdist_group("spark"),
    pytest.mark.filterwarnings("ignore:.*support pandas"),
]


@pytest.fixture(scope="module")
def spark(spark_environment):
    from pyspark.sql import SparkSession

    with mock.patch.dict(os.environ, spark_environment):
        builder = SparkSession.builder.master("local[2,2]")  # two slots, and two tries for a task
        session = builder.config("spark.sql.session.timeZone", "Asia/Kathmandu").getOrCreate()
    jvm = session.sparkContext._gateway.proc
    yield session
    session.stop()
    jvm.stdin.close()
    jvm.wait(30)


@pytest.fixture(autouse=True)
def in_the_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace.folder)


def puppet(workspace, **settings):
    return workspace.puppet(destination, "out", **settings)["settings"]


def test_values_are_exact_and_a_row_beyond_python_is_rejected_alone(spark, workspace):
    columns = {
        "9223372036854775807": "9223372036854775807",
        "12345678901234567890123456789.000000010": "12345678901234567890123456789.000000010",
        "double('nan')": '"NaN"',
        "x'00ff'": '"AP8="',
        "timestamp'2027-01-02 03:04:05.000006+01:00'": '"2027-01-02T02:04:05.000006Z"',
        "timestamp_ntz'2027-01-02 03:04:05'": '"2027-01-02T03:04:05"',
        "date'0001-01-01'": '"0001-01-01"',
        "interval 90.5 seconds": '"PT90.5S"',
        "null": "null",
        "array(named_struct('d', 1.10, 't', timestamp'2027-01-01 00:00:00Z'), null)": (
            '[{"d":1.10,"t":"2027-01-01T00:00:00Z"},null]'
        ),
        "map('a', map(1, ''), 'b', null)": '{"a":[{"key":1,"value":""}],"b":null}',
    }
    named = [f"{expression} AS `a.{index}`" for index, expression in enumerate(columns)]
    frame = spark.range(0, 2, 1, 1).selectExpr(*named, "make_date(9999 + id, 1, 1) AS day")
    settings = {"path": "rows.jsonl", "sdk.record.format": "payload"}
    with Sink("file", settings, dead_letters=("file", {"path": "letters.jsonl"})) as sink:
        assert sink.write(frame) == Counts(written=1, rejected=1)
    fields = "".join(f'"a.{index}":{text},' for index, text in enumerate(columns.values()))
    assert (workspace.folder / "rows.jsonl").read_text() == f'{{{fields}"day":"9999-01-01"}}\n'
    letter = json.loads((workspace.folder / "letters.jsonl").read_text())
    assert 'column "day" cannot be read' in letter["metadata"]["conduit.dlq.nack.error"]


def test_the_rows_of_a_key_keep_the_order_of_the_frame(spark, workspace):
    frame = (
        spark.range(0, 4000, 1, 4).selectExpr("id % 50 AS key", "id").orderBy("id", ascending=False)
    )
    with Sink("file", {"path": "rows.jsonl"}, key="key") as sink:
        sink.write(frame)
    found = {}
    for record in map(json.loads, (workspace.folder / "rows.jsonl").read_text().splitlines()):
        found.setdefault(record["key"]["key"], []).append(record["payload"]["after"]["id"])
    assert found == {key: list(range(3950 + key, -1, -50)) for key in range(50)}


def test_spark_repeats_the_task_of_a_plugin_that_crashed_but_not_a_rejection(spark, workspace):
    settings = puppet(workspace, fault="exit", faultAt=1, reject=4)
    with Sink("puppet", settings, plugins="plugins") as sink:
        assert sink.write(spark.range(0, 3, 1, 1)).written == 3
        with pytest.raises(PipelineError, match="bad id 4"):
            sink.write(spark.range(3, 5, 1, 1))
    journal = workspace.journal("out")
    assert (journal.events("fault"), journal.items("write")) == ([["fault"]], [0, 1, 2, 3])


def test_what_cannot_be_written_exactly_is_refused_at_once(spark):
    frame = spark.sql("SELECT 1 AS a, 2 AS a, array(interval 1 year) AS b, parse_json('1') AS c")
    with pytest.raises(InvalidPipeline) as raised:
        Sink("log", {}, key="id").write(frame)
    starts = ['no column "id"', '"a" twice', 'cannot hold "b"', 'cannot hold "c"']
    assert all(
        start in problem for start, problem in zip(starts, raised.value.problems, strict=True)
    )
    with pytest.raises(InvalidPipeline, match='"path": is required'):
        Sink("sqlite", {}).write(spark.range(1))


def test_the_examples_in_the_manual(spark, workspace):
    _, frame, stream = blocks("docs/spark.md", "python")
    names = {}
    exec(frame, names)
    assert query("shop.db", "SELECT id, price FROM prices") == [(1, "2.20")]
    (workspace.folder / "incoming").mkdir()
    (workspace.folder / "incoming/1.json").write_text('{"id": 3, "price": 0.10}\n')
    exec(stream, names)
    assert query("shop.db", "SELECT id, price FROM prices") == [(1, "2.20"), (3, "0.10")]
    eventually(lambda: not (workspace.folder / "shop.db-wal").exists())
