import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, Operation, Record, Rows
from headrace.columns import MetadataColumns
from headrace.formats import opencdc
from headrace.formats.records import record_format, spell_data
from headrace.values import as_fields, from_json, to_json, to_json_lines, to_text
from tests.support.strategies import fields_of, json_scalars, records_of, scalars, text


@pytest.mark.parametrize(
    ("value", "form"),
    [
        (2**64 + 1, "18446744073709551617"),
        (Decimal("1.10"), "1.10"),
        (1.0, "1.0"),
        (float("nan"), '"NaN"'),
        (float("-inf"), '"-Infinity"'),
        (Decimal("NaN"), '"NaN"'),
        ([None, float("inf"), 10**30], '[null,"Infinity",1000000000000000000000000000000]'),
        (b"\x00\xff", '"AP8="'),
        (UUID(int=1), '"00000000-0000-0000-0000-000000000001"'),
        (date(2027, 1, 2), '"2027-01-02"'),
        (time(3, 4, 5, 6), '"03:04:05.000006"'),
        (datetime(2027, 1, 2, 3, 4), '"2027-01-02T03:04:00"'),
        (datetime(2027, 1, 2, 3, 4, tzinfo=UTC), '"2027-01-02T03:04:00Z"'),
        (timedelta(seconds=90.5), '"PT90.5S"'),
    ],
)
def test_json_form(value, form):
    assert to_json(value).decode() == form
    assert to_text(value) == form.strip('"')


@given(st.from_regex(r"-?[1-9][0-9]{0,30}(\.[0-9]{1,30})?", fullmatch=True))
def test_numbers_keep_their_digits(number):
    assert to_json(from_json(number)).decode() == number


def test_only_numbers_that_a_float_would_change_are_decimals():
    numbers = from_json("[0.00001, 1.0E10, 1.25e1, 1.10, 1e400, 0.1234567890123456789]")
    assert list(map(type, numbers)) == [float] * 3 + [Decimal] * 3


@given(fields_of(scalars))
def test_every_value_gives_strict_json(fields):
    def refuse(constant):
        raise AssertionError(constant)

    parsed = json.loads(to_json(fields), parse_constant=refuse)
    assert [v is None for v in parsed.values()] == [v is None for v in fields.values()]


@pytest.mark.parametrize("raw", [b"", b"[1]", b"{broken", b"\xff", b'{"a":' * 100_000])
def test_raw_data_that_is_no_object_has_no_fields(raw):
    assert as_fields(raw) is None


def test_opencdc_json_has_conduits_shape():
    record = Record(b"1", metadata={"k": "v"}, key=b"id", after={"n": 1})
    assert opencdc.encode_lines(Batch.of([record])) == (
        b'{"position":"MQ==","operation":"create","metadata":{"k":"v"},'
        b'"key":"aWQ=","payload":{"before":null,"after":{"n":1}}}\n'
    )


@given(records_of(json_scalars))
def test_opencdc_json_round_trip(records):
    lines = record_format("opencdc/json").encode(Batch.of(records))
    assert list(map(opencdc.decode, lines)) == records


@pytest.mark.parametrize("afters", [[{"n": float("nan")}], Rows({"n": [float("nan")]})])
def test_nan_is_never_written_as_null(afters):
    batch = Batch.of([Record(b"1")])
    batch.afters = afters
    for name in ("opencdc/json", "payload"):
        assert b'{"n":"NaN"}' in record_format(name).encode_lines(batch)


def test_payload_format():
    afters = [b"raw \xff", {"a": "\n"}, None]
    batch = Batch.of([Record(b"1", after=after) for after in afters])
    assert record_format("payload").encode_lines(batch) == b'raw \xff\n{"a":"\\n"}\n\n'


@given(
    st.dictionaries(
        text, st.lists(scalars | st.lists(scalars, max_size=2), min_size=2, max_size=2), min_size=1
    )
)
def test_rows_by_column_are_spelled_as_their_dicts_are(columns):
    def spelled(data, metadata):
        batch = Batch([b"1", b"2"], [Operation.UPDATE] * 2, metadata, data, data, data)
        return opencdc.encode_lines(batch), spell_data(data)

    rows, metadata = Rows(columns), MetadataColumns(dict.fromkeys(columns, ("a", None)))
    assert spelled(rows, metadata) == spelled(list(rows), list(metadata))


@pytest.mark.parametrize("first", ["text", 1, 1e308, True, pytest.param(10**400, id="huge")])
@pytest.mark.parametrize("odd", [float("nan"), Decimal("NaN"), Decimal("sNaN"), [float("nan")]])
def test_what_is_not_finite_is_found_whatever_a_column_begins_with(first, odd):
    lines = to_json_lines([first, first, odd]).splitlines()
    assert (lines[0], b'NaN"' in lines[2]) == (to_json(first), True)
