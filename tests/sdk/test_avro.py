import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.formats.avro import AvroSchema
from headrace.values import from_json, to_json
from tests.support.strategies import text


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def record(*fields):
    return {"type": "record", "name": "Row", "namespace": "test", "fields": list(fields)}


def field(name, kind, **more):
    return {"name": name, "type": kind, **more}


def avro(schema, *references):
    return AvroSchema(json.dumps(schema), map(json.dumps, references))


def through(schema, value):
    return schema.decode(schema.encode(value))


def in_milliseconds(values):
    return values.map(lambda value: value.replace(microsecond=value.microsecond // 1000 * 1000))


MONEY = logical("fixed", "decimal", name="Money", size=2, precision=4, scale=2)
PAIR = {"type": "fixed", "name": "Pair", "size": 2}
COLOUR = {"type": "enum", "name": "Colour", "symbols": ["RED", "BLUE"]}
CHAIN = record(field("next", ["null", "Row"]))

money = st.decimals("-99.99", "99.99", places=2)
instants = st.datetimes(timezones=st.just(UTC))
TYPES = [
    ("boolean", st.booleans()),
    ("int", st.integers(-(2**31), 2**31 - 1)),
    ("long", st.integers(-(2**63), 2**63 - 1)),
    ("float", st.floats(width=32, allow_nan=False)),
    ("double", st.floats(allow_nan=False)),
    ("string", text),
    ("bytes", st.binary(max_size=4)),
    (PAIR, st.binary(min_size=2, max_size=2)),
    (COLOUR, st.sampled_from(COLOUR["symbols"])),
    ({"type": "array", "items": ["null", "int"]}, st.lists(st.none() | st.just(1), max_size=2)),
    ({"type": "map", "values": "Pair"}, st.dictionaries(text, st.just(b"\0\xff"), max_size=2)),
    (MONEY, money),
    (logical("bytes", "decimal", precision=40, scale=2), money | st.just(Decimal("9" * 38))),
    (logical("string", "uuid"), st.uuids()),
    (logical("int", "date"), st.dates()),
    (logical("int", "time-millis"), in_milliseconds(st.times())),
    (logical("long", "time-micros"), st.times()),
    (logical("long", "timestamp-millis"), in_milliseconds(instants)),
    (logical("long", "timestamp-micros"), instants),
    (logical("long", "local-timestamp-millis"), in_milliseconds(st.datetimes())),
    (logical("long", "local-timestamp-micros"), st.datetimes()),
]
rows = st.fixed_dictionaries({f"f{n}": values for n, (_, values) in enumerate(TYPES)})


@pytest.mark.parametrize("wrap", [lambda t: t, lambda t: ["null", t]], ids=["bare", "nullable"])
def test_every_type_comes_back_from_its_value_and_from_its_json(wrap):
    schema = avro(record(*(field(f"f{n}", wrap(kind)) for n, (kind, _) in enumerate(TYPES))))

    @settings(max_examples=30)
    @given(rows)
    def check(row):
        assert through(schema, row) == row
        assert through(schema, from_json(to_json(row))) == row

    check()


def test_the_bytes_are_those_of_avros_specification():
    schema = avro(record(field("a", "long"), field("b", "string")))
    assert schema.encode({"a": 27, "b": "foo"}) == b"\x36\x06foo"
    assert avro(["null", "string"]).encode("a") == b"\x02\x02a"
    assert schema.decode(b"head\x36\x06foo", 4) == {"a": 27, "b": "foo"}


@pytest.mark.parametrize(
    ("schema", "value", "problem"),
    [
        ("int", 1.7, "is not a whole number"),
        ("int", 2**31, "does not fit in 32 bits"),
        ("float", 0.1234567891, "has more digits"),
        ("string", None, "is null"),
        ("null", 0, "is not null"),
        (["null", "int"], "x", "is not a number"),
        (PAIR, b"a", "has the wrong size"),
        (COLOUR, "GREEN", "is not in its enum"),
        (MONEY, "100", "is too large"),
        (MONEY, "NaN", "is too large"),
        (MONEY, "1.005", "has more than 2 decimal places"),
        (logical("int", "time-millis"), 86_400_000, "is not in a day"),
        (logical("int", "time-millis"), time(microsecond=1), "has a finer fraction"),
        (logical("long", "timestamp-millis"), datetime(2027, 1, 2), "has no time zone"),
        (logical("long", "local-timestamp-micros"), "2027-01-02T03:04Z", "has a time zone"),
        (CHAIN, {}, 'lacks the field "next"'),
        (CHAIN, {"next": {"next": None, "x": 1}}, 'has a field "next" that has a field "x" that'),
    ],
)
def test_what_would_be_lost_or_guessed_is_refused(schema, value, problem):
    with pytest.raises(ValueError, match=f"^{problem}"):
        avro(schema).encode(value)


def test_a_union_prefers_the_values_own_type():
    schema = avro(["string", "float", "double", "long", "boolean", logical("int", "date"), "bytes"])
    values = ["7", 7, 0.1, True, date(2027, 1, 2), b"7"]
    assert repr([through(schema, value) for value in values]) == repr(values)


def test_missing_fields_get_their_defaults():
    schema = record(
        field("a", ["null", "int"], default=None),
        field("b", "bytes", default="\xff"),
        field("c", MONEY, default="\0\1"),
    )
    assert through(avro(schema), {}) == {"a": None, "b": b"\xff", "c": Decimal("0.01")}
    assert through(avro(schema), {"b": b""})["b"] == b""


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (logical("bytes", "big-decimal"), b"a"),
        (logical("string", "date"), "soon"),
        (logical("long", "timestamp-nanos"), 5),
    ],
)
def test_a_logical_type_that_is_unknown_or_misplaced_is_its_plain_type(schema, value):
    assert through(avro(schema), value) == through(avro(["null", schema]), value) == value


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ("Money", Decimal("1.10")),
        (["null", "Money"], Decimal("1.10")),
        ({"type": "array", "items": "Money"}, [Decimal("1.10")]),
    ],
)
def test_any_schema_can_name_a_reference(schema, value):
    assert through(avro(schema, MONEY), value) == value


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ("bytes", b"1234"),
        (["null", "bytes"], b"1234"),
        ("string", "1234"),
        ("long", 1234),
        (logical("bytes", "decimal", precision=4), Decimal(1234)),
    ],
)
def test_raw_data_is_bytes_where_the_schema_takes_them_and_otherwise_text(schema, value):
    schema = avro(schema)
    assert through(schema, schema.from_raw(b"1234")) == value


def test_raw_json_has_fields_only_where_the_schema_takes_them():
    assert avro("bytes").from_raw(b'{"a":1}') == b'{"a":1}'
    assert avro({"type": "map", "values": "long"}).from_raw(b'{"a":1}') == {"a": 1}


def test_a_value_that_is_nested_too_deeply_is_refused():
    value = None
    for _ in range(1000):
        value = {"next": value}
    with pytest.raises(ValueError, match="RecursionError"):
        avro(CHAIN).encode(value)


@pytest.mark.parametrize(
    ("data", "problem"),
    [(b"", "does not match"), (b"\x06a", "does not match"), (b"\x02ab", "is longer")],
)
def test_data_of_the_wrong_length_is_refused(data, problem):
    with pytest.raises(ValueError, match=problem):
        avro("string").decode(data)


@pytest.mark.parametrize("schema", ["", "5", '"Unknown"', '{"type": "array"}'])
def test_a_malformed_schema_is_refused(schema):
    with pytest.raises(ValueError, match="not a valid Avro schema"):
        AvroSchema(schema)
