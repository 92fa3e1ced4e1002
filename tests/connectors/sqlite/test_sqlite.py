import contextlib
import sqlite3
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from headrace import Batch, Operation, Record, Reject
from headrace.client import PluginError
from headrace.columns import DelimitedRows
from headrace.record import COLLECTION, IMAGE
from headrace.testing import DestinationDriver, RunningDestination, checks_for
from headrace.values import to_text
from headrace_sqlite.destination import SqliteConfig, SqliteDestination
from tests.support.host import query
from tests.support.plugins import builtin

CREATE, UPDATE, DELETE = Operation.CREATE, Operation.UPDATE, Operation.DELETE


class Driver(DestinationDriver):
    command = builtin("sqlite")
    upserts = True
    has_bad_input = True

    def __init__(self, folder):
        self.path = folder / "test.db"
        self.settings = {"path": str(self.path)}

    def rows(self):
        names = [name for (name,) in query(self.path, "SELECT name FROM pragma_table_info('rows')")]
        return [
            dict(zip(names, row, strict=True)) for row in query(self.path, "SELECT * FROM rows")
        ]

    def spoil(self, record):
        record.key["id"] = record.after["id"] = None
        return "id"

    def stored_form(self, value):
        if isinstance(value, bool):
            return int(value)
        return to_text(value) if isinstance(value, list | dict) else value


@pytest.mark.parametrize("check", checks_for(Driver), ids=str)
def test_conformance(check, tmp_path):
    check.run(Driver(tmp_path))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    driver = Driver(tmp_path_factory.mktemp("sqlite"))
    with RunningDestination(driver.command, driver.settings) as destination:
        destination.path = driver.path
        yield destination.start()


@pytest.fixture
def db(running):
    """The running destination, with no table `t`."""
    query(running.path, "DROP TABLE IF EXISTS t")
    running.sql = lambda statement: query(running.path, statement)
    return running


def change(operation=CREATE, key=None, after=None, before=None, table="t", **metadata):
    metadata = {COLLECTION: table} | ({IMAGE: "full"} if metadata.get("full") else {})
    return Record(b"", operation, metadata, key, before, after)


def test_new_columns_keep_each_value_as_it_is(db):
    values = [
        "007",
        "1.10",
        "7",
        7,
        1.5,
        Decimal("1.10"),
        2**64,
        b"\xff",
        None,
        {"a": [1]},
        float("nan"),
    ]
    assert not any(db.write([change(after={"v": value}) for value in values]))
    stored = ["007", "1.10", "7", 7, 1.5, "1.10", str(2**64), b"\xff", None, '{"a":[1]}', "NaN"]
    assert repr(db.sql("SELECT v FROM t")) == repr([(value,) for value in stored])


@pytest.mark.parametrize(
    ("declared", "kept", "refused"),
    [
        (
            "INTEGER",
            {"7": 7, "-3": -3, 2.0: 2, True: 1},
            ["007", "1.10", "2.0", "", "NA", 1.5, " 7", str(2**63), "1_0"],
        ),
        ("REAL", {"1.5": 1.5, "2": 2.0, 3: 3.0}, ["1.10", Decimal("0.30"), 2**53 + 1, "nan", "x"]),
        (
            "DECIMAL(9,2)",
            {"1.5": 1.5, "2027-01-02": "2027-01-02", "": ""},
            ["007", "1.10", "1e5", 10**30],
        ),
        ("TEXT", {"007": "007", 0.1 + 0.2: "0.30000000000000004", 2**64: str(2**64)}, []),
    ],
)
def test_a_typed_column_converts_only_what_it_can_give_back(db, declared, kept, refused):
    db.sql(f"CREATE TABLE t (v {declared})")
    answers = db.write([change(after={"v": value}) for value in [*refused, *kept]])
    assert ['field "v"' in answer for answer in answers] == [True] * len(refused) + [False] * len(
        kept
    )
    assert repr(db.sql("SELECT v FROM t")) == repr([(value,) for value in kept.values()])


def test_columns_are_added_and_matched_without_case(db):
    db.write([change(key={"Id": 1}, after={"a": 1}), change(key={"id": 1}, after={"A": 2, "b": 3})])
    assert db.sql("SELECT Id, a, b FROM t") == [(1, 2, 3)]
    assert "only in case" in db.write([change(key={"id": 1}, after={"x": 1, "X": 2})])[0]


