"""The snapshot: resuming it, and its seam with the stream."""

import pytest

from headrace import Operation
from headrace.client import PluginError
from headrace.testing import eventually
from tests.support.postgres import ids, outline

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]

KEYS = {
    "id int PRIMARY KEY": "n - 10",
    "id text PRIMARY KEY": r"E'it''s\t\\N\n é %s' || n",
    "id uuid PRIMARY KEY": "md5(n::text)::uuid",
    "id bytea PRIMARY KEY": "decode(md5(n::text), 'hex')",
    "id numeric PRIMARY KEY": "n / 7.0",
    "a char(3), id timestamptz, PRIMARY KEY (id, a)": "n::text, now() + n / 3 * interval '1 us'",
    "id pair PRIMARY KEY": "(n % 3, n)::pair",
    "id aside.citext PRIMARY KEY": "chr(64 + n + n % 2 * 32)",
}


def apply(rows, records):
    for record in records:
        if record.operation is Operation.DELETE:
            rows.pop(record.key["id"], None)
        else:
            rows[record.key["id"]] = record.after["v"]
    return rows


@pytest.mark.parametrize("columns", KEYS)
def test_it_resumes_at_any_type_of_key(empty_db, columns):
    empty_db(
        "CREATE TYPE pair AS (a int, b int); CREATE SCHEMA aside;"
        f"CREATE EXTENSION citext SCHEMA aside; CREATE TABLE t ({columns});"
        f"INSERT INTO t SELECT {KEYS[columns]} FROM generate_series(1, 20) n"
    )
    source = empty_db.source()
    records = source.read(20)
    source.kill()
    resumed = empty_db.source(position=records[6].position)
    assert outline(resumed.read(13) + resumed.read_for(0.1)) == outline(records[7:])


def test_an_ordering_column_may_have_ties(db):
    db(
        "ALTER TABLE t ADD rank int NOT NULL;"
        "INSERT INTO t SELECT n, '', -n / 3 FROM generate_series(1, 8) n"
    )
    source = db.source(more={"orderingColumn": "rank", "snapshot.fetchSize": 2})
    records = source.read(8)
    assert ids(records) == [6, 7, 8, 3, 4, 5, 1, 2]
    source.kill()
    resumed = db.source(more={"orderingColumn": "rank"}, position=records[3].position)
    assert ids(resumed.read(4)) == [4, 5, 1, 2]
    resumed.kill()
    with pytest.raises(PluginError, match='no column "v" that is NOT NULL'):
        db.source(more={"orderingColumn": "v"}, position=records[3].position).read(1)


def test_changes_to_read_and_unread_rows_during_an_interruption(db):
    db("INSERT INTO t SELECT n, 'old' FROM generate_series(1, 100) n")
    source = db.source()
    records = source.read(50)
    source.kill()
    db(
        "UPDATE t SET v = 'new' WHERE id IN (10, 90); DELETE FROM t WHERE id IN (20, 80);"
        "UPDATE t SET id = -id WHERE id = 70; UPDATE t SET id = 200 WHERE id = 30"
    )
    records += db.source(position=records[-1].position).read(49 + 8)
    assert apply({}, records) == dict(db("SELECT * FROM t"))


def test_a_connection_that_is_cut_in_mid_snapshot(db):
    db("INSERT INTO t SELECT n, repeat('x', 200) FROM generate_series(1, 200000) n")
    source = db.source(more={"snapshot.fetchSize": 100})
    records = source.read(1)
    cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'COPY (%'"
    assert db(cut) == [(True,)]
    db("INSERT INTO t VALUES (0, 'meanwhile')")
    while records[-1].key["id"] != 0:
        source.receive(0.1)
        source.ack_through(source.last_position)
        records += source.read_for(0)
    assert ids(records) == [*range(1, 200_001), 0]


def test_a_keyless_table_that_is_copied_later_gets_no_change_twice(db):
    db("INSERT INTO t VALUES (1), (2);CREATE TABLE u (v text); ALTER TABLE u REPLICA IDENTITY FULL")
    source = db.source("t, u")
    first = source.read(1)[0]
    source.kill()
    db("INSERT INTO u VALUES ('x'), ('x'); DELETE FROM u WHERE ctid = '(0,1)'")
    source = db.source("t, u", position=first.position)
    assert outline(source.read(2))[1] == ("snapshot", None, None, {"v": "x"})
    db("INSERT INTO u VALUES ('y')")
    assert outline(source.read(1)) == [("create", None, None, {"v": "y"})]


@pytest.mark.parametrize("rows", [0, 3])
@pytest.mark.parametrize("packed", [True, False], ids=["our host", "Conduit"])
def test_a_finished_snapshot_is_not_taken_again(db, rows, packed):
    db(f"INSERT INTO t SELECT generate_series(1, {rows})")
    source = db.source(packed=packed)
    source.read(rows)
    eventually(lambda: db.slot_has("active"))
    position = source.stop()
    db("INSERT INTO t VALUES (9)")
    source = db.source(position=position, packed=packed)
    assert outline(source.read(1) + source.read_for(0.2)) == [
        ("create", {"id": 9}, None, {"id": 9, "v": None})
    ]


def test_a_table_that_is_added_gets_a_snapshot_of_its_own(db):
    db("INSERT INTO t VALUES (1); CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (2)")
    source = db.source()
    source.read(1)
    eventually(lambda: db.slot_has("active"))
    position = source.stop()
    db("DELETE FROM t")
    source = db.source("*", position=position)
    records = source.read(2)
    source.ack_through(records[-1].position)
    db("CREATE TABLE b (id int PRIMARY KEY); INSERT INTO b VALUES (3)")
    records += source.read(1)
    assert [(r.collection, str(r.operation)) for r in records] == [
        ("a", "snapshot"),
        ("t", "delete"),
        ("b", "snapshot"),
    ]
