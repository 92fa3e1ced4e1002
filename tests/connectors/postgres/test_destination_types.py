"""Values land exactly, or not at all."""

from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from headrace import Batch
from headrace.formats import opencdc
from tests.support.postgres_destination import DELETE, UPDATE, change, destination
from tests.support.postgres_values import OWN_TYPES, VALUES

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]

MORE_TYPES = """
CREATE DOMAIN short AS varchar(3); CREATE DOMAIN numbers AS int[];
CREATE TYPE event AS (at timestamptz(0), price numeric(4,1), ok bool, data bytea, tags text[])
"""
LITERALS = {kind: list(values) for kind, values in VALUES.items()} | {
    "float4": ["1.5474251e26", "-0", "3.4028235e38", "1e-45", "16777216", "NaN"],
    "float8": ["0.30000000000000004", "NaN", "-Infinity", "2", "1e300", "5e-324"],
    "money": ["1234.5", "-92233720368547758.08"],
    "interval": ["1 month -2 days 3.5 s", "0", "-0.000001 s", "-1 year 2000000000:00:00.000001"],
    "timetz": ["01:02+05:45", "24:00:00-01", "01:02:03+01:02:03", "00:00+00"],
    '"char"': ["a", "", "\\377"],
    "name": ["x" * 63],
    "bit(3)": ["010"],
    "numbers[]": ['{"{1,2}","{3}"}'],
    "bool[]": ["[2:3]={t,f}", "{t,NULL}"],
    "timestamptz[]": ['{"2027-01-02 03:00+00",infinity}', '[0:0]={"2027-01-02 03:00+00"}'],
    "daterange": ["empty", "(,2027-01-02)", "[2027-01-02,infinity)"],
    "event": [r'("2027-01-02 03:00+00",1.5,t,"\\x00","{""a,b""}")', "(,,,,)"],
    "event[]": ['{"(,1.5,,,)"}'],
}


@pytest.mark.parametrize("trip", ["packed", "plain", "opencdc"])
def test_whatever_the_source_gives_lands_exactly(empty_db, trip):
    literals = dict(LITERALS)
    if trip == "plain":  # it would turn a decimal inside a document into a string
        literals["jsonb"] = ['{"a": [1.5, null]}', "null", '"1"', "1.10"]
    empty_db(OWN_TYPES + ";" + MORE_TYPES)
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(literals))
    empty_db(f"CREATE TABLE t (id int PRIMARY KEY, {columns}); CREATE TABLE keyless (LIKE t)")
    empty_db("CREATE TABLE copy (LIKE t INCLUDING ALL)")
    for row in range(7):  # the last has only nulls
        cells = [[*texts, *[None] * 7][row] for texts in literals.values()]
        empty_db(f"INSERT INTO t VALUES ({row}{', %s' * len(cells)})", *cells)
    records = empty_db.source().read(7)
    if trip == "opencdc":
        records = list(map(opencdc.decode, opencdc.encode_lines(Batch.of(records)).splitlines()))
    rows = [record.after for record in records]
    write = destination(empty_db, packed=trip != "plain").write

    def texts(table):
        return empty_db(f"SELECT r::text FROM {table} r ORDER BY id")

    creates = [change(after=row, table="copy") for row in rows]
    for batches in ([creates], [[c] for c in creates], [[c, c] for c in creates]):
        empty_db("TRUNCATE copy")
        assert [answer for batch in batches for answer in write(batch) if answer] == []
        assert texts("copy") == texts("t")

    # Every type can find a keyless row, with an `=` or without.
    assert not any(write([change(after=row, table="keyless") for row in rows]))
    assert texts("keyless") == texts("t")
    assert not any(write([change(DELETE, before=row, table="keyless") for row in rows]))
    assert texts("keyless") == []


