import time

import pytest

from headrace import Batch, Operation
from headrace.client import PluginError
from headrace.record import COLLECTION, IMAGE
from tests.support.cassandra import change

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]

CREATE, UPDATE, DELETE = Operation.CREATE, Operation.UPDATE, Operation.DELETE


def test_the_seeds_row_lands_and_fields_find_their_columns(table):
    target = table(
        "(id int PRIMARY KEY, name text, full_time boolean, salary double, age int)",
        {"columns.years": "age", "columns.note": "-"},
    )
    row = (
        b'{"id": 1, "Name": "john", "full-time": true, "salary": 1000.1, "years": 25, "note": "x"}'
    )
    clash, unknown = {"id": 2, "name": "a", "NAME": "b"}, {"id": 3, "salery": 1}
    answers = target.write(
        [change(key=b"ignored", after=after) for after in (row, clash, unknown, b"text")]
    )
    assert answers == [
        "",
        'field "NAME" is not the only one for the column "name"',
        'field "salery" has no column; did you mean "salary"?',
        "the payload is not a JSON object",
    ]
    assert target.select("id, name, full_time, salary, age") == [(1, "john", True, 1000.1, 25)]


def test_a_column_added_meanwhile_is_found(table, cql):
    target = table("(id int PRIMARY KEY)")
    target.write([change(after={"id": 1})])
    cql.execute(f"ALTER TABLE {target.name} ADD v int")
    assert target.write([change(after={"id": 2, "v": 5})]) == [""]
    cql.execute(f"DROP TABLE {target.name}")
    with pytest.raises(PluginError, match="does not exist"):
        target.write([change(after={"id": 3})])


def test_a_table_that_is_made_again_with_other_types_gets_those(table, cql):
    target = table("(id int PRIMARY KEY, v bigint)")
    target.write([change(after={"id": 1, "v": 1})])
    cql.execute(f"DROP TABLE {target.name}")
    cql.execute(f"CREATE TABLE {target.name} (id int PRIMARY KEY, v double)")
    time.sleep(0.3)
    assert target.write([change(after={"id": 2, "v": 5})]) == [""]
    assert target.select() == [(2, 5.0)]


def test_a_key_that_is_only_spelled_anew_keeps_its_row(table):
    target = table("(id int, price decimal, v int, PRIMARY KEY (id, price))")
    before, after = {"id": 1, "price": "1.0", "v": 1}, {"id": 1, "price": "1.00", "v": 2}
    assert not any(target.write([change(after=before), change(UPDATE, before=before, after=after)]))
    assert target.select("id, v") == [(1, 2)]


def test_a_full_socket_is_not_an_outage(table):
    target = table("(id int PRIMARY KEY, v blob)")
    rows = [change(after={"id": n, "v": bytes(40_000)}) for n in range(600)]
    with target.in_process() as destination:
        destination.write(Batch.of(rows))
    assert len(target.select("id")) == len(rows)


def test_keys(table):
    target = table("(a int, b text, c int, v text, w text, PRIMARY KEY ((a, b), c))")
    row = {"a": 1, "b": "x", "c": 1, "v": "v", "w": "w"}
    answers = target.write(
        [
            change(key={"a": 1}, after=row),
            change(key={"a": "1"}, after=row | {"c": 2}),
            change(after=row | {"c": 3}),
            change(UPDATE, before=row, after=row | {"c": 4}),
            change(DELETE, before=row | {"c": 2, "unknown": 1}),
            change(UPDATE, after={"a": 1, "b": "x", "c": 3, "v": "new"}, metadata={IMAGE: "full"}),
            change(DELETE, key={"a": 1, "b": "x"}),
            change(after=row | {"b": None}),
            change(key={"a": 2}, after=row),
        ]
    )
    assert [answer.split(",")[-1] for answer in answers[6:8]] == [" and is missing", " and is null"]
    assert (any(answers[:6]), "another in the payload" in answers[8]) == (False, True)
    assert target.select("c, v, w") == [(3, "new", None), (4, "v", "w")]


def test_a_raw_key_serves_a_tombstone_or_when_mapped(table):
    target = table("(id int PRIMARY KEY, v text)")
    answers = target.write(
        [
            change(key=b"1", after={"id": 1}),
            change(DELETE, key=b"1"),
            change(key=b"2", after={"v": "x"}),
        ]
    )
    assert (list(map(bool, answers)), target.select()) == ([False, False, True], [])
    mapped = table("(id text PRIMARY KEY, v text)", {"columns._key": "id"})
    assert list(
        map(bool, mapped.write([change(key=key, after={"v": "x"}) for key in (b"k", b"\xff")]))
    ) == [False, True]
    assert mapped.select() == [("k", "x")]


def test_what_the_server_refuses_is_rejected_alone(table):
    target = table("(id text PRIMARY KEY, v text)")
    rows = [
        {"id": "a"},
        {"id": ""},
        {"id": "b"},
        {"id": "k" * 70_000},
        {"id": "c", "v": "x" * 17_000_000},
        {"id": "d", "v": "x" * 1_000_000},
    ]
    assert list(map(bool, target.write([change(after=row) for row in rows]))) == [
        False,
        True,
        False,
        True,
        True,
        False,
    ]
    assert target.select("id") == [("a",), ("b",), ("d",)]


def test_tables_are_chosen_by_metadata_then_setting_then_collection(table, cql):
    one, other = table("(id int PRIMARY KEY)"), table("(id int PRIMARY KEY)", {"table": ""})
    cql.execute("CREATE TABLE counts (id int PRIMARY KEY, n counter)")
    one.write(
        [
            change(after={"id": 1}, metadata={COLLECTION: other.name}),
            change(after={"id": 2}, metadata={"cassandra.table": other.name}),
        ]
    )
    names = [other.name.upper(), "", f'{one.name}" (id) VALUES (9); --', "counts"]
    answers = other.write([change(after={"id": 3}, metadata={COLLECTION: name}) for name in names])
    assert [
        bool(a) and word in a
        for a, word in zip(answers, ("", "collection", "exist", "counters"), strict=True)
    ] == [False, True, True, True]
    assert (one.select(), other.select()) == ([(1,)], [(2,), (3,)])
    with pytest.raises(PluginError, match="counters"):
        table("(id int PRIMARY KEY)", {"table": "counts"})
