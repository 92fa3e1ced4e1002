import contextlib
import itertools
import json
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from cassandra import OperationTimedOut
from cassandra.util import Date, Duration, Time

from headrace import Batch, Operation, Record, Retry
from headrace.client import PluginError
from headrace.record import COLLECTION, IMAGE, READ_AT
from headrace.testing import DestinationDriver, RunningDestination, checks_for, samples
from headrace.values import to_text
from headrace_cassandra.config import CassandraConfig
from headrace_cassandra.destination import CassandraDestination
from headrace_cassandra.names import quote
from tests.services.cassandra import new_keyspace
from tests.support.plugins import as_text, builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]

CREATE, UPDATE, DELETE = Operation.CREATE, Operation.UPDATE, Operation.DELETE
_tables = (f"t{number}" for number in itertools.count())


class Driver(DestinationDriver):
    command = builtin("cassandra")
    upserts = True
    has_bad_input = True
    values = tuple(value for value in samples.VALUES if not isinstance(value, bytes))

    def __init__(self, cassandra, cql):
        self.cql, self.table = cql, next(_tables)
        extra = "".join(f"{quote(name)} text, " for name in self.names)
        cql.execute(f"CREATE TABLE {self.table} (id bigint PRIMARY KEY, {extra} value text)")
        self.settings = {**cassandra.settings, "keyspace": cql.keyspace, "table": self.table}

    def rows(self):
        rows = self.cql.execute(f"SELECT JSON * FROM {self.table}")
        names = {quote(name): name for name in self.names}
        found = ({names.get(k, k): v for k, v in json.loads(row["[json]"]).items()} for row in rows)
        return [{k: v for k, v in row.items() if v is not None or k == "value"} for row in found]

    def spoil(self, record):
        record.key["id"] = record.after["id"] = "four"
        return '"id"'

    def stored_form(self, value):
        return None if value is None else to_text(value)


@pytest.mark.parametrize("check", checks_for(Driver), ids=str)
def test_conformance(check, cassandra, cql):
    check.run(Driver(cassandra, cql))


class Table:
    """A new table, and a destination that writes to it."""

    def __init__(self, cassandra, cql, stack, definition, settings):
        self.cql, self.name = cql, next(_tables)
        cql.execute(f"CREATE TABLE {self.name} {definition}")
        self.settings = as_text(
            {**cassandra.settings, "keyspace": cql.keyspace, "table": self.name, **settings}
        )
        self._stack = stack
        self.restart()

    def restart(self):
        self.destination = self._stack.enter_context(
            RunningDestination(Driver.command, self.settings)
        ).start()
        self.write = self.destination.write

    def select(self, what="*"):
        rows = [tuple(row.values()) for row in self.cql.execute(f"SELECT {what} FROM {self.name}")]
        return sorted(rows, key=lambda row: row[0])


@pytest.fixture
def table(cassandra, cql):
    with contextlib.ExitStack() as stack:
        yield lambda definition, settings=(): Table(
            cassandra, cql, stack, definition, dict(settings)
        )


def change(operation=CREATE, key=None, after=None, before=None, metadata=()):
    return Record(b"", operation, dict(metadata), key, before, after)


