"""Every value of every setting that change sources share, on a real server."""

import logging
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.conninfo import make_conninfo

from headrace.client import Plugin, PluginError
from headrace.record import ERROR
from headrace.testing import RunningSource, eventually
from headrace.wire.pb.headrace.v1.extensions_pb2 import Announcement
from headrace.wire.schemas import TARGET_VARIABLE
from headrace.wire.specification import EXTENSIONS
from tests.services.base import free_ports
from tests.support.plugins import builtin
from tests.support.postgres import Database, ids, outline

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]


@pytest.fixture(autouse=True)
def with_the_plugins_log(caplog):
    caplog.set_level(logging.INFO)


def fatal(source, match):
    with pytest.raises(PluginError, match=match) as raised:
        source.read(1)
    assert raised.value.fatal


def position_after_one_row(db):
    source = db.streaming()
    db("INSERT INTO t VALUES (1)")
    source.read(1)
    return source.stop()


def cut_stream(db):
    assert db.slot_has("pg_terminate_backend(active_pid)")


GAPS = {
    "dropped": lambda db: db.drop_slot(),
    "made anew": lambda db: (
        db.drop_slot(),
        db("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", db.slot),
    ),
    "missing": lambda db: db("DROP PUBLICATION conduitpub"),
    "lacked a table": lambda db: db("ALTER PUBLICATION conduitpub DROP TABLE t"),
    "a table": lambda db: db(
        "ALTER PUBLICATION conduitpub DROP TABLE t; ALTER PUBLICATION conduitpub ADD TABLE t"
    ),
}


@pytest.mark.parametrize("gap", GAPS)
def test_a_gap_is_fatal_by_default_and_stays_so(db, gap):
    position = position_after_one_row(db)
    db("INSERT INTO t VALUES (2)")
    GAPS[gap](db)
    for _ in range(2):
        fatal(db.source(position=position), f"cannot resume: .*{gap}.*onResumeFail")


@pytest.mark.parametrize("gap", ["lacked a table", "a table"])
def test_a_table_that_leaves_the_publication_in_mid_stream_is_a_gap(db, gap):
    source = db.streaming()
    GAPS[gap](db)
    fatal(source, f"cannot resume: .*{gap}")


def test_a_slot_that_is_older_than_its_publication_can_be_skipped(db):
    db("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", db.slot)
    db("INSERT INTO t VALUES (1)")
    unreadable_until = db.lsn()
    source = db.source(more={"snapshotMode": "never", "onResumeFail": "MUTE"})

    def has_a_new_slot():
        source.read_for(0.05)
        if source.last_position:
            source.ack_through(source.last_position)
        return (db.confirmed() or 0) >= unreadable_until

    eventually(has_a_new_slot)
    db("INSERT INTO t VALUES (2)")
    assert ids(source.read(1)) == [2]


@pytest.mark.parametrize(("action", "gap"), [("SKIP", "made anew"), ("MUTE", "missing")])
def test_on_resume_fail_can_start_afresh(db, caplog, action, gap):
    position = position_after_one_row(db)
    GAPS[gap](db)
    db("INSERT INTO t VALUES (2)")
    source = db.source(more={"onResumeFail": action}, position=position)
    assert [(str(r.operation), r.key["id"]) for r in source.read(2)] == [
        ("snapshot", n) for n in (1, 2)
    ]
    db("INSERT INTO t VALUES (3)")
    assert ids(source.read(1)) == [3]
    source.stop()
    eventually(lambda: "gaps: 1" in caplog.text)
    assert ("with a gap" in caplog.text) == (action == "SKIP")


@pytest.mark.parametrize("position", [b"17", b"cdc2:a:0:c:1:0", b"cdc1:000000000000:0:c:1:0"])
def test_a_strange_position_is_never_taken_for_none(db, position):
    with pytest.raises(PluginError, match="stored position") as raised:
        db.source(more={"onResumeFail": "SKIP"}, position=position)
    assert raised.value.fatal


@pytest.fixture(params=["snapshot", "stream"])
def with_a_bad_row(request, postgres, tmp_path):
    """Starts a source on three rows, of which the second is not UTF-8."""
    options = "ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0"
    with Database(postgres, tmp_path, options) as db:
        db("CREATE TABLE t (id int PRIMARY KEY, v text)")
        insert = r"INSERT INTO t VALUES (1, 'é'), (2, E'caf\351'), (3, '')".encode()

        def start(more=()):
            if request.param == "snapshot":
                db(insert)
                return db.source(more=more)
            source = db.streaming(more=more)
            db(insert)
            return source

        yield start


