"""The stream: its records, its order, and its slot."""

import re
import time
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from headrace.client import Plugin, PluginError
from headrace.record import CREATED_AT
from headrace.testing import eventually
from headrace_postgres.connection import connect, is_outage
from tests.support.plugins import builtin
from tests.support.postgres import TOASTED, Database, ids, outline

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]


def test_each_kind_of_change(db):
    db("CREATE SCHEMA s; CREATE TABLE s.log (v text); ALTER TABLE s.log REPLICA IDENTITY FULL")
    source = db.streaming("t, s.log")
    db(
        "INSERT INTO t VALUES (1, 'a'); INSERT INTO s.log VALUES ('x'); UPDATE t SET v = NULL;"
        "UPDATE s.log SET v = ''; UPDATE t SET id = 2; DELETE FROM t; DELETE FROM s.log"
    )
    records = source.read(8)
    assert outline(records) == [
        ("create", {"id": 1}, None, {"id": 1, "v": "a"}),
        ("create", None, None, {"v": "x"}),
        ("update", {"id": 1}, None, {"id": 1, "v": None}),
        ("update", None, {"v": "x"}, {"v": ""}),
        ("delete", {"id": 1}, {"id": 1}, None),
        ("create", {"id": 2}, None, {"id": 2, "v": None}),
        ("delete", {"id": 2}, {"id": 2}, None),
        ("delete", None, {"v": ""}, None),
    ]
    assert [record.collection for record in records[:2]] == ["t", "s.log"]
    assert abs(int(records[0].metadata[CREATED_AT]) / 1e9 - time.time()) < 60


def test_columns_that_come_and_go(db):
    source = db.streaming()
    db(
        "INSERT INTO t VALUES (1, 'a'); ALTER TABLE t DROP v, ADD n int, ADD g int GENERATED"
        " ALWAYS AS (id + 1) STORED; INSERT INTO t VALUES (2, 5)"
    )
    assert [record.after for record in source.read(2)] == [{"id": 1, "v": "a"}, {"id": 2, "n": 5}]


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_an_unchanged_toast_value_is_absent_or_whole_and_never_null(db, identity):
    db(f"ALTER TABLE t ADD n int, REPLICA IDENTITY {identity}; INSERT INTO t VALUES (1, {TOASTED})")
    ((large,),) = db("SELECT v FROM t")
    source = db.streaming()
    db("UPDATE t SET n = 1; UPDATE t SET id = 2")
    untouched, _, moved = source.read(3)
    assert untouched.after == {"id": 1, "n": 1} | ({"v": large} if identity == "FULL" else {})
    assert moved.after == {"id": 2, "v": large, "n": 1}
    db("UPDATE t SET v = NULL")
    assert source.read(1)[0].after == {"id": 2, "v": None, "n": 1}


def test_a_moved_row_is_whole_though_another_large_column_has_gone(db):
    db(f"ALTER TABLE t ADD w text; INSERT INTO t VALUES (1, {TOASTED}, {TOASTED})")
    source = db.streaming()
    db("UPDATE t SET id = 2; ALTER TABLE t DROP w")
    assert source.read(2)[1].after == {"id": 2, "v": db("SELECT v FROM t")[0][0]}


