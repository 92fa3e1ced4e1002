"""Names, keys and constraints."""

import pytest
from psycopg.conninfo import make_conninfo

from headrace.client import PluginError
from tests.support.postgres_destination import CREATE, DELETE, UPDATE, change, destination

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]


def expect(answers, *words):
    """A word of each reason, or nothing for a record that was written."""
    assert [
        word if word and word in answer else answer
        for answer, word in zip(answers, words, strict=True)
    ] == list(words)


def test_names_are_looked_up_and_never_become_syntax(target):
    odd = 't"; DROP TABLE t; -- $1 %s'
    target("CREATE SCHEMA sales; CREATE TABLE sales.order_items (unit_price int)")
    target('CREATE TABLE t (v int); CREATE TABLE "t""; DROP TABLE t; -- $1 %s" ("v"") $2" int)')
    records = [
        change(after={"Unit-Price": 1}, table="sales.order-items"),
        change(after={"unit_price": 2}, table='"sales"."order_items"'),
        *[change(after={'v") $2': 3}, table=odd)] * 2,
        change(after={"v": 1, "V": 2}),
        change(after={"v": 1}, table="order_items"),
        change(after={"relname": "x"}, table="pg_class"),
        change(after={"v": 1}, table="a\0b"),
        change(after={"v": 1}, table=""),
        change(after=b"not an object"),
    ]
    missing = ["no table"] * 3
    expect(target.write(records), "", "", "", "", "only one", *missing, "collection", "JSON object")
    assert target("TABLE sales.order_items") == [(1,), (2,)]
    assert target('TABLE "t""; DROP TABLE t; -- $1 %s"') == [(3,), (3,)]
    assert target("TABLE t") == []


def test_a_missing_table_or_column_rejects_until_it_is_there(target):
    records = [change(key=1, after={"v": 1}), change(key=2, after={"v": 2, "w": None})]
    expect(target.write(records), 'no table "t"', 'no table "t"')
    target("CREATE TABLE t (id int PRIMARY KEY, v int)")
    expect(target.write(records), "", 'field "w" has no column')
    target("ALTER TABLE t ADD w int")
    expect(target.write(records), "", "")


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"table": "absent"}, 'no table "absent"'),
        ({"table": "t", "key": "absent"}, 'lacks "absent"'),
        ({"table": "fleeting"}, "SET LOGGED"),
    ],
)
def test_a_table_that_the_settings_name_must_be_fit(db, settings, complaint):
    db("CREATE UNLOGGED TABLE fleeting (v int)")
    with pytest.raises(PluginError, match=complaint) as raised:
        destination(db, **settings)
    assert raised.value.fatal


def test_the_setting_key_and_raw_keys(empty_db):
    empty_db("CREATE TABLE t_a (id serial PRIMARY KEY, line text UNIQUE, kind text)")
    write = destination(empty_db, table="t_{{ .Metadata.kind }}", key="line").write
    records = [change(key=b"%d" % n, after={"kind": "a"}) for n in range(3)]
    records += [change(DELETE, key=b"1"), change(after={"kind": "a"})]
    for record in records:
        record.metadata["kind"] = "a"
    assert not any(write(records[:3]))
    expect(write(records), "", "", "", "", '"line"')
    assert empty_db("SELECT id, line FROM t_a ORDER BY id") == [(1, "0"), (3, "2")]
    assert empty_db("SELECT nextval('t_a_id_seq')") == [(4,)]  # the replay took no numbers


def test_keys_are_whole(target):
    target(
        "CREATE TABLE t (a int, b text, v int, PRIMARY KEY (a, b));"
        "CREATE TABLE u (id int PRIMARY KEY)"
    )
    records = [
        change(key=b"line 1", after={"a": "1", "b": "x", "v": 1}),
        change(key={"a": 1}, after={"b": "y"}),
        change(key={"a": 1}, after={"v": 2}),
        change(key={"a": 1, "b": "x", "v": 1}, after={}),
        change(key={"a": 1, "b": "z"}, after={"a": 2}),
        change(key=b"line 2", after={}, table="u"),
        *[change(key=n, after={}, table="u") for n in (7, 8)],
        change(DELETE, key=b"7", table="u"),
    ]
    expect(target.write(records), "", "", '"b"', "would merge", "another", '"id"', "", "", "")
    assert target("TABLE t ORDER BY b") == [(1, "x", 1), (1, "y", None)]
    assert target("TABLE u") == [(8,)]


def test_partial_updates_full_images_and_changed_keys(target):
    target("CREATE TABLE t (id int PRIMARY KEY, big text NOT NULL, v int DEFAULT 5)")
    target("INSERT INTO t SELECT n, 'kept', 0 FROM generate_series(1, 4) n")
    history = [
        *[change(UPDATE, n, {"v": n}) for n in (1, 2)],
        change(UPDATE, 3, {"big": "new"}, full=True),
        change(UPDATE, 9, {"v": 9}, before={"id": 4}),
        change(UPDATE, 5, {"v": 5}),
    ]
    for _ in range(2):
        expect(target.write(history), "", "", "", "", '"big"')
        rows = [(1, "kept", 1), (2, "kept", 2), (3, "new", None), (9, "kept", 9)]
        assert target("TABLE t ORDER BY id") == rows