def test_an_unreadable_change_is_fatal_by_default(with_a_bad_row):
    source = with_a_bad_row()
    assert source.read(1)[0].after == {"id": 1, "v": "é"}
    fatal(source, "not UTF-8.*onRecordFail")


@pytest.mark.parametrize("action", ["SKIP", "MUTE"])
def test_on_record_fail_can_skip(with_a_bad_row, caplog, action):
    source = with_a_bad_row({"onRecordFail": action})
    assert ids(source.read(2)) == [1, 3]
    source.stop()
    eventually(lambda: "unreadable changes: 1" in caplog.text)
    assert ("skipping a change" in caplog.text) == (action == "SKIP")


@pytest.mark.parametrize(
    ("more", "collection"),
    [({}, "t_unreadable"), ({"dlq.suffix": "_fail", "dlq.enrich": False}, "t_fail")],
)
def test_on_record_fail_can_dead_letter(with_a_bad_row, more, collection):
    _, letter, last = with_a_bad_row({"onRecordFail": "DLQ", **more}).read(3)
    assert (letter.key, letter.collection, last.key) == (None, collection, {"id": 3})
    assert "not UTF-8" in letter.metadata[ERROR]
    assert letter.after is None if more else b"caf\xe9" in letter.after


def test_ignore_resume_applies_to_a_person_and_not_to_a_reconnect_or_a_recovery(db):
    position, ignoring = position_after_one_row(db), {"ignoreResume": True}
    source = db.source(more=ignoring, position=position)
    (record,) = source.read(1)
    assert str(record.operation) == "snapshot"
    source.ack_through(record.position)
    eventually(lambda: db.slot_has("active"))
    cut_stream(db)
    db("INSERT INTO t VALUES (2)")
    assert ids(source.read(1)) == [2]
    position = source.stop()

    db("INSERT INTO t VALUES (3)")
    settings = db.source_settings(more=ignoring)
    with RunningSource(builtin("postgres"), settings) as recovered:
        recovered.plugin.configure(settings, Announcement(extensions=EXTENSIONS, recovery=True))
        assert ids(recovered.start(position).read(1)) == [3]


def test_ignore_resume_applies_once_in_the_life_of_a_conduit(db):
    position, settings = position_after_one_row(db), db.source_settings(more={"ignoreResume": True})
    for number, (life, first) in enumerate([("one", 1), ("one", 2), ("another", 1)], start=2):
        command = ["env", f"{TARGET_VARIABLE}=unix:{db.folder}/{life}", *builtin("postgres")]
        with RunningSource(command, settings, packed=False) as source:
            assert ids(source.start(position).read(1)) == [first]
            position = source.stop()
        db("INSERT INTO t VALUES (%s)", number)