def test_moved_rows_are_looked_up_a_few_megabytes_at_a_time(db):
    db("INSERT INTO t SELECT n, repeat('x', 1000000) FROM generate_series(1, 300) n")
    source = db.streaming()
    db("UPDATE t SET id = -id")
    keys = []
    for _ in range(300):
        deleted, created = source.read(2)
        source.ack_through(created.position)
        assert len(created.after["v"]) == 1_000_000
        keys += ids([deleted, created])
    assert keys == [key for n in range(1, 301) for key in (n, -n)]
    status = Path(f"/proc/{source.plugin.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 250_000


def test_a_transaction_that_began_first_and_commits_last_is_not_skipped(db):
    source, early = db.streaming(), db.connect()
    early.execute("BEGIN; INSERT INTO t VALUES (1)")
    db("INSERT INTO t VALUES (2)")
    assert ids(source.read(1)) == [2]
    position = source.stop()
    early.execute("COMMIT")
    assert ids(db.source(position=position).read(1)) == [1]


@pytest.mark.parametrize("packed", [True, False], ids=["our host", "Conduit"])
def test_the_slot_never_passes_an_unacked_change_yet_moves_when_all_is_quiet(db, packed):
    db("CREATE TABLE other (n int)")
    source, early = db.streaming(packed=packed), db.connect()
    early.execute("BEGIN; INSERT INTO t VALUES (3)")
    db("INSERT INTO t VALUES (1)")
    (acked,) = source.read(1)
    source.ack_through(acked.position)
    db("INSERT INTO t VALUES (2)")
    unacked_ends = db.lsn()
    early.execute("COMMIT")
    for _ in range(15):
        db("INSERT INTO other VALUES (1)")
        time.sleep(0.1)
    assert db.confirmed() < unacked_ends
    source.kill()

    source = db.source(position=acked.position, packed=packed)
    assert ids(source.read(2)) == [2, 3]
    db("INSERT INTO other VALUES (1)")
    with db.postgres.connect() as elsewhere:
        elsewhere.execute("CREATE TEMPORARY TABLE noise ()")
    end = db.lsn()

    def has_caught_up():
        source.read_for(0.05)
        source.ack_through(source.last_position)
        return db.confirmed() >= end

    eventually(has_caught_up)
    source.kill()
    db("INSERT INTO t VALUES (4)")
    assert ids(db.source(position=source.last_position, packed=packed).read(1)) == [4]


def test_a_stalled_pipeline_keeps_its_connection(db):
    url = make_conninfo(db.url, options="-c wal_sender_timeout=2500")
    source = db.streaming(more={"url": url, "disableReconnect": True, "pollMs": 4000})
    time.sleep(0.5)
    db("INSERT INTO t VALUES (1)")
    assert ids(source.read(1)) == [1]


def test_changes_before_the_first_ack_outlast_a_crash(db):
    db.streaming(packed=False).kill()
    db("INSERT INTO t VALUES (1)")
    assert ids(db.source(more={"snapshotMode": "never"}, packed=False).read(1)) == [1]


@pytest.mark.parametrize("mishap", ["kill", "stop"])
def test_a_server_that_restarts(own_postgres, tmp_path, mishap):
    with Database(own_postgres, tmp_path) as db:
        db("CREATE TABLE t (id int PRIMARY KEY)")
        source = db.streaming(more={"backoffSteps": 100})
        db("INSERT INTO t VALUES (1)")
        source.ack_through(source.read(1)[0].position)
        if mishap == "stop":  # which waits until the end of the log has been confirmed
            own_postgres.process.send_signal(2)
            eventually(lambda: source.read_for(0.05) or own_postgres.process.poll() is not None)
        own_postgres.restart()
        db.connect().execute("INSERT INTO t VALUES (2)")
        assert ids(source.read(1)) == [2]


def test_conduits_position_goes_on_from_the_slot(db):
    db("INSERT INTO t VALUES (1); CREATE PUBLICATION conduitpub FOR TABLE t")
    db("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", db.slot)
    db("INSERT INTO t VALUES (2)")
    source = db.source(position=b'{"type":2,"last_lsn":"0/1"}')
    assert ids(source.read(1) + source.read_for(0.2)) == [2]


@pytest.mark.parametrize("cleanup", [True, False])
def test_deleting_the_connector_drops_its_slot_and_publication(db, cleanup):
    db.streaming().stop()
    eventually(lambda: not db.slot_has("active"))
    with Plugin(builtin("postgres"), connector_id="test:source") as plugin:
        plugin.on_deleted(db.source_settings(more={"logrepl.autoCleanup": cleanup}))
    left = bool(db.slot_has("true")), bool(db("SELECT 1 FROM pg_publication"))
    assert left == (not cleanup, not cleanup)


def test_deleting_a_connector_that_was_refused_leaves_the_usual_slot(own_postgres, tmp_path):
    with Database(own_postgres, tmp_path) as db:
        db.slot = "conduitslot"
        db("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION conduitpub FOR TABLE t")
        db("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", db.slot)
        with pytest.raises(PluginError, match="may be another pipeline's"):
            db.source()
        with Plugin(builtin("postgres"), connector_id="test:source") as plugin:
            plugin.on_deleted(db.source_settings())
        assert db.slot_has("true")


def test_a_silent_server_is_an_outage(db):
    with pytest.raises(psycopg.Error, match="silent") as raised, connect(db.url, 0.5) as session:
        session.execute("SELECT pg_sleep(5)")
    assert is_outage(raised.value)


def test_the_documented_rights_are_enough(db):
    role = f"{db.slot}_user"
    ((name,),) = db("SELECT current_database()")
    db(
        f"CREATE ROLE {role} LOGIN REPLICATION PASSWORD 'pw'; ALTER TABLE t OWNER TO {role};"
        f"GRANT CREATE ON DATABASE {name} TO {role}; INSERT INTO t VALUES (1, {TOASTED}), (2, '')"
    )
    more = {"url": make_conninfo(db.url, user=role, password="pw")}
    source = db.source(more=more)
    (first,) = source.read(1)
    source.kill()
    db("UPDATE t SET id = 3 WHERE id = 1")
    source = db.source(more=more, position=first.position)
    assert ids(source.read(4)) == [2, 3, 1, 3]
    source.stop()
    eventually(lambda: not db.slot_has("active"))
    with Plugin(builtin("postgres"), connector_id="test:source") as plugin:
        plugin.on_deleted(db.source_settings(more=more))
    assert not db.slot_has("true")


def test_login_and_tls(own_postgres, tmp_path):
    with Database(own_postgres, tmp_path) as db:
        db("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        tls = {"sslmode": "verify-full", "sslrootcert": str(own_postgres.certificates.ca_file)}
        source = db.source(more={"url": make_conninfo(db.url, **tls)})
        db("INSERT INTO t VALUES (2)")
        assert ids(source.read(2)) == [1, 2]
        for message, fault in [
            ("authentication failed", {"password": "not-the-one"}),
            ("does not exist", {"dbname": "nowhere"}),
            ("certificate", tls | {"sslrootcert": "system"}),
        ]:
            with pytest.raises(PluginError, match=message) as raised:
                db.source(more={"url": make_conninfo(db.url, **fault)})
            assert raised.value.fatal
