import time

import pytest
from cassandra import OperationTimedOut

from headrace import Batch, Operation, Retry
from headrace.record import READ_AT
from tests.support.cassandra import change

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]

CREATE, UPDATE, DELETE = Operation.CREATE, Operation.UPDATE, Operation.DELETE


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("list<int>", {}),
        ("frozen<list<int>>", {"writeTime": "{{ .Metadata.at }}", "writeTimeUnit": "ms"}),
    ],
    ids=["read time", "given time"],
)
def test_the_last_change_wins_within_one_millisecond_also_on_a_replay(table, kind, settings):
    target = table(f"(id int PRIMARY KEY, v {kind}, w int)", settings)
    steps = [
        (CREATE, {"v": [1], "w": 1}),
        (DELETE, None),
        (CREATE, {"v": [2]}),
        (UPDATE, {"v": [3]}),
    ]
    for _ in range(2):
        metadata = {"at": "1790000000000", READ_AT: str(time.time_ns())}
        records = [
            change(op, {"id": n}, after, metadata=metadata)
            for n in range(1000)
            for op, after in steps
        ]
        assert not any(target.write(records))
        assert target.select("id, v, w") == [(n, [3], None) for n in range(1000)]
        target.restart()


def test_a_list_is_not_doubled_by_a_retry_or_a_given_time(table):
    target = table("(id int PRIMARY KEY, v list<int>)")
    batch = Batch.of([change(after={"id": 1, "v": [1]}, metadata={READ_AT: str(time.time_ns())})])
    with target.in_process() as destination:
        finish = destination._sender.finish

        def lose_the_answer():
            finish()
            destination._sender.finish = finish
            raise OperationTimedOut

        destination._sender.finish = lose_the_answer
        with pytest.raises(Retry):
            destination.write(batch)
        destination.write(batch)
    assert target.select() == [(1, [1])]
    timed = table("(id int PRIMARY KEY, v list<int>)", {"writeTime": "{{ .Metadata.at }}"})
    assert "would double" in timed.write(batch)[0]


def test_a_changed_key_keeps_its_place_among_changes_that_share_a_given_time(table):
    settings = {"writeTime": "{{ .Metadata.at }}", "writeTimeUnit": "ms"}
    target, at = table("(id int PRIMARY KEY, v int)", settings), {"at": "1790000000000"}
    records = [
        change(CREATE, after={"id": 1, "v": 1}, metadata=at),
        change(UPDATE, after={"id": 1, "v": 2}, metadata=at),
        change(UPDATE, before={"id": 1}, after={"id": 2, "v": 3}, metadata=at),
        change(UPDATE, before={"id": 3}, after={"id": 4, "v": 4}, metadata=at),
        change(CREATE, after={"id": 3, "v": 5}, metadata=at),
    ]
    assert not any(target.write(records))
    assert target.select() == [(2, 3), (3, 5), (4, 4)]


def test_a_record_read_earlier_loses_to_one_read_later_by_another_host(table):
    target, now = table("(id int PRIMARY KEY, v text)"), time.time_ns()
    for text, read_at in (("later", now), ("earlier", now - 10**9)):
        target.restart()
        target.write([change(after={"id": 1, "v": text}, metadata={READ_AT: str(read_at)})])
    assert target.select("v, writetime(v)") == [("later", now // 1000)]


def test_ttl_and_write_time_from_the_record_do_not_disarm_a_delete(table):
    options = {
        "ttl": "{{ .Payload.After.ttl }}",
        "writeTime": "{{ .Payload.After.at }}",
        "columns.ttl": "-",
        "columns.at": "-",
    }
    target = table("(id int PRIMARY KEY, v int)", options)
    row = {"v": 1, "ttl": "1h", "at": "2026-01-01T00:00:00.000007Z"}
    rows = [
        row | {"id": 1},
        row | {"id": 2},
        row | {"id": 3, "ttl": -1},
        row | {"id": 4, "at": 17},
        {"id": 5},
    ]
    answers = target.write([*(change(after=one) for one in rows), change(DELETE, key={"id": 2})])
    assert list(map(bool, answers)) == [False, False, True, True, True, False]
    assert target.select("id, ttl(v), writetime(v)") == [
        (1, pytest.approx(3600, abs=30), 1767225600000007)
    ]


def test_a_tables_own_options_go_before_the_general_ones(table):
    default = table("(id int PRIMARY KEY, v int) WITH default_time_to_live = 500")
    default.write([change(after={"id": 1, "v": 1})])
    default.settings |= {"ttl": "100", f"tables.{default.name}.ttl": "9000"}
    default.restart()
    default.write([change(after={"id": 2, "v": 1})])
    assert default.select("id, ttl(v)") == [
        (1, pytest.approx(500, abs=30)),
        (2, pytest.approx(9000, abs=30)),
    ]
