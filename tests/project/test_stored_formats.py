"""State and positions as releases have stored them. These samples never change."""

import contextlib
import sqlite3

import pytest

from headrace.cdc.place import Place, digest
from headrace.kafka.position import group_of, last_offsets
from headrace.testing import RunningSource
from headrace_host import reports
from headrace_host.schemas import StoredSchemas
from tests.support.host import destination, pipeline, query, source
from tests.support.plugins import builtin

STATE_1 = """
CREATE TABLE connectors (
    pipeline TEXT NOT NULL, connector TEXT NOT NULL, plugin TEXT NOT NULL, role TEXT NOT NULL,
    public_settings TEXT NOT NULL, settings_salt BLOB NOT NULL, settings_hash BLOB NOT NULL,
    position BLOB, PRIMARY KEY (pipeline, connector)
);
INSERT INTO connectors VALUES
    ('test', 'in', 'generator', 'source', '{}', x'00', x'00', CAST('generator/1:7' AS BLOB));
PRAGMA user_version = 1;
"""
STATE_2 = f"""{STATE_1}
CREATE TABLE schemas (
    id INTEGER PRIMARY KEY, pipeline TEXT NOT NULL, subject TEXT NOT NULL,
    version INTEGER NOT NULL, text BLOB NOT NULL,
    UNIQUE (pipeline, subject, version), UNIQUE (pipeline, subject, text)
);
INSERT INTO schemas VALUES (1, 'test', 'old', 1, CAST('"long"' AS BLOB));
PRAGMA user_version = 2;
"""


@pytest.mark.parametrize(
    ("state", "versions"), [(STATE_1, [1, 2, 1]), (STATE_2, [2, 1, 2])], ids=[1, 2]
)
def test_state_with_a_generator_position_1(workspace, state, versions):
    (workspace.folder / ".headrace").mkdir()
    with contextlib.closing(sqlite3.connect(workspace.folder / ".headrace/state.db")) as db:
        db.executescript(state)
    out = destination("sqlite", path="db", table="t")
    workspace.write(pipeline(source("generator", ms=1, recordCount=9), out))
    workspace.run()
    assert query(workspace.folder / "db", "SELECT id FROM t") == [(8,), (9,)]
    schemas = StoredSchemas(workspace.folder / ".headrace/state.db", "test")
    texts = b'"int"', b'"long"', b'"int"'
    assert [schemas.create("old", text).version for text in texts] == versions


def test_report_1(tmp_path):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports/a.b.1.json").write_text(
        '{"status":"failed","written":2,"rejected":1,"restarts":0,'
        '"errors":[{"time":"2027-01-02T03:04:05Z","message":"a.b: down"}]}'
    )
    report = reports.load(tmp_path, *reports.pipelines(tmp_path))
    assert (report.status, report.written, report.errors[0].message) == ("failed", 2, "a.b: down")


def test_file_position_1(tmp_path):
    (tmp_path / "in").write_bytes(b"a\nb\n")
    with RunningSource(builtin("file"), {"path": str(tmp_path / "in")}) as file:
        (record,) = file.start(
            b"f1:lines:46b9af46:1b7e77b9131d:9846f2:1a2d722714f:-:1:e8b7be43"
        ).read(1)
    assert (record.key, record.after) == (b"1b7e77b9131d:0000000002", b"b")


@pytest.mark.parametrize(
    ("position", "offsets"),
    [
        (b"k1:headrace.shop%3Ain:orders.eu:3:42", {("orders.eu", 3): 42}),
        (b"k1:headrace.shop%3Ain::0:0", {("", 0): 0}),
    ],
    ids=["record", "checkpoint"],
)
def test_kafka_position_1(position, offsets):
    assert (group_of(position), last_offsets([position])) == ("headrace.shop:in", offsets)


def test_change_position_1():
    head = "cf6e9dc07708", "d55e8c8158f2"
    in_stream = Place.parse(b"cdc1:cf6e9dc07708:d55e8c8158f2:c:00000000000030705176:3")
    in_snapshot = Place.parse(b"cdc1:cf6e9dc07708:d55e8c8158f2:s:a%3Ab:0123456789ab:id=7")
    assert in_stream == (*head, b"00000000000030705176", 3, "", b"")
    assert in_snapshot == (*head, b"a:b", 0, "0123456789ab", b"id=7")
    assert digest("postgres/1/shop/conduitslot") == "7691e88db5ae"
