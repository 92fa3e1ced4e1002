"""The binary forms, against the driver's own serialisers. No server is needed."""

import math
from datetime import UTC, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from cassandra import cqltypes, marshal
from cassandra.util import Duration, Time
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.values import to_text
from headrace_cassandra.codecs import codec_for, encode_column
from headrace_cassandra.scalars import scalar_codecs, unsigned_vint
from tests.support.strategies import scalars, text

quick = settings(max_examples=25)

PROTOCOL = 4
CODECS = scalar_codecs(None, rounding=False)
USER_TYPES = {"address": {"street": "text", "zip_code": "int"}, 'a "b"': {"at": "frozen<address>"}}
INT, TEXT = cqltypes.Int32Type, cqltypes.UTF8Type


def codec(cql):
    return codec_for(cql, CODECS, USER_TYPES)


def integers(bits):
    return st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def of(generic, *subtypes):
    return generic.apply_parameters(subtypes)


def vector(subtype, length):
    return cqltypes.VectorType.apply_parameters([subtype, length], None)


SIMPLE = {
    "ascii": (cqltypes.AsciiType, st.text("aZ ~\0", max_size=3)),
    "bigint": (cqltypes.LongType, integers(64)),
    "blob": (cqltypes.BytesType, st.binary(max_size=4)),
    "boolean": (cqltypes.BooleanType, st.booleans()),
    "date": (cqltypes.SimpleDateType, st.dates()),
    "decimal": (cqltypes.DecimalType, st.decimals(allow_nan=False, allow_infinity=False)),
    "double": (cqltypes.DoubleType, st.floats(allow_nan=False)),
    "float": (cqltypes.FloatType, st.floats(width=32, allow_nan=False)),
    "inet": (cqltypes.InetAddressType, st.ip_addresses().map(str)),
    "int": (INT, integers(32)),
    "smallint": (cqltypes.ShortType, integers(16)),
    "text": (TEXT, text),
    "time": (cqltypes.TimeType, st.times()),
    "timestamp": (
        cqltypes.DateType,
        st.datetimes(timezones=st.just(UTC)).map(lambda t: t.replace(microsecond=125_000)),
    ),
    "timeuuid": (cqltypes.TimeUUIDType, st.uuids(version=1)),
    "tinyint": (cqltypes.ByteType, integers(8)),
    "uuid": (cqltypes.UUIDType, st.uuids()),
    "varint": (cqltypes.IntegerType, st.integers() | st.sampled_from([-129, -128, 127, 128])),
}


@pytest.mark.parametrize("cql", SIMPLE)
@quick
@given(data=st.data())
def test_a_value_and_its_text_are_encoded_as_the_driver_encodes_the_value(cql, data):
    driver, values = SIMPLE[cql]
    value = data.draw(values)
    wanted = driver.serialize(value, PROTOCOL)
    for form in (value, to_text(value)):
        assert encode_column(CODECS[cql], [form, None]) == ([wanted, None], {})
        assert encode_column(CODECS[cql], [form]) == ([wanted], {})
    in_a_vector = vector(driver, 2).serialize([value] * 2, PROTOCOL)
    assert codec(f"vector<{cql}, 2>").encode([value] * 2) == in_a_vector


@pytest.mark.parametrize(
    "cql", ["date", "decimal", "double", "float", "int", "text", "timestamp", "varint"]
)
@quick
@given(data=st.data())
def test_encoded_values_sort_as_the_values_do(cql, data):
    values = data.draw(st.lists(SIMPLE[cql][1], min_size=2, max_size=3))
    assert sorted(values, key=lambda v: CODECS[cql].order(CODECS[cql].encode(v))) == sorted(values)


EARLY, LATE = "ffffffff-0000-1000-", "00000000-0001-1000-"


@pytest.mark.parametrize(
    ("cql", "ordered"),
    [
        ("double", [-math.inf, -1.0, -0.0, 0.0, math.inf, math.nan]),
        ("uuid", [EARLY + "8000-" + "0" * 12, EARLY + "80ff-" + "0" * 12, LATE + "8" + "0" * 15]),
        ("timeuuid", [EARLY + "80ff" + "0" * 12, EARLY + "8" + "0" * 15, LATE + "8" + "0" * 15]),
        ("frozen<list<int>>", [[], [-1], [-1, 5], [1]]),
        ("frozen<tuple<int, text>>", [[None, "z"], [-1, None], [-1, ""], [1, "a"]]),
        ("frozen<map<int, int>>", [{"-1": -1}, {"-1": 1}, {"1": 0}]),
    ],
)
def test_a_set_is_in_the_servers_order_and_has_each_item_once(cql, ordered):
    shuffled = [*reversed(ordered), ordered[0]]
    assert codec(f"set<{cql}>").encode(shuffled) == codec(f"list<{cql}>").encode(ordered)