V1, V4 = "5b6962dd-3f90-11e9-b210-d663bd873d93", "0f8fad5b-d9cb-469f-a165-70867728950e"
MOMENT = datetime(2027, 1, 2, 3, 4, 5, 6000)
# A type, then what goes in with what comes out, then what is rejected.
TYPES = [
    ("ascii", [("a", "a")], ["é"]),
    (
        "text",
        [("é", "é"), (b"raw", "raw"), (Decimal("1.10"), "1.10"), ({"a": 1}, '{"a":1}')],
        [b"\xff"],
    ),
    ("blob", [(b"\xff", b"\xff"), ("/w==", b"\xff")], ["not base64", 5]),
    ("boolean", [(True, True), ("False", False), (1, True)], ["yes", 2]),
    ("tinyint", [(-128, -128), ("7", 7)], [128, "007", True]),
    ("smallint", [(2**15 - 1, 2**15 - 1)], [2**15]),
    ("int", [(25.0, 25), (Decimal("3"), 3)], [1.7, 2**31, "", "NaN"]),
    ("bigint", [(2**63 - 1, 2**63 - 1), ("-9223372036854775808", -(2**63))], [2**63, 1e18]),
    ("varint", [(10**40, 10**40), (-128, -128), (128, 128), ("0", 0)], [0.5]),
    (
        "decimal",
        [(Decimal("1.10"), Decimal("1.10")), ("-1E+40", Decimal("-1E+40")), (0.1, Decimal("0.1"))],
        ["NaN"],
    ),
    (
        "double",
        [(1000.1, 1000.1), ("1.10", 1.1), (3, 3.0), ("-Infinity", float("-inf"))],
        [2**53 + 1, "x"],
    ),
    ("float", [(0.5, 0.5), (1000.1, 1000.0999755859375)], [0.1234567891, 1e39]),
    ("uuid", [(V4, UUID(V4)), (UUID(V1), UUID(V1))], ["x"]),
    ("timeuuid", [(V1, UUID(V1))], [V4]),
    ("inet", [("10.0.0.1", "10.0.0.1"), ("::1", "::1")], ["host"]),
    (
        "date",
        [(date(1, 1, 1), Date(date(1, 1, 1))), ("2027-01-02", Date("2027-01-02"))],
        ["01/02/2027", MOMENT, 5],
    ),
    (
        "time",
        [(MOMENT.time(), Time("03:04:05.006")), ("03:04:05.123456789", Time("03:04:05.123456789"))],
        ["25:00", "03:04Z"],
    ),
    (
        "timestamp",
        [
            (MOMENT.replace(tzinfo=UTC), MOMENT),
            ("2027-01-02T04:04:05.006+01:00", MOMENT),
            (1000, datetime(1970, 1, 1, 0, 0, 1)),
        ],
        [MOMENT, "2027-01-02T03:04:05.000001Z", "2027-01-02T03:04:05.000000001Z"],
    ),
    (
        "duration",
        [
            ("1y2mo3d4h", Duration(14, 3, 4 * 3600 * 10**9)),
            ("-P1WT0.5S", Duration(0, -7, -(5 * 10**8))),
            (timedelta(days=1, microseconds=1), Duration(0, 1, 1000)),
        ],
        ["1.5mo", 5, "soon"],
    ),
    ("list<int>", [([2, "1"], [2, 1]), ("[3]", [3])], [[None], ["x"], 5]),
    ("set<text>", [(["b", "a", "b"], {"a", "b"})], [{"a": 1}]),
    (
        "map<int, frozen<list<double>>>",
        [({"1": [0.5]}, {1: [0.5]})],
        [{"x": []}, {"1": [], "1.0": []}],
    ),
    ("frozen<tuple<int, text>>", [([1, None], (1, None))], [[1]]),
    (
        "frozen<address>",
        [({"Street": "x", "zip-code": "7"}, ("x", 7)), ({}, (None, None))],
        [{"city": "y"}],
    ),
    ("address", [({"street": "x"}, ("x", None))], [{"zip_code": "x"}]),
    (
        "vector<float, 2>",
        [([0.5, 1.0], [0.5, 1.0]), ([1, "2"], [1.0, 2.0])],
        [[1.0], [0.1234567891, 1.0]],
    ),
    ("vector<text, 2>", [(["a", "b" * 200], ["a", "b" * 200])], [["a", None]]),
]


def test_every_type(table, cql):
    cql.execute("CREATE TYPE address (street text, zip_code int)")
    columns = ", ".join(f"c{number} {kind}" for number, (kind, _, _) in enumerate(TYPES))
    target, ids = table(f"(id int PRIMARY KEY, {columns})"), itertools.count()
    for number, (kind, kept, refused) in enumerate(TYPES):
        rows = [
            {"id": next(ids), f"c{number}": value}
            for value in [*refused, *(pair[0] for pair in kept)]
        ]
        answers = target.write([change(after=row) for row in rows])
        named = [
            answer.startswith(f'field "c{number}" ({kind}) ') for answer in answers[: len(refused)]
        ]
        assert (named, answers[len(refused) :]) == ([True] * len(refused), [""] * len(kept)), (
            kind,
            answers,
        )
        stored = [value for id_, value in target.select(f"id, c{number}") if id_ >= rows[0]["id"]]
        assert stored == [pair[1] for pair in kept], kind
        assert kind != "decimal" or str(stored[0]) == "1.10"


def test_frozen_sets_in_keys_are_in_the_servers_order(table, cql):
    target = table("(id frozen<list<frozen<set<int>>>> PRIMARY KEY, v int)")
    target.write([change(after={"id": [[3, -1, 2]], "v": 1})])
    assert cql.execute(f"SELECT v FROM {target.name} WHERE id = [{{-1, 2, 3}}]").one() == {"v": 1}