def test_ignore_resume_outlasts_an_outage_during_the_start(db):
    position, locker = position_after_one_row(db), db.connect()
    url = make_conninfo(db.url, application_name="ignoring")
    locker.execute("BEGIN; INSERT INTO t VALUES (2)")  # which a new slot must wait for
    cut = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE application_name = 'ignoring' AND wait_event = 'transactionid'"""
    with ThreadPoolExecutor() as pool:
        more = {"url": url, "ignoreResume": True}
        starting = pool.submit(db.source, more=more, position=position, packed=False)
        try:
            eventually(lambda: db(cut))
        finally:
            locker.execute("COMMIT")
    assert ids(starting.result().read(2)) == [1, 2]


@pytest.mark.parametrize(("reset", "first"), [("OLDEST", 2), ("NEWEST", 3), ("", 3)])
def test_resume_reset(db, reset, first):
    position_after_one_row(db)
    db("INSERT INTO t VALUES (2)")
    source = db.streaming(more={"ignoreResume": True, "resumeReset": reset})
    db("INSERT INTO t VALUES (3)")
    assert next(id for _ in range(2) if (id := ids(source.read(1))[0]) > 1) == first


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("TRUNCATE t", "truncated"),
        ("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY)", "dropped or renamed"),
        ("ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL)", "or renamed"),
    ],
)
def test_a_terminate_stops_the_source_until_it_is_ignored(db, caplog, statement, message):
    source = db.source()
    db("INSERT INTO t VALUES (1)")
    (record,) = source.read(1)
    source.ack_through(record.position)
    db(statement)
    db("INSERT INTO t VALUES (2)")
    fatal(source, f"{message}.*ignoreTerminate")
    source.kill()
    with db.source(position=source.last_position) as again:
        fatal(again, message)
    assert ids(
        db.source(
            more={"ignoreTerminate": True}, position=again.last_position or source.last_position
        ).read(1)
    ) == [2]
    eventually(lambda: f"{message}; going on" in caplog.text)


def test_a_rename_can_be_taken_back(db):
    position = position_after_one_row(db)
    db("ALTER TABLE t RENAME TO oops; INSERT INTO oops VALUES (2)")
    fatal(db.source(position=position), "renamed")
    db("ALTER TABLE oops RENAME TO t")
    assert ids(db.source(position=position).read(1)) == [2]


def test_the_last_changes_of_a_dropped_table_outlast_a_restart(db):
    db("CREATE TABLE u (LIKE t INCLUDING ALL)")
    position = db.streaming("t, u").stop()
    db("INSERT INTO u VALUES (1), (2); INSERT INTO t VALUES (3); DROP TABLE u")
    source = db.source("t, u", {"ignoreTerminate": True}, position)
    (first,) = source.read(1)
    source.kill()
    assert ids(db.source("t, u", position=first.position).read(2)) == [2, 3]


def test_disable_reconnect(db):
    source = db.streaming(more={"disableReconnect": True})
    cut_stream(db)
    fatal(source, "disableReconnect")


@pytest.mark.parametrize(
    ("more", "waits"),
    [
        ({}, [0.01, 0.1, 0.2, 0.5]),
        ({"backoffSteps": "20,50", "retriesPerStep": 2}, [0.02, 0.02, 0.05, 0.05, 0.05]),
    ],
)
def test_backoff_steps(db, caplog, more, waits):
    url = make_conninfo(db.url, port=free_ports(1)[0])
    with Plugin(builtin("postgres")) as plugin:
        plugin.configure(db.source_settings(more={"url": url, **more}))
        with ThreadPoolExecutor() as pool:
            pool.submit(plugin.open)
            eventually(lambda: caplog.text.count("trying again") >= len(waits))
            plugin.teardown()
    logged = re.findall(r"again in ([\d.]+) s", caplog.text)
    assert list(map(float, logged[: len(waits)])) == waits


@pytest.mark.parametrize("poll_ms", ["", 3000])
def test_poll_ms(db, poll_ms):
    source = db.streaming(more={"pollMs": poll_ms})
    time.sleep(0.3)
    db("INSERT INTO t VALUES (1)")
    assert bool(source.read_for(1.5)) == (not poll_ms)


@pytest.mark.parametrize("commit_ms", [20, 3_600_000])
def test_commit_ms(db, commit_ms):
    source = db.streaming(more={"commitMs": commit_ms})
    for number in range(3):
        before = db.lsn()
        db("INSERT INTO t VALUES (%s)", number)
        source.read(1)
        source.ack_through(source.last_position)
        source.read_for(0.4)
    assert (db.confirmed() >= before) == (commit_ms == 20)
    source.stop()
    eventually(lambda: db.confirmed() >= before)


@pytest.mark.parametrize(
    ("kind", "rest"), [("", [3]), ("long", [3]), ("comparable", [3]), ("unordered", [1, 2, 3])]
)
def test_offset_type(db, kind, rest):
    source = db.streaming(more={"offset.type": kind})
    db("INSERT INTO t VALUES (1), (2), (3)")
    second = source.read(3)[1]
    source.kill()
    resumed = db.source(more={"offset.type": kind}, position=second.position)
    assert ids(resumed.read(len(rest))) == rest


@pytest.mark.parametrize("as_pulse", [False, True])
def test_as_pulse(db, as_pulse):
    db("ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'old')")
    source = db.streaming(more={"asPulse": as_pulse})
    db("UPDATE t SET v = 'new'")
    before = None if as_pulse else {"id": 1, "v": "old"}
    assert outline(source.read(1)) == [("update", {"id": 1}, before, {"id": 1, "v": "new"})]
