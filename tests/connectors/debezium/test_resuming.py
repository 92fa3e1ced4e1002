"""Offsets, the schema history, and what the database is told."""

import time

import pytest

from headrace.client import PluginError
from headrace.testing import eventually
from tests.support.debezium import NO_SNAPSHOT
from tests.support.postgres import ids, outline
from tests.support.wiretap import Wiretap

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("debezium")]


def test_a_key_change_and_a_transaction_resume_at_any_record(db):
    one_by_one = NO_SNAPSHOT | {"sdk.batch.size": 1, "max.batch.size": 1}
    source = db.source(one_by_one)
    db("INSERT INTO t VALUES (1, NULL), (2, 2), (3, 3)")
    db("UPDATE t SET id = 9 WHERE id = 1")
    records = source.read(5)
    source.ack_through(records[1].position)
    source.kill()
    source = db.source(one_by_one, records[1].position)
    again = source.read(3)
    assert outline(again) == outline(records[2:])
    source.ack_through(again[1].position)  # only the delete
    source.kill()
    source = db.source(one_by_one, again[1].position)
    assert outline(source.read(2))[1] == ("create", {"id": 9}, None, {"id": 9, "v": None})


def test_a_row_deleted_between_two_attempts_at_the_snapshot_is_deleted(db):
    db("INSERT INTO t VALUES (1, NULL), (2, 2)")
    source = db.source()
    first, _ = source.read(2)
    assert outline([first]) == [("snapshot", {"id": 1}, None, {"id": 1, "v": None})]
    source.kill()
    db("DELETE FROM t WHERE id = 1")
    records = db.source(position=first.position).read(2)
    assert [(str(r.operation), r.key["id"]) for r in records] == [("snapshot", 2), ("delete", 1)]


def test_the_slot_moves_only_after_the_ack_and_a_stop_frees_it(pg):
    pg("CREATE TABLE t (id int PRIMARY KEY)")
    source = pg.source(NO_SNAPSHOT)
    ends = []
    for number in range(3):
        pg("INSERT INTO t VALUES (%s)", number)
        ends.append(pg.lsn())
    records = source.read(3)
    source.read_for(1)
    assert pg.confirmed() < ends[0]
    source.ack_through(records[1].position)
    eventually(lambda: pg.confirmed() >= ends[0])
    assert pg.confirmed() < ends[2]

    source.stream.cancel()  # as Conduit does, when acks are still due
    started = time.monotonic()
    source.plugin.teardown(10)
    assert time.monotonic() - started < 2
    eventually(lambda: not pg.slot_has("active"))
    source = pg.source(NO_SNAPSHOT, records[1].position)
    assert ids(source.read(1)) == [2]
    source.ack_through(source.last_position)
    started = time.monotonic()
    source.stop()
    assert time.monotonic() - started < 2


def test_the_history_survives_replays_and_a_torn_line(maria):
    maria("CREATE TABLE t (id int PRIMARY KEY, a int)")
    source = maria.source(NO_SNAPSHOT)
    maria("ALTER TABLE t CHANGE a x int")
    maria("INSERT INTO t VALUES (1, 1)")
    maria("ALTER TABLE t CHANGE x b int")
    maria("INSERT INTO t VALUES (2, 2)")
    before, after = source.read(2)
    source.kill()
    source = maria.source(NO_SNAPSHOT)  # from the mark, which a statement follows at once
    assert outline(source.read(2)) == outline([before, after])
    source.kill()
    (history,) = maria.folder.glob("schema-history*")
    history.write_bytes(history.read_bytes() + b'{"source":{"ser')
    source = maria.source(NO_SNAPSHOT, before.position)  # which stores the statement again
    assert source.read(1)[0].after == {"id": 2, "b": 2}
    source.kill()
    maria("INSERT INTO t VALUES (3, 3)")
    source = maria.source(NO_SNAPSHOT, after.position)
    assert source.read(1)[0].after == {"id": 3, "b": 3}
    source.kill()
    assert history.read_text().count("CHANGE x b") == 1

    history.unlink()
    with pytest.raises(PluginError, match=r"schema history is missing.*onResumeFail"):
        maria.source(NO_SNAPSHOT, after.position).read(1)


def test_history_that_is_gone(db):
    source = db.source()
    db("INSERT INTO t VALUES (1, 1)")
    position = source.read(1)[0].position
    source.kill()
    db("INSERT INTO t VALUES (2, 2)")
    db.lose_history()
    with pytest.raises(PluginError, match=r"cannot resume.*onResumeFail"):
        db.source(position=position).read(2)
    records = db.source({"onResumeFail": "SKIP"}, position).read(2)
    assert [(str(r.operation), r.key["id"]) for r in records] == [("snapshot", 1), ("snapshot", 2)]


def test_an_idle_binlog_that_is_closed_is_read_on_at_once(maria):
    maria("CREATE TABLE t (id int PRIMARY KEY)")
    source = maria.source(NO_SNAPSHOT)
    maria("INSERT INTO t VALUES (1)")
    source.ack_through(source.read(1)[0].position)
    for (reader,) in maria(
        "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump'"
    ):
        maria(f"KILL {reader}")
    maria("INSERT INTO t VALUES (2)")
    # The client's own keep-alive would take a minute.
    records = eventually(
        lambda: source.ack_through(source.last_position) or source.read_for(0.2), 45
    )
    assert ids(records) == [2]


def test_a_silent_binlog_and_then_a_silent_query_are_given_up(maria):
    maria("CREATE TABLE t (id int PRIMARY KEY)")
    tap = maria.enter_context(Wiretap(int(maria.login()["database.port"])))
    hasty = {"connect.keep.alive.interval.ms": 2000, "driver.socketTimeout": 2000}
    source = maria.source(NO_SNAPSHOT | hasty | {"database.port": tap.port})
    maria("INSERT INTO t VALUES (1)")
    source.ack_through(source.read(1)[0].position)
    fates = ["hold"]
    tap.on_request = lambda data: fates.pop() if fates and b"SHOW" in data else None
    tap.go_silent()
    maria("INSERT INTO t VALUES (2)")
    records = eventually(
        lambda: source.ack_through(source.last_position) or source.read_for(0.2), 90
    )
    assert (ids(records), fates) == ([2], [])


def test_a_table_that_is_added_gets_a_snapshot(pg):
    pg("CREATE TABLE a AS SELECT 1 id; CREATE SCHEMA s; CREATE TABLE s.b AS SELECT 2 id")
    filtered = {"publication.autocreate.mode": "filtered"}
    source = pg.source(filtered | {"table.include.list": "public.a"})
    assert source.read(1)[0].collection == "a"
    position = source.stop()
    pg("INSERT INTO a VALUES (3)")
    more = {"table.include.list": "public.a,s.b", "snapshot.include.collection.list": "s.b"}
    with pg.connect() as blocker:  # holds the snapshot up, once it has its view of the rows
        query = "SELECT * FROM s.b WHERE pg_advisory_lock_shared(1) IS NOT NULL"
        more |= {
            "snapshot.select.statement.overrides": "s.b",
            "snapshot.select.statement.overrides.s.b": query,
        }
        blocker.execute("SELECT pg_advisory_lock(1)")
        source = pg.source(filtered | more, position)
        eventually(
            lambda: pg("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"), 90
        )
        pg("INSERT INTO s.b VALUES (4)")
    found = [(record.collection, record.after["id"]) for record in source.read(3)]
    assert found == [("s.b", 2), ("a", 3), ("s.b", 4)]