def test_rounding_and_a_zone_can_be_asked_for(table):
    target = table(
        "(id int PRIMARY KEY, at timestamp, f float)",
        {"allowRounding": True, "timeZone": "Europe/Paris"},
    )
    times = ["2027-01-02T04:04:05.006789", "2026-10-25T02:30:00"]
    answers = target.write([change(after={"id": 1, "at": at, "f": 0.1234567891}) for at in times])
    assert (answers[0], "change of the clocks" in answers[1]) == ("", True)
    assert target.select("at, f") == [(MOMENT, pytest.approx(0.1234567891))]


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
    config = CassandraConfig.parse(target.settings)
    destination = CassandraDestination()
    destination.config = config
    destination.configure(config)
    destination.open()
    batch = Batch.of([change(after={"id": 1, "v": [1]}, metadata={READ_AT: str(time.time_ns())})])
    finish = destination._sender.finish

    def lose_the_answer():
        finish()
        destination._sender.finish = finish
        raise OperationTimedOut

    destination._sender.finish = lose_the_answer
    with pytest.raises(Retry):
        destination.write(batch)
    destination.write(batch)
    destination.teardown()
    assert target.select() == [(1, [1])]
    timed = table("(id int PRIMARY KEY, v list<int>)", {"writeTime": "{{ .Metadata.at }}"})
    assert "would double" in timed.write(batch)[0]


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


def test_batches_stay_under_the_servers_size_threshold(own_cassandra):
    session = own_cassandra.connect()
    new_keyspace(session)
    with contextlib.ExitStack() as stack:
        stack.callback(session.cluster.shutdown)
        target = Table(
            own_cassandra,
            session,
            stack,
            "(id int, n int, t text, l list<int>, m map<text, int>, PRIMARY KEY (id, n))",
            {},
        )
        for fields in ({}, {"t": "x" * 300}, {"l": list(range(10)), "m": {"a": 1}}):
            assert not any(
                target.write([change(after={"id": n, "n": n, **fields}) for n in range(500)])
            )
    assert (
        f"{session.keyspace}.{target.name}] is of size"
        not in (own_cassandra.folder / "server.log").read_text()
    )


def test_login_and_tls(own_cassandra):
    def start(**more):
        settings = {**own_cassandra.settings, "keyspace": "system_traces"}
        settings |= {name.replace("_", "."): str(value) for name, value in more.items()}
        with RunningDestination(Driver.command, settings) as destination:
            destination.start().stop()

    start(tls_enabled=True, tls_caFile=own_cassandra.certificates.ca_file, localDc="datacenter1")
    faults = [
        ("incorrect", {"auth_basic_password": "not-the-one"}),
        (
            "requires authentication",
            {"auth_mechanism": "", "auth_basic_username": "", "auth_basic_password": ""},
        ),
        ("CERTIFICATE_VERIFY_FAILED", {"tls_enabled": True}),
        (
            "CERTIFICATE_VERIFY_FAILED",
            {
                "tls_enabled": True,
                "tls_caFile": own_cassandra.certificates.ca_file,
                "tls_serverName": "other.test",
            },
        ),
        ("not one of datacenter1", {"localDc": "mars"}),
        ('did you mean "system_traces"', {"keyspace": "system_trace"}),
    ]
    for message, fault in faults:
        with pytest.raises(PluginError, match=message) as raised:
            start(**fault)
        assert raised.value.fatal


def test_a_node_that_is_killed_in_mid_stream_loses_nothing(own_cassandra):
    session = own_cassandra.connect()
    keyspace = new_keyspace(session)
    with contextlib.ExitStack() as stack:
        target = Table(own_cassandra, session, stack, "(id int PRIMARY KEY, v int)", {})
        session.cluster.shutdown()
        for version in range(10):
            target.destination.send(
                [change(UPDATE, after={"id": n, "v": version}) for n in range(version * 100, 2000)]
            )
        answers = target.destination.answers(2000)
        own_cassandra.restart()
        assert not any(answers + target.destination.stop())
        target.cql = own_cassandra.connect()
        stack.callback(target.cql.cluster.shutdown)
        target.cql.set_keyspace(keyspace)
        assert target.select() == [(n, min(n // 100, 9)) for n in range(2000)]
