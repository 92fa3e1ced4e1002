"""Which tables are read, and what is refused."""

import pytest

from headrace.client import PluginError
from tests.support.postgres import TOASTED, outline

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]


def refusal(db, tables="t", more=()):
    with pytest.raises(PluginError) as raised:
        db.source(tables, more).read(1)
    assert raised.value.fatal
    return str(raised.value)


def test_names_as_people_type_them(empty_db):
    names = ['"Orders"', '"a.b"', '"S"."it\'s ""x"""', "sales.one", "sales.two"]
    empty_db('CREATE SCHEMA "S"; CREATE SCHEMA sales')
    for name in names:
        empty_db(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)")
    typed = ", ".join(["orders", *names[1:3], "SALES.*"])
    source = empty_db.source(typed, {"logrepl.publicationName": "P \"1', x"})
    for name in names:
        empty_db(f"INSERT INTO {name} VALUES (2)")
    collections = ["Orders", "a.b", 'S.it\'s "x"', "sales.one", "sales.two"]
    assert [record.collection for record in source.read(10)] == collections * 2


def test_a_table_without_identity_is_never_published(db):
    db("CREATE TABLE bare (n int); INSERT INTO bare VALUES (1)")
    fix = refusal(db, "*").partition("run: ")[2]
    db("UPDATE bare SET n = 2")
    assert db("SELECT 1 FROM pg_publication") == []
    db(fix)
    assert db.source("*").read(1)[0].after == {"n": 2}


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("ALTER TABLE t RENAME TO tt", 'there is no table "t"'),
        ("ALTER TABLE t SET UNLOGGED", "SET LOGGED"),
        ("ALTER TABLE t REPLICA IDENTITY NOTHING", "no replica identity"),
        ("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id) DEFERRABLE", "no replica id"),
        ("CREATE PUBLICATION conduitpub", 'ADD TABLE "public"."t"'),
        ("CREATE PUBLICATION conduitpub FOR ALL TABLES WITH (publish = 'insert')", "leaves out"),
        ("CREATE PUBLICATION conduitpub FOR TABLE t WHERE (id > 1)", "only some rows"),
    ],
)
def test_what_would_lose_changes_is_refused(db, setup, message):
    db(setup)
    assert message in refusal(db)


def test_another_pipelines_publication_and_slot_are_left_alone(db):
    db.streaming().stop()
    assert "its own" in refusal(db, more={"logrepl.slotName": "another"})
    assert db.slot_has("true")


def test_partitions_are_one_table_and_heirs_are_not(empty_db):
    empty_db(
        "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);"
        "CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10);"
        "CREATE TABLE t2 PARTITION OF t DEFAULT; INSERT INTO t VALUES (11), (1);"
        "CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (u);"
        "INSERT INTO heir VALUES (5)"
    )
    source = empty_db.source("t, u")
    empty_db("UPDATE heir SET id = 6; UPDATE t SET id = 12 WHERE id = 1")
    records = source.read(4)
    assert {record.collection for record in records} == {"t"}
    assert [(operation, key["id"]) for operation, key, *_ in outline(records)] == [
        ("snapshot", 1),
        ("snapshot", 11),
        ("delete", 1),
        ("create", 12),
    ]


def test_a_new_partition_with_less_identity_nulls_nothing_and_is_refused(empty_db):
    empty_db(
        "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);"
        "ALTER TABLE t REPLICA IDENTITY FULL"
    )
    source = empty_db.streaming()
    empty_db(
        f"CREATE TABLE t1 PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, {TOASTED});"
        "UPDATE t SET id = 2"
    )
    with pytest.raises(PluginError, match="t1 REPLICA IDENTITY FULL"):
        while True:
            (record,) = source.read(1)
            assert not record.after or record.after["v"]
            source.ack_through(record.position)


def test_the_key_is_the_replica_identity(db):
    db("ALTER TABLE t ALTER v SET NOT NULL, ADD UNIQUE (v); INSERT INTO t VALUES (1, 'a')")
    db("ALTER TABLE t REPLICA IDENTITY USING INDEX t_v_key")
    source = db.source()
    db("DELETE FROM t")
    assert [record.key for record in source.read(2)] == [{"v": "a"}] * 2
