import itertools
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from cassandra.util import Date, Duration, Time

from tests.support.cassandra import change

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]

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
