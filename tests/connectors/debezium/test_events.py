"""What becomes of each kind of event, and of each kind of failure."""

import logging

import pytest

from headrace.client import Plugin, PluginError
from headrace.testing import eventually
from tests.support.debezium import NO_SNAPSHOT
from tests.support.plugins import builtin
from tests.support.postgres import TOASTED, ids, outline

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("debezium")]


def test_a_truncate_stops_the_pipeline(db):
    source = db.source(NO_SNAPSHOT)
    for statement in ("INSERT INTO t VALUES (1, 1)", "TRUNCATE t", "INSERT INTO t VALUES (2, 2)"):
        db(statement)
    assert ids(source.read(1)) == [1]
    with pytest.raises(PluginError, match=r't" was truncated.*ignoreTerminate'):
        source.read(1)


def test_drops_and_renames_of_captured_tables(maria, caplog):
    caplog.set_level(logging.INFO)
    for name in ("t", "u", "other"):
        maria(f"CREATE TABLE {name} (id int PRIMARY KEY)")
    source = maria.source(
        NO_SNAPSHOT | {"table.include.list": r".*\.[tu]", "ignoreTerminate": True}
    )
    for statement in (
        "RENAME TABLE other TO x",
        "DROP TABLE x",
        "RENAME TABLE u TO y",
        "DROP TABLE t",
    ):
        maria(statement)
    maria("CREATE TABLE t (id int PRIMARY KEY)")
    maria("INSERT INTO t VALUES (1)")
    assert ids(source.read(1)) == [1]
    maria(f"DROP DATABASE {maria.name}")
    eventually(lambda: "the database" in caplog.text)
    assert [message for message in caplog.messages if "going on" in message] == [
        'the table "u" was renamed; going on',
        'the table "t" was dropped; going on',
        f'the database "{maria.name}" was dropped; going on',
    ]


def test_values_that_postgres_does_not_log(pg):
    large = {
        "text": TOASTED,
        "bytea": f"{TOASTED}::bytea",
        "jsonb": f"jsonb_build_object('a', {TOASTED})",
        "int[]": "(SELECT array_agg(hashtext(n::text)) FROM generate_series(1, 9000) n)",
    }
    columns = ", ".join(f'"{kind}" {kind}' for kind in large)
    pg(f"CREATE TABLE t (id numeric PRIMARY KEY, n int NOT NULL DEFAULT 7, {columns})")
    pg("CREATE TABLE whole (id int PRIMARY KEY, n int); ALTER TABLE whole REPLICA IDENTITY FULL")
    pg(f"INSERT INTO t VALUES (1, 1, {', '.join(large.values())})")
    source = pg.source({"onRecordFail": "DLQ"})
    row = source.read(1)[0].after
    pg("UPDATE t SET n = 2; UPDATE t SET id = 2")
    assert outline(source.read(3)) == [
        ("update", {"id": 1}, None, {"id": 1, "n": 2}),
        ("delete", {"id": 1}, {"id": 1}, None),
        ("create", {"id": 2}, None, row | {"id": 2, "n": 2}),
    ]
    pg("INSERT INTO whole VALUES (1, 5); DELETE FROM t; DELETE FROM whole")
    assert [record.before for record in source.read(3)] == [None, {"id": 2}, {"id": 1, "n": 5}]

    pg("CREATE TABLE ix (id int PRIMARY KEY, u int NOT NULL UNIQUE, a int[], b text[])")
    pg("ALTER TABLE ix REPLICA IDENTITY USING INDEX ix_u_key")
    pg("INSERT INTO ix VALUES (1, 7, '{NULL}'); UPDATE ix SET id = 2; DELETE FROM ix")
    assert [record.key for record in source.read(3)] == [{"u": 7}] * 3
    pg("INSERT INTO ix VALUES (1, 1, '{{1}}', NULL), (2, 2, NULL, '{{x}}'), (3, 3, '{NULL}', NULL)")
    reasons = [record.metadata.get("headrace.error", "")[-31:] for record in source.read(3)]
    assert reasons == [f'"{name}" has more than one dimension' for name in "ab"] + [""]


def test_a_uuid_column_and_a_missing_right_on_mariadb(maria):
    maria("CREATE TABLE t (id uuid PRIMARY KEY) SELECT uuid() id")
    source = maria.source()
    with pytest.raises(PluginError, match=r'UUIDs of the column ".*\.t\.id"'):
        source.read(1)
    user = f"{maria.name}@'127.0.0.1'"
    maria(f"GRANT SELECT, RELOAD, BINLOG MONITOR ON *.* TO {user} IDENTIFIED BY 'battery-staple'")
    login = {"database.user": maria.name, "database.password": "battery-staple"}
    with pytest.raises(PluginError, match="REPLICATION SLAVE"):
        maria.source(NO_SNAPSHOT | login | {"ignoreResume": True}).read(1)


def test_transforms_and_another_snapshot_mode_are_passed_on(pg):
    pg("CREATE TABLE t (id int PRIMARY KEY, d date); INSERT INTO t VALUES (1, '2027-01-02')")
    flatten = "io.debezium.transforms.ExtractNewRecordState"
    source = pg.source({"snapshot.mode": "always", "transforms": "a", "transforms.a.type": flatten})
    (record,) = source.read(1)
    assert (record.collection, str(record.after["d"])) == ("headrace.public.t", "2027-01-02")
    pg("DELETE FROM t")
    assert outline(source.read(1)) == [("delete", {"id": 1}, None, None)]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"database.password": "battery-staple"}, "password authentication failed"),
        ({"max.batch.size": "many"}, 'setting "max.batch.size"'),
        ({"database.port": 1, "disableReconnect": True}, "unavailable.*disableReconnect"),
    ],
)
def test_failures_name_their_cause(pg, more, message, caplog):
    caplog.set_level(logging.INFO)
    with pytest.raises(PluginError, match=message) as failure:
        pg.source({"snapshot.fetch.sze": 9} | more)
    assert failure.value.fatal
    assert 'did you mean "snapshot.fetch.size"' in caplog.text
    assert "Traceback" not in caplog.text


def test_a_misspelled_filter_is_refused(pg):
    with pytest.raises(PluginError, match=r'inclde.*did you mean "table\.include\.list"'):
        pg.source({"table.inclde.list": "t"})


def test_deleting_the_connector_drops_its_slot(pg):
    pg("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", pg.slot)
    with Plugin(builtin("debezium"), "source") as plugin:
        plugin.on_deleted(pg.settings())
    assert pg.slot_has("active") is None