NOON = "2027-01-02T12:00:00"
# For each type: values with the text that they are stored as, and values that are refused.
CONVERSIONS = {
    "int2": ([("7", "7"), (2.0, "2")], [1.5, "1.5", "007", " 7", "", 2**15, True]),
    "numeric(5,2)": (
        [(1.5, "1.50"), ("999.99", "999.99"), (Decimal("1.500"), "1.50"), ("NaN", "NaN")],
        [1.005, "0.001", Decimal("1e-9"), 1000, "Infinity", "1,2", '1","2', "01"],
    ),
    "numeric(2,-2)": ([(1200, "1200"), (0, "0")], [1250, 10_000]),
    "float4": ([(0.1, "0.1"), (2**24, "1.6777216e+07")], [0.123456789, 2**24 + 1, 1e39, 1e-50]),
    "float8": ([("1.5", "1.5")], [2**53 + 1, Decimal("0.12345678901234567890123"), "nan"]),
    "money": ([(1.5, "$1.50"), (1e16, "$10,000,000,000,000,000.00")], [1.005, "NaN", 1e30]),
    "bool": ([("true", "true"), (0, "false")], ["on", "y", 2]),
    "varchar(3)": ([("abc", "abc"), (12, "12")], ["abcd", "abc ", "a\0", b"\xff"]),
    "short": ([("abc", "abc")], ["abcd"]),
    "short[]": ([(["abc"], "{abc}")], [["abcd"], "{abcd}"]),
    "name": ([("a", "a")], ["é" * 32]),
    '"char"': ([("a", "a")], ["ab"]),
    "bytea": ([("AP8=", "\\x00ff"), ("\\x00", "\\x00")], ["not base64", 1]),
    "uuid": ([("A" * 32, "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa")], ["a", 1]),
    "date": ([("2027-01-02", "2027-01-02")], ["today", "01/02/03", NOON, 20270102, "10000-13-01"]),
    "time(0)": ([("12:00", "12:00:00")], ["now", "12:00:00.5", "12:00:00Z", "allballs"]),
    "timetz": ([("12:00Z", "12:00:00+00")], ["12:00:00"]),
    "timestamp(3)": (
        [(NOON + ".123", "2027-01-02 12:00:00.123")],
        ["now", NOON + "Z", NOON + ".1234", datetime(2027, 1, 2, tzinfo=UTC), 1_700_000_000],
    ),
    "timestamptz": (
        [
            (NOON + "+02:00", "2027-01-02 10:00:00+00"),
            (
                datetime(2027, 1, 2, 20, tzinfo=timezone(timedelta(hours=20))),
                "2027-01-02 00:00:00+00",
            ),
        ],
        ["now", "epoch", NOON, NOON + ".1234567Z", "10000-01-01 00:00:00"],
    ),
    "interval(1)": (
        [(timedelta(seconds=-90.5), "-00:01:30.5"), ("P1Y2W", "1 year 14 days")],
        ["PT0.25S", "P0.5M", "1", "P", 90],
    ),
    "interval day": ([("P3D", "3 days")], ["PT1H"]),
    "interval year": ([("P24M", "2 years")], ["P1M"]),
    "jsonb": ([({"a": "\n"}, '{"a": "\\n"}'), (1.5, "1.5")], ["plain words", {"a": "\0"}]),
    "numeric(3,1)[]": (
        [("[1.5]", "{1.5}"), ("{1, null}", "{1.0,NULL}")],
        [[1.25], "{1.25}", "[0:0]={1.25}", [[1], [2, 3]], 1],
    ),
    "tstzrange": ([("empty", "empty")], ["[now,)", f"(,{NOON})"]),
    "datemultirange": ([("{}", "{}")], ["{[2027-01-02,2027-01-03),[today,)}"]),
    "event": ([({"price": 1, "ok": True}, "(,1.0,t,,)")], ["(,1.25,,,)", "(now,,,,)", {"x": 1}]),
    "mood": ([("glad", "glad")], ["sad"]),
    "tsquery": ([("a", "'a'")], ["a b &"]),
}


@pytest.mark.parametrize("kind", CONVERSIONS)
def test_a_conversion_that_would_lose_or_guess_is_refused(target, kind):
    target(f"{OWN_TYPES}; {MORE_TYPES}; SET TimeZone = UTC; SET lc_monetary = 'C'")
    target(f"CREATE TABLE t (id int PRIMARY KEY, v {kind})")
    kept, refused = CONVERSIONS[kind]
    for number, value in enumerate([*(value for value, _ in kept), *refused]):
        # Two of a kind take the quick way for a column first.
        answers = target.write([change(UPDATE, 2 * number + n, {"v": value}) for n in (0, 1)])
        if number < len(kept):
            assert answers == ["", ""]
        else:
            assert all('field "v"' in answer for answer in answers), (value, answers)
    stored = target("SELECT v::text FROM t ORDER BY id")
    assert stored == [(text,) for _, text in kept for _ in (0, 1)]


def test_a_change_to_a_column_counts_from_the_next_batch(target):
    target("CREATE TABLE t (id int PRIMARY KEY, v numeric)")
    assert target.write([change(key=1, after={"v": 1.25})]) == [""]
    target("ALTER TABLE t ALTER v TYPE numeric(4,1)")
    assert "decimal places" in target.write([change(key=2, after={"v": 1.25})])[0]


def test_a_change_to_a_type_counts_from_the_next_batch(target):
    target("CREATE TYPE item AS (n int); CREATE TABLE t (id int PRIMARY KEY, v item)")
    assert target.write([change(key=1, after={"v": "(1)"})]) == [""]
    target("ALTER TYPE item ADD ATTRIBUTE price numeric(4,1); ALTER TYPE item RENAME TO article")
    fine, rounded = target.write([change(key=2, after={"v": v}) for v in ("(1,1.5)", "(1,1.25)")])
    assert not fine
    assert "decimal places" in rounded