def test_a_key_that_changes_only_to_python_keeps_its_row(target):
    target(
        "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    )
    target(
        "CREATE TABLE t (id text COLLATE blind PRIMARY KEY, v int); INSERT INTO t VALUES ('a', 1)"
    )
    expect(target.write([change(UPDATE, {"id": "A"}, {}, before={"id": "a"})]), "")
    assert target("TABLE t") == [("A", 1)]


def test_keyless_changes_match_one_row_even_across_partitions(target):
    target(
        "CREATE TABLE t (a int, b int, j json) PARTITION BY LIST (a);"
        "CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);"
        "CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2, 3)"
    )
    row = {"a": 1, "b": None, "j": '{"x": 1}'}
    records = [
        *[change(after=row)] * 3,
        change(after={"a": 2}),
        change(DELETE, before=row),
        change(UPDATE, before=row, after={"a": 3}),
        change(UPDATE, after={"a": 3}),
        change(UPDATE, before={"a": 9}, after={"a": 8}),
        change(after={"a": 9}),
    ]
    expect(target.write(records), *[""] * 6, '"before"', '"before"', "no partition")
    assert target("SELECT a, j FROM t ORDER BY a") == [(1, {"x": 1}), (2, None), (3, {"x": 1})]


def test_generated_and_identity_columns(target):
    target(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int,"
        " n int GENERATED ALWAYS AS IDENTITY, twice int GENERATED ALWAYS AS (2 * v) STORED)"
    )
    records = [
        change(key=7, after={"v": 1, "n": 70}),
        change(UPDATE, 7, {"v": 2, "n": 70}),
        change(UPDATE, 7, {"n": 71}),
        change(UPDATE, 7, {"twice": 0}),
        change(UPDATE, 8, {"v": 3}, before={"id": 7}, full=True),
        change(after={"v": 4}),
    ]
    expect(target.write(records), "", "", 'field "n"', 'field "twice"', "", 'field "id"')
    assert target("TABLE t") == [(8, 3, 70, 6)]


@pytest.mark.parametrize("when", ["", "DEFERRABLE INITIALLY DEFERRED"])
def test_constraints_reject_only_the_record_at_fault(target, when):
    target(
        f"CREATE TABLE p (id int PRIMARY KEY, u int UNIQUE {when}, CONSTRAINT small CHECK (u < 9));"
        f"CREATE TABLE t (id int PRIMARY KEY, p int REFERENCES p {when})"
    )
    records = [
        change(key=1, after={"p": None}),
        change(key=1, after={"u": 1}, table="p"),
        change(key=2, after={"p": 1}),
        change(key=3, after={"p": 2}),
        change(key=2, after={"u": 2}, table="p"),
        change(key=3, after={"u": 2}, table="p"),
        change(key=4, after={"u": 9}, table="p"),
        change(DELETE, 2),
        change(DELETE, 1, table="p"),
    ]
    expect(target.write(records), "", "", "", "t_p_fkey", "", "p_u_key", "small", "", "")
    assert (target("TABLE p"), target("TABLE t")) == ([(2, 2)], [(1, None)])


def test_a_replica_can_switch_foreign_keys_off(db):
    db("CREATE TABLE child (id int PRIMARY KEY, t int REFERENCES t)")
    url = make_conninfo(db.url, options="-csession_replication_role=replica")
    expect(destination(db, url=url).write([change(key=1, after={"t": 1}, table="child")]), "")


def test_triggers_see_each_change_once_and_may_refuse_it(target):
    target(
        """
        CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE seen (n serial, what text);
        CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          IF NEW.v < 0 THEN RAISE 'no debts' USING ERRCODE = 'U0001'; END IF;
          IF NEW = OLD THEN RETURN NULL; END IF;
          INSERT INTO seen (what) VALUES (TG_OP || NEW.v); RETURN NEW;
        END $$;
        CREATE TRIGGER watch BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION watch()
        """
    )
    expect(
        target.write([change(key=1, after={"v": v}) for v in (1, 2, 2, -1, 3)]),
        "",
        "",
        "",
        "no debts",
        "",
    )
    assert target("SELECT what FROM seen ORDER BY n") == [("INSERT1",), ("UPDATE2",), ("UPDATE3",)]


def test_a_replay_converges_from_any_point_despite_constraints(target):
    target(
        "CREATE TABLE p (id int PRIMARY KEY, email text NOT NULL UNIQUE, v int);"
        "CREATE TABLE t (id int PRIMARY KEY, p int REFERENCES p)"
    )

    def parent(operation, key, email):
        return change(operation, key, {"email": email, "v": key}, table="p")

    history = [
        *(parent(CREATE, 1, "a"), parent(UPDATE, 1, "b"), parent(CREATE, 2, "a")),
        *(parent(CREATE, 3, "c"), change(key=1, after={"p": 3}), change(DELETE, 1)),
        *(change(UPDATE, 3, {"v": 0}, table="p"), change(DELETE, 3, table="p")),
        *(change(DELETE, 2, table="p"), parent(CREATE, 2, "a"), change(key=2, after={"p": 2})),
    ]
    for start in range(len(history)):
        assert not any(target.write(history[start:]))
        assert target("TABLE p ORDER BY id") == [(1, "b", 1), (2, "a", 2)]
        assert target("TABLE t") == [(2, 2)]

    # A collision stands if a later record leaves any of its fields alone.
    expect(
        target.write([parent(UPDATE, 1, "a"), change(UPDATE, 1, {"email": "z"}, table="p")]),
        "p_email_key",
        "",
    )
