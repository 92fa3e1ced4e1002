import math
import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.values import convert, to_text
from tests.support.strategies import fields_of, json_scalars, scalars, zones

quick = settings(max_examples=25)

V4 = UUID("0f8fad5b-d9cb-469f-a165-70867728950e")
MOMENT = datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)
PARIS = ZoneInfo("Europe/Paris")

OWN_VALUES = {
    convert.to_bool: st.booleans(),
    convert.to_bytes: st.binary(),
    convert.to_date: st.dates(),
    convert.to_datetime: st.datetimes(timezones=zones),
    convert.to_decimal: st.decimals(allow_nan=False),
    convert.to_dict: fields_of(json_scalars),
    convert.to_float: st.floats(allow_nan=False),
    convert.to_float32: st.floats(width=32, allow_nan=False),
    convert.to_int: st.integers(),
    convert.to_list: st.lists(json_scalars, max_size=3),
    convert.to_time: st.times(),
    convert.to_timedelta: st.timedeltas(),
    convert.to_uuid: st.uuids(),
}


@pytest.mark.parametrize("function", OWN_VALUES)
@quick
@given(data=st.data())
def test_a_value_and_its_text_both_give_the_value(function, data):
    value = data.draw(OWN_VALUES[function])
    assert function(value) == value
    assert to_text(function(to_text(value))) == to_text(value)


@given(scalars | st.text("0123456789-+.:eETZP", max_size=12) | st.lists(json_scalars, max_size=1))
def test_a_refusal_is_a_value_error_that_can_follow_a_name(value):
    for function in (*OWN_VALUES, convert.to_str, convert.to_instant):
        try:
            function(value)
        except ValueError as error:
            assert str(error).startswith(("is ", "has ")), function


@pytest.mark.parametrize(
    ("function", "value", "result"),
    [
        (convert.to_str, "é".encode(), "é"),
        (convert.to_str, Decimal("1.10"), "1.10"),
        (convert.to_bool, "FALSE", False),
        (convert.to_bool, 1, True),
        (convert.to_decimal, 0.1, Decimal("0.1")),
        (convert.to_int, "1e3", 1000),
        (convert.to_int, float(2**53), 2**53),
        (convert.to_float, "1.10", 1.1),
        (convert.to_float, 2**60, float(2**60)),
        (convert.to_float, "NaN", math.nan),
        (convert.to_float32, 1000.1, 1000.1),
        (convert.to_uuid, V4.hex.upper(), V4),
        (convert.to_uuid, f"{{{V4}}}", V4),
        (convert.to_uuid, V4.bytes, V4),
        (convert.to_datetime, date(2027, 1, 2), datetime(2027, 1, 2)),
        (convert.to_instant, "20270102T030405Z", MOMENT),
        (convert.to_instant, "2027-01-02 03:04:05+00", MOMENT),
        (convert.to_instant, "2027-01-02T03:04:05.000000000Z", MOMENT),
        (convert.to_date, "2027-01-02T00:00:00Z", date(2027, 1, 2)),
        (convert.to_time, "03:04", time(3, 4)),
        (convert.to_list, (1,), [1]),
        (convert.to_dict, b'{"a":1.10}', {"a": Decimal("1.10")}),
    ],
)
def test_other_forms_that_say_the_same(function, value, result):
    assert repr(function(value)) == repr(result)


REFUSED = {
    convert.to_str: [b"\xff"],
    convert.to_bytes: ["not base64", 5],
    convert.to_bool: ["yes", 2, 1.0, None],
    convert.to_decimal: ["007", "", " 1", "1_000", "nan", "\N{ARABIC-INDIC DIGIT ONE}", True],
    convert.to_int: [1.5, "NaN", float(2**53 + 2), Decimal("1e999999999")],
    convert.to_float: [2**53 + 1, "1e400", "1e-400", Decimal("0.10000000000000000001")],
    convert.to_float32: [2**24 + 1, 0.1234567891, 1e39, 1e-50],
    convert.to_uuid: ["+" + "1" * 31, "1_" * 15 + "11", b"short", 5],
    convert.to_datetime: [
        "1790010112345",
        "2027-01-02-05:00",
        "2027-01-02T03:04.5Z",
        "2027-01-02T03:04+01:75",
        "2027-01-02T03:04:05.0000001Z",
        "2027-02-30",
        "2027-W05",
        "01/02/2027",
        5,
    ],
    convert.to_instant: ["2027-01-02T03:04:05", date(2027, 1, 2)],
    convert.to_date: [MOMENT, "2027-01-02T00:00:00+01:00"],
    convert.to_time: ["12", "12:30.5", "25:00", "03:04Z", "03:04:05.0000001", time(tzinfo=UTC)],
    convert.to_timedelta: ["P1M", "PT0.0000001S", 5],
    convert.to_list: ["[1", "{}", 5],
    convert.to_dict: ["[]", None],
}


@pytest.mark.parametrize("function", REFUSED)
def test_what_would_be_lost_or_guessed_is_refused(function):
    for value in REFUSED[function]:
        with pytest.raises(ValueError, match=r"^(is|has) "):
            pytest.fail(f"{value!r} became {function(value)!r}")


@pytest.mark.parametrize("bits", [8, 64])
def test_the_ends_of_an_integers_range(bits):
    top = 2 ** (bits - 1)
    assert [convert.to_int(str(n), bits) for n in (-top, top - 1)] == [-top, top - 1]
    for number in (-top - 1, top):
        with pytest.raises(ValueError, match=f"{bits} bits"):
            convert.to_int(number, bits)


@quick
@given(st.integers(-999_999, 999_999), st.integers(-30, 30))
def test_six_digits_always_fit_a_32_bit_float_and_come_back(digits, exponent):
    text = f"{digits}e{exponent}"
    (stored,) = struct.unpack("f", struct.pack("f", convert.to_float32(text)))
    assert Decimal(f"{stored:.6g}") == Decimal(text)


def test_rounding_gives_up_digits_but_not_magnitude():
    assert convert.to_float(2**53 + 1, rounding=True) == 2**53
    assert convert.to_float32(0.1234567891, rounding=True) == pytest.approx(0.1234567891)
    assert convert.to_instant("2027-01-02T03:04:05.0000009Z", rounding=True) == MOMENT
    for function, value in ((convert.to_float, "1e400"), (convert.to_float32, 1e39)):
        with pytest.raises(ValueError, match="digits"):
            function(value, rounding=True)


def test_a_span_in_units_is_exact_or_rounded_down():
    milliseconds = partial(convert.in_units, unit=timedelta(milliseconds=1))
    assert milliseconds(timedelta(seconds=-2)) == -2000
    assert [milliseconds(timedelta(microseconds=n), rounding=True) for n in (1999, -1)] == [1, -1]
    with pytest.raises(ValueError, match="finer"):
        milliseconds(timedelta(microseconds=1))


def test_a_zone_serves_only_times_that_name_none_and_occur_once():
    assert convert.to_instant("2027-01-02T04:04:05", PARIS) == MOMENT
    assert convert.to_instant("2027-01-02T03:04:05Z", PARIS) == MOMENT
    for skipped_or_repeated in ("2026-03-29T02:30:00", "2026-10-25T02:30:00"):
        with pytest.raises(ValueError, match="change of the clocks"):
            convert.to_instant(skipped_or_repeated, PARIS)
