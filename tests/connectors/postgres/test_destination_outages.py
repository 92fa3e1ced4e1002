"""What is no record's fault is retried or stops the pipeline, and is never a rejection."""

import psutil
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from headrace.client import PluginError
from headrace.testing import eventually
from tests.support.postgres import Database
from tests.support.postgres_destination import UPDATE, change, destination
from tests.support.wiretap import Wiretap

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]

ROWS = [change(key=n, after={"v": "new"}) for n in range(2)]


def sessions(db):
    ours = "application_name = 'headrace' AND datname = current_database()"
    return {pid for (pid,) in db(f"SELECT pid FROM pg_stat_activity WHERE {ours}")}


def test_the_server_is_killed_in_mid_stream(own_postgres, tmp_path):
    with Database(own_postgres, tmp_path) as db:
        db("CREATE TABLE t (id int PRIMARY KEY, v int)")
        ((name,),) = db("SELECT current_database()")
        db(f"ALTER DATABASE {name} SET synchronous_commit = off")
        running = destination(db, **{"sdk.batch.size": 100})
        for turn in range(2):
            for start in range(0, 10_000, 500):
                running.send([change(UPDATE, n, {"v": turn}) for n in range(start, start + 500)])
            answers = running.answers(2000)
            own_postgres.restart()
            assert not any(answers + running.answers(8000))
            with db.connect() as connection:
                counts = connection.execute("SELECT v, count(*) FROM t GROUP BY v").fetchall()
            assert counts == [(turn, 10_000)]


def test_the_locks_of_a_connection_that_is_lost_in_mid_transaction_are_freed(db):
    def lose_one_commit(request):
        if b"COMMIT" in request:
            wiretap.on_request = lambda request: None
            wiretap.go_silent(hide_closing=True)
            return "hold"
        return None

    wiretap = db.enter_context(Wiretap(int(conninfo_to_dict(db.url)["port"])))
    running = destination(db, url=make_conninfo(db.url, port=wiretap.port), timeout="1s")
    wiretap.on_request = lose_one_commit
    assert running.write(ROWS) == ["", ""]
    assert wiretap.on_request is not lose_one_commit
    assert db("SELECT count(*) FROM t") == [(2,)]


def test_a_frozen_server_is_given_up_on(own_postgres, tmp_path):
    with Database(own_postgres, tmp_path) as db:
        db("CREATE TABLE t (id int PRIMARY KEY, v text)")
        running = destination(db, timeout="500ms")
        (backend,) = map(psutil.Process, sessions(db))
        backend.suspend()
        try:
            assert running.write(ROWS) == ["", ""]
        finally:
            backend.resume()


def test_a_lock_is_waited_out(db):
    running, other = destination(db, timeout="300ms"), db.connect()
    old = sessions(db)
    with other.transaction():
        other.execute("INSERT INTO t VALUES (1, 'old')")
        running.send(ROWS)
        eventually(lambda: sessions(db) - old)
    assert running.answers(2) == ["", ""]
    assert db("SELECT v FROM t") == [("new",), ("new",)]


def test_a_read_only_server_is_waited_out(db):
    ((name,),) = db("SELECT current_database()")
    db(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    running = destination(db)
    old = sessions(db)
    running.send(ROWS)
    eventually(lambda: not sessions(db) & old)
    db(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    assert running.answers(2) == ["", ""]


def fail_with(db, condition):
    """The first three attempts at a row fail, and later ones note how they would commit."""
    db(
        f"""
        CREATE SEQUENCE attempts;
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          IF nextval('attempts') <= 3 THEN RAISE {condition}; END IF;
          NEW.v = current_setting('synchronous_commit'); RETURN NEW;
        END $$;
        CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fail()
        """
    )


@pytest.mark.parametrize("condition", ["disk_full", "deadlock_detected", "lock_not_available"])
def test_a_passing_failure_is_retried_and_the_commit_is_synchronous(db, condition):
    fail_with(db, condition)
    url = make_conninfo(db.url, options="-c synchronous_commit=off")
    assert destination(db, url=url).write(ROWS) == ["", ""]
    assert db("SELECT v FROM t") == [("on",), ("on",)]


def test_a_missing_privilege_is_fatal(db):
    url = make_conninfo(db.url, options="-c role=pg_monitor")
    db("GRANT SELECT, INSERT ON t TO pg_monitor")
    with pytest.raises(PluginError, match="permission denied for table t") as raised:
        destination(db, url=url).write(ROWS)
    assert raised.value.fatal


def test_dropping_the_table_that_the_settings_name_is_fatal(db):
    running = destination(db, table="t")
    db("DROP TABLE t")
    with pytest.raises(PluginError, match='no table "t"') as raised:
        running.write(ROWS)
    assert raised.value.fatal
