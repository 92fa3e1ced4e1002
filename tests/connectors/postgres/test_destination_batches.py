"""A batch leaves the tables as its records would one by one."""

from random import Random

import pytest

from tests.support.postgres_destination import CREATE, DELETE, UPDATE, change, destination

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]

# Each has the tables `t` and `u`.
TWINS = "CREATE TABLE t ({0}); CREATE TABLE u ({0})".format
SCHEMAS = {
    "plain": TWINS("id int PRIMARY KEY, a int DEFAULT 7, b text"),
    "not null": TWINS("id int PRIMARY KEY, a int NOT NULL, b text"),
    "check": TWINS("id int PRIMARY KEY, a int DEFAULT 0, b text, CHECK (a::text <> b)"),
    "parsed by the server": TWINS("id int PRIMARY KEY, a int, b bit varying"),
    "unique": TWINS("id int PRIMARY KEY, a int UNIQUE, b text"),
    "unique, not null": TWINS("id int PRIMARY KEY, a int UNIQUE, b text NOT NULL"),
    "deferrable": TWINS("id int PRIMARY KEY DEFERRABLE, a int UNIQUE DEFERRABLE, b text"),
    "numeric key": TWINS("id numeric PRIMARY KEY, a int, b text"),
    "composite key": TWINS("id int, a int, b text, PRIMARY KEY (id, a)"),
    "no index": TWINS("id int, a int, b text"),
    "foreign keys": """
        CREATE TABLE t (id int PRIMARY KEY, a int, b text);
        CREATE TABLE u (id int PRIMARY KEY, a int REFERENCES t ON DELETE CASCADE, b text)""",
    "tree": """
        CREATE TABLE t (id int PRIMARY KEY, a int REFERENCES t, b text);
        CREATE TABLE u (LIKE t INCLUDING ALL)""",
    "partitions": """
        CREATE TABLE t (id int PRIMARY KEY, a int, b text) PARTITION BY RANGE (id);
        CREATE TABLE u PARTITION OF t FOR VALUES FROM (0) TO (2);
        CREATE TABLE v PARTITION OF t FOR VALUES FROM (2) TO (4); CREATE UNIQUE INDEX ON v (a)""",
}
# A collision is let pass if a later record of the batch overwrites it.
MAY_PASS = ("unique constraint", "foreign key", "not-null")


def random_change(random, is_tidy):
    def row():
        fields = {"a": random.choice([0, 1, 2, 3, None]), "b": random.choice(["0", "1", "2"])}
        return {name: value for name, value in fields.items() if random.random() < 0.8}

    operation = random.choice([CREATE, UPDATE, UPDATE, DELETE])
    number = random.randrange(5)
    key, before = {"id": random.choice([number, number, str(number), float(number)])}, None
    if not is_tidy and random.random() < 0.3:
        key, before = random.choice([key, None]), row() | {"id": random.randrange(5)}
    table = "u" if random.random() < 0.3 else "t"
    return change(operation, key, row(), before, table, full=random.random() < 0.15)


@pytest.mark.parametrize("schema", SCHEMAS)
def test_a_batch_gives_the_same_tables_as_its_records_one_by_one(target, schema):
    target(SCHEMAS[schema])
    random = Random(schema)

    def outcome(start, batches):
        target("DELETE FROM u; DELETE FROM t")
        target.write(start)
        answers = [answer for batch in batches for answer in target.write(batch)]
        return answers, [target(f"SELECT * FROM {name} ORDER BY 1, 2, 3") for name in "tu"]

    for turn in range(16):
        start = [random_change(random, True) for _ in range(8)]
        records = [random_change(random, turn % 4) for _ in range(random.choice([3, 6, 30]))]
        reasons, tables = outcome(start, [[record] for record in records])
        # Without the rejected records, the batch is written in bulk to its end.
        good = [record for record, reason in zip(records, reasons, strict=True) if not reason]
        assert outcome(start, [good] if good else []) == ([""] * len(good), tables), records
        batch_reasons, batch_tables = outcome(start, [records])
        assert batch_tables == tables, records
        for alone, together in zip(reasons, batch_reasons, strict=True):
            assert together == alone or (not together and any(word in alone for word in MAY_PASS))


def test_a_large_batch_with_hot_keys_and_a_few_bad_records(target):
    target("CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v % 1000 <> 1))")
    answers = target.write([change(UPDATE, n % 700, {"v": n}) for n in range(5000)])
    assert [n for n, answer in enumerate(answers) if answer] == list(range(1, 5000, 1000))
    assert target("SELECT v FROM t ORDER BY v") == [(n,) for n in range(4300, 5000)]


@pytest.mark.parametrize("index", ["PRIMARY KEY", ""])
def test_creates_of_rows_that_are_there_already_are_upserts(empty_db, index):
    empty_db(f"CREATE TABLE t (id int {index}, v int, w int NOT NULL)")
    write = destination(empty_db).write
    assert not any(write([change(key=n, after={"v": 0, "w": 0}) for n in range(1500, 3000)]))
    assert not any(write([change(key=n, after={"v": 1, "w": 1}) for n in range(3000)]))
    assert not any(write([change(key=n, after={"v": 2}) for n in range(3000)]))
    assert empty_db("SELECT v, w, count(*) FROM t GROUP BY v, w") == [(2, 1, 3000)]


def test_more_kinds_of_statement_than_are_kept_prepared(target):
    target(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'c{n} int' for n in range(300))})")
    for value in (1, 2):
        assert not any(target.write([change(key=n, after={f"c{n}": value}) for n in range(300)]))
    assert target("SELECT count(*), sum(c0), sum(c299) FROM t") == [(300, 2, 2)]