def test_raw_keys_and_payloads_get_columns_of_their_own(db):
    db.write(
        [
            change(key=b"k", after=b"one"),
            change(key=b"k", after=b"two"),
            change(key=b"j", after=b"\xff"),
        ]
    )
    assert db.sql("SELECT _key, _payload FROM t") == [("k", "two"), ("j", b"\xff")]


def test_an_existing_primary_key_is_filled_from_the_payload(db):
    db.sql("CREATE TABLE t (a INTEGER, b TEXT, v NOT NULL, PRIMARY KEY (a, b))")
    answers = db.write(
        [
            change(key=b"line 1", after={"a": "1", "b": "x", "v": "old"}),
            change(key=b"line 2", after={"a": "1", "v": "lacks b"}),
            change(key=b"line 3", after=b"not an object"),
            change(key={"a": 1}, after={"b": "y", "v": None}),
            change(UPDATE, key={"a": 1, "b": "x"}, after={"w": "added"}),
        ]
    )
    assert [answer.removeprefix('table "t": ') for answer in answers] == [
        "",
        'field "b" is part of the primary key, and is missing',
        "the payload is not a JSON object",
        "NOT NULL constraint failed: t.v",
        "",
    ]
    assert db.sql("SELECT * FROM t") == [(1, "x", "old", "added")]


def test_a_key_wider_than_the_primary_key_is_rejected(db):
    db.write([change(key={"a": 1}, after={})])
    assert '"b", so rows would merge' in db.write([change(key={"a": 1, "b": 2}, after={})])[0]


@pytest.mark.parametrize("table", [None, "(a INTEGER, b)", "(a PRIMARY KEY, b)", "(b, A TEXT)"])
@pytest.mark.parametrize("key", [b"%d", b"k,%d", b'{"k":%d}', None])
def test_unsplit_csv_rows_give_the_same_table_as_any_others(db, table, key):
    rows = DelimitedRows(["a", "B"], ",", [f"{n},0{n}" for n in range(70)])
    keys = [key and key % (n % 50) for n in range(70)]
    tables = []
    for afters in (rows, list(rows)):
        db.sql("DROP TABLE IF EXISTS t")
        if table:
            db.sql(f"CREATE TABLE t {table}")
        assert not any(db.write(Batch.uniform([b""] * 70, CREATE, {COLLECTION: "t"}, keys, afters)))
        tables.append(db.sql("SELECT * FROM t"))
    assert tables[0] == tables[1] != []


def test_lines_can_mix_json_and_text(db):
    assert not any(db.write([change(key=b"1", after=b'{"a":1}'), change(key=b"2", after=b"text")]))


def test_a_table_without_a_key_gets_an_index_so_that_replays_converge(db):
    db.sql("CREATE TABLE t (v)")
    for _ in range(2):
        db.write([change(key=b"%d" % n, after={"v": n}) for n in range(3)])
    assert db.sql("SELECT v FROM t") == [(0,), (1,), (2,)]


def test_a_changed_key_moves_the_row_and_a_full_image_clears_the_rest(db):
    history = [
        change(key={"id": 1}, after={"a": "kept"}),
        change(UPDATE, key={"id": 2}, before={"id": 1}, after={"b": "new"}),
        change(key={"id": 3}, after={"a": "x", "b": "y"}),
        change(UPDATE, key={"id": 3}, after={"b": "z"}, full=True),
    ]
    for _ in range(2):
        assert not any(db.write(history))
        assert db.sql("SELECT * FROM t ORDER BY id") == [(2, "kept", "new"), (3, None, "z")]


def test_a_key_that_changes_only_in_case_keeps_its_row(db):
    db.sql("CREATE TABLE t (id TEXT COLLATE NOCASE PRIMARY KEY, v)")
    db.write([change(key={"id": "a"}, after={"v": 1})])
    db.write([change(UPDATE, key={"id": "A"}, before={"id": "a"}, after={})])
    assert db.sql("SELECT * FROM t") == [("A", 1)]