def test_decimals_of_one_value_are_one_item_or_key():
    assert codec("set<decimal>").encode(["1.0", "1.00"])[:4] == b"\0\0\0\1"
    with pytest.raises(ValueError, match="two keys that are the same"):
        codec("map<decimal, int>").encode({"1.0": 1, "1.00": 2})


@quick
@given(st.dictionaries(integers(32), st.lists(text, max_size=2), max_size=3))
def test_nested_collections(value):
    driver = of(cqltypes.MapType, INT, of(cqltypes.ListType, TEXT))
    wanted = driver.serialize(dict(sorted(value.items())), PROTOCOL)
    fields = {str(key): item for key, item in value.items()}
    encode = codec("map<int, frozen<list<text>>>").encode
    assert encode(fields) == encode(to_text(fields)) == wanted


@quick
@given(st.none() | text, st.none() | integers(32))
def test_tuples_and_user_types(street, zip_code):
    driver = of(cqltypes.TupleType, TEXT, INT)  # a user type has the form of a tuple
    wanted, address = driver.serialize((street, zip_code), PROTOCOL), {"Zip-Code": zip_code}
    address |= {} if street is None else {"street": street}
    assert codec("tuple<text, int>").encode([street, zip_code]) == wanted
    assert codec("address").encode(address) == wanted
    assert codec('frozen<"a ""b""">').encode({"at": address}) == len(wanted).to_bytes(4) + wanted


def test_a_custom_type_takes_bytes():
    assert codec("'org.example.Type<1>'").encode(b"\xff") == b"\xff"


@quick
@given(st.integers(0, 2**31 - 1), st.integers(0, 2**31 - 1), st.integers(0, 2**63 - 1))
def test_durations_in_cqls_spelling(months, days, nanoseconds):
    for mark, sign in (("", 1), ("-", -1)):
        wanted = Duration(sign * months, sign * days, sign * nanoseconds)
        encoded = CODECS["duration"].encode(f"{mark}{months}mo{days}d{nanoseconds}ns")
        assert encoded == cqltypes.DurationType.serialize(wanted, PROTOCOL)


@quick
@given(st.timedeltas(timedelta(days=-9999), timedelta(days=9999)))
def test_a_timedelta_and_its_text_are_the_same_duration(span):
    encoded = CODECS["duration"].encode(span)
    stored = cqltypes.DurationType.deserialize(encoded, PROTOCOL)
    assert timedelta(stored.days, microseconds=stored.nanoseconds // 1000) == span
    assert CODECS["duration"].encode(to_text(span)) == encoded


def test_an_m_is_months_before_the_t_and_minutes_after_it():
    assert CODECS["duration"].encode("P1Y1M1WT1M") == CODECS["duration"].encode("13mo7d60s")


def test_a_time_keeps_nanoseconds():
    wanted = cqltypes.TimeType.serialize(Time("03:04:05.123456700"), PROTOCOL)
    assert CODECS["time"].encode("03:04:05.1234567") == wanted


def test_unsigned_vints_of_every_length():
    numbers = [2**bits - less for bits in range(64) for less in (0, 1)]
    assert list(map(unsigned_vint, numbers)) == list(map(marshal.uvint_pack, numbers))


@pytest.mark.parametrize(
    ("cql", "value", "problem"),
    [
        ("ascii", "é", "is not ASCII"),
        ("text", "\udcff", "is not UTF-8 text"),
        ("tinyint", 128, "does not fit in 8 bits"),
        ("int", True, "is not a number"),
        ("decimal", Decimal("NaN"), "is not a finite number"),
        ("timestamp", "2027-01-02T03:04:05.000001Z", "has a finer fraction"),
        ("timestamp", "1790010112345", "is not a date and time"),
        ("timeuuid", UUID(int=0, version=4), "is not a UUID of version 1"),
        ("inet", "fe80::1%eth0", "is not an IP address"),
        ("duration", "P1T2H", "is not a duration"),
        ("duration", "1.5d", "is not a whole number"),
        ("list<int>", [None], "has an item that is null"),
        ("map<int, int>", {"x": 1}, "has a key that is not a number"),
        ("tuple<int, int>", [1], "has 1 items and not 2"),
        ("address", {"city": "x"}, 'has a field "city" that its type has no place for'),
        ("vector<float, 1>", [0.1234567891], "has an item that has more digits"),
        ("vector<float, 1>", [1e39], "has an item that has more digits"),
    ],
)
def test_what_does_not_fit_is_named(cql, value, problem):
    encoded, problems = encode_column(codec(cql), [None, value])
    assert (encoded, list(problems)) == ([None, None], [1])
    assert problems[1].startswith(problem)


@settings(max_examples=50)
@given(st.lists(scalars, min_size=1, max_size=3))
def test_a_column_is_encoded_as_its_values_are_one_by_one(values):
    for cql, one in CODECS.items():
        encoded, problems = encode_column(one, values)
        for index, value in enumerate(values):
            try:
                wanted = None if value is None else one.encode(value), None
            except ValueError as error:
                wanted = None, str(error)
            assert (encoded[index], problems.get(index)) == wanted, cql
