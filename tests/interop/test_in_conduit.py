"""Our built plugins in the real Conduit, on both of its engines."""

import base64
import contextlib
import sqlite3
import time
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from headrace.testing import eventually
from headrace.values import from_json, to_json_lines
from tests.support.host import destination, is_gone, pipeline, query, source
from tests.support.postgres import Database

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers"), pytest.mark.timeout(300)]


def written(path):
    text = path.read_bytes() if path.exists() else b""
    return list(map(from_json, text.split(b"\n")[:-1]))


def stored(path):
    with contextlib.suppress(sqlite3.OperationalError):
        return query(path, "SELECT * FROM t ORDER BY id")
    return []


def test_a_clean_stop_and_a_restart_repeat_nothing(conduit, workspace):
    conduit.install("file")
    lines, out = workspace.folder / "in.jsonl", workspace.folder / "out"
    rows = [{"id": 2**53 + n, "price": Decimal("1.10"), "tags": [n, None]} for n in range(4000)]
    lines.write_bytes(to_json_lines(rows))
    slowly = {"sdk.record.format": "payload", "sdk.rate.perSecond": 2000}
    copy = pipeline(
        source("standalone:file", path=lines, format="jsonl", **{"sdk.batch.size": 100}),
        destination("standalone:file", path=out, **slowly),
    )
    conduit.start(copy)
    eventually(lambda: written(out), 60)
    plugins = conduit.process.plugins()
    assert "successfully torn down" in conduit.stop()
    assert len(plugins) == 2 and all(map(is_gone, plugins))
    rows.append({"id": 0})
    with lines.open("ab") as file:
        file.write(to_json_lines(rows[-1:]))
    conduit.start(copy)
    eventually(lambda: written(out)[-1] == rows[-1], 60)
    conduit.stop()
    assert repr(written(out)) == repr(rows)


def test_rejections_reach_the_dead_letter_queue(conduit, workspace):
    conduit.install("file", "sqlite")
    folder = workspace.folder
    (folder / "in.jsonl").write_text('{"id":1}\n{"id":"two"}\nbroken\n{"id":4}\n')
    query(folder / "db", "CREATE TABLE t (id INTEGER PRIMARY KEY)")
    queue = {"plugin": "standalone:file", "settings": {"path": "letters"}, "window-size": 0}
    reader = source("standalone:file", path="in.jsonl", format="jsonl", keyFields="id")
    conduit.start(
        pipeline(reader, destination("standalone:sqlite", path="db", table="t"), dead_letters=queue)
    )
    eventually(
        lambda: len(written(folder / "letters")) == 2 and len(stored(folder / "db")) == 2, 60
    )
    conduit.stop()
    misfit, broken = written(folder / "letters")
    assert stored(folder / "db") == [(1,), (4,)]
    assert 'field "id"' in misfit["metadata"]["conduit.dlq.nack.error"]
    assert base64.b64decode(broken["payload"]["after"]["payload"]["after"]) == b"broken"


def test_the_life_of_a_postgres_source(conduit, workspace, postgres):
    """Go decodes our Avro; a kill loses nothing; removing the pipeline drops the slot."""
    conduit.install("postgres")
    out = workspace.folder / "out"
    with Database(postgres, workspace.folder) as db:
        db("CREATE TABLE t (id bigint PRIMARY KEY, d date, tags text[], doc jsonb)")
        reader = source("standalone:postgres", **db.source_settings())
        copy = pipeline(reader, destination("builtin:file", path=out))
        conduit.start(copy)
        eventually(lambda: db.slot_has("active"), 60)
        time.sleep(2)  # until Conduit has stored that the connector exists
        plugins = conduit.process.plugins()
        conduit.process.end()
        eventually(lambda: all(map(is_gone, plugins)))
        nested = '{"a": {"b": 1}, "c": [{"d": [1.5, "x"]}]}'
        db("INSERT INTO t VALUES (9007199254740993, '2027-01-02', '{a,NULL}', %s)", nested)
        db(
            "INSERT INTO t VALUES (2); UPDATE t SET d = NULL WHERE id > 2;"
            "DELETE FROM t WHERE id = 2"
        )
        conduit.start(copy)
        eventually(lambda: len(written(out)) == 4, 60)
        conduit.stop()
        row = {"id": 2**53 + 1, "tags": ["a", None], "doc": from_json(nested)}
        assert [record["payload"]["after"] for record in written(out)] == [
            row | {"d": "2027-01-02T00:00:00Z"},
            {"id": 2, "d": None, "tags": None, "doc": None},
            row | {"d": None},
            None,
        ]
        conduit.start()
        eventually(lambda: not db.slot_has("true"), 60)
        conduit.stop()


def test_its_postgres_sends_avro_to_our_cassandra(conduit, workspace, postgres, cassandra, cql):
    conduit.install("cassandra")
    table, an_id = f"from_go_{conduit.engine}", uuid.uuid4()
    cql.execute(
        f"CREATE TABLE {table} (id bigint PRIMARY KEY, price decimal, ratio decimal, u uuid,"
        " day date, at timestamp, name text, paid boolean, data blob, f float)"
    )
    with Database(postgres, workspace.folder) as db:
        db(
            "CREATE TABLE t (id bigint PRIMARY KEY, price numeric(30, 12), ratio numeric, u uuid,"
            " day date, at timestamptz, name text, paid boolean, data bytea, f real)"
        )
        price, moment = (
            Decimal("123456789012345678.123456789012"),
            datetime(2027, 1, 2, 3, tzinfo=UTC),
        )
        values = price, Decimal("-2.5"), an_id, date(2027, 1, 2), moment, "é", True, b"\xff", 0.5
        insert = f"INSERT INTO t VALUES (%s{', %s' * len(values)})"
        db(insert, 2**53 + 1, *values)
        reader = source("builtin:postgres", url=db.url, tables="t", **{"logrepl.slotName": db.slot})
        login = {**cassandra.settings, "keyspace": cql.keyspace, "table": table}
        conduit.start(pipeline(reader, destination("standalone:cassandra", **login)))

        def rows():
            select = f"SELECT id, price, ratio, u, day, at, name, paid, data, f FROM {table}"
            return sorted(tuple(row.values()) for row in cql.execute(select))

        eventually(rows, 60)
        db(insert, 1, *values)
        eventually(lambda: len(rows()) == 2)
        conduit.stop()
    arrived = (*values[:4], moment.replace(tzinfo=None), *values[5:])
    assert rows() == [(1, *arrived), (2**53 + 1, *arrived)]


def test_our_mongo_feeds_its_file(conduit, workspace, mongo):
    conduit.install("mongo")
    out = workspace.folder / "out"
    with mongo.connect() as client:
        orders = client[f"test_{uuid.uuid4().hex[:12]}"].orders
        first = orders.insert_one({"n": 2**53 + 1, "items": [{"sku": "a"}]}).inserted_id
        settings = {"uri": mongo.address, "db": orders.database.name, "collection": "orders"}
        conduit.start(
            pipeline(source("standalone:mongo", **settings), destination("builtin:file", path=out))
        )
        eventually(lambda: written(out), 60)
        orders.replace_one({}, {"with space": True})
        eventually(lambda: len(written(out)) == 2)
        conduit.stop()
    assert [(r["operation"], r["key"], r["payload"]["after"]) for r in written(out)] == [
        (
            "snapshot",
            {"_id": str(first)},
            {"_id": str(first), "n": 2**53 + 1, "items": [{"sku": "a"}]},
        ),
        ("update", {"_id": str(first)}, {"_id": str(first), "with space": True}),
    ]