def test_keyless_changes_match_one_row_on_before(db):
    answers = db.write(
        [
            *[change(after={"a": 1, "b": None})] * 3,
            change(UPDATE, before={"a": 1, "b": None}, after={"a": 2}),
            change(DELETE, before={"a": 1, "b": None}),
            change(UPDATE, after={"a": 3}),
            change(DELETE),
            change(UPDATE, before={"a": 9}, after={"a": 8}),
        ]
    )
    assert ['"before"' in answer for answer in answers] == [False] * 5 + [True] * 3
    assert db.sql("SELECT a FROM t") == [(2,), (1,)]


def test_names_from_records_never_become_syntax(db):
    table = 't"; DROP TABLE t; --'
    db.sql("CREATE TABLE t (v)")
    answers = db.write(
        [change(table=name, after={'v") --': 1}) for name in (table, "a\0b", "sqlite_x", "")]
    )
    assert list(map(bool, answers)) == [False, True, True, True]
    assert {("t",), (table,)} <= set(db.sql("SELECT name FROM sqlite_master"))


def test_a_locked_database_is_an_outage_and_not_a_rejection(db):
    with contextlib.closing(sqlite3.connect(db.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        db.send([change(after={"v": 1})])
        assert db._next_message(1.5) is None
    assert db.answers(1) == [""]


def test_the_table_can_be_a_template(tmp_path):
    settings = {"path": str(tmp_path / "new/db"), "table": "t_{{ .Payload.After.kind }}"}
    with RunningDestination(Driver.command, settings) as destination:
        answers = destination.start().write([change(after={"kind": "a"}), change(after={"v": 1})])
    assert ["kind" in answer for answer in answers] == [False, True]
    assert query(tmp_path / "new/db", "SELECT * FROM t_a") == [("a",)]


def test_a_file_that_is_no_database_or_vanishes_is_fatal(tmp_path):
    driver = Driver(tmp_path)
    with RunningDestination(driver.command, driver.settings) as destination:
        destination.start().write([change(after={"v": 1})])
        driver.path.unlink()
        with pytest.raises(PluginError, match=r"test\.db") as raised:
            destination.write([change(after={"v": 2})])
    assert raised.value.fatal
    (tmp_path / "notes").write_text("some text\n" * 100)
    with pytest.raises(PluginError, match="not a database"):
        RunningDestination(driver.command, {"path": str(tmp_path / "notes")}).start()


ids = st.sampled_from([1, 2, "1", "a", "A", None])
rows = st.fixed_dictionaries(
    {}, optional={"id": ids, "a": st.none() | st.integers(0, 2), "b": st.just("007")}
)
keys = st.fixed_dictionaries({"id": ids}) | st.sampled_from([None, b"", b"raw", b'{"id":1}'])
changes = st.builds(
    change, st.sampled_from(Operation), keys, rows, st.none() | rows, full=st.booleans()
)
tidy_changes = st.builds(
    change,
    st.sampled_from(Operation),
    st.fixed_dictionaries({"id": st.sampled_from([1, 2, "1", "a", "A"])}),
    rows.map(lambda row: {name: value for name, value in row.items() if name != "id"}),
    full=st.booleans(),
)
TABLES = [
    "(id PRIMARY KEY, a, b)",
    "(id TEXT COLLATE NOCASE PRIMARY KEY, a, b)",
    "(id INT PRIMARY KEY, a NOT NULL DEFAULT 5, b INT)",
    "(id PRIMARY KEY, a UNIQUE, b)",
    "(id, a, b)",
]


@settings(max_examples=250)
@given(st.sampled_from(TABLES), st.lists(tidy_changes, min_size=2) | st.lists(changes, min_size=2))
@example(TABLES[2], [change(key={"id": 1}, after={"a": None}), change(UPDATE, {"id": 1}, {"a": 1})])
def test_a_batch_gives_the_same_table_as_its_records_one_by_one(tmp_path_factory, table, records):
    def outcome(batches):
        destination = SqliteDestination()
        destination.config = SqliteConfig.parse({"path": str(tmp_path_factory.mktemp("db") / "db")})
        destination.open()
        destination._db.executescript(f"PRAGMA synchronous = OFF; CREATE TABLE t {table}")
        rejected = []
        for start, batch in batches:
            try:
                destination.write(Batch.of(batch))
            except Reject as reject:
                rejected += [start + index for index in reject.reasons]
        destination.teardown()
        return sorted(rejected), sorted(
            map(repr, query(destination.config.path, "SELECT id, a, b FROM t"))
        )

    assert outcome([(0, records)]) == outcome((i, [record]) for i, record in enumerate(records))
