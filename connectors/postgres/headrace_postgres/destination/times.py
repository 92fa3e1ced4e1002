"""Dates, times and intervals, which PostgreSQL would round, guess at, or give another zone."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from operator import attrgetter
from typing import Any

import msgspec

from headrace.values import convert, to_text
from headrace_postgres.destination.scalars import Converter

# What Python's types cannot hold, as the source spells it.
_FAR = r"-?infinity|\d{{4}}-\d\d-\d\d{0} BC|\d{{5,7}}-\d\d-\d\d{0}"
_FAR_CLOCK = r" \d\d:\d\d:\d\d(?:\.\d+)?"
_FAR_DATE = re.compile(_FAR.format(""), re.ASCII)
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?|24:00:00"
_TIME = re.compile(rf"(?:{_CLOCK})(Z|[-+]\d\d(?::\d\d){{0,2}})?", re.ASCII)
_INTERVAL = re.compile(
    r"(-?)P(?=.)(?:{0}Y)?(?:{0}M)?(?:{0}W)?(?:{0}D)?(?:T(?=.)(?:{0}H)?(?:{0}M)?(?:{1}S)?)?".format(
        r"(-?\d{1,12})", r"(-?\d{1,15}(?:\.\d+)?)"
    ),
    re.ASCII,
)
# The bits of an interval's modifier that say which fields it has.
_SECOND, _MINUTE, _HOUR, _DAY, _MONTH = (1 << 16 + bit for bit in (12, 11, 10, 3, 1))
_NANOSECONDS = re.compile(r"\.\d{7}")
_TOO_FINE = "has a finer fraction of a second than its column holds"


def _date(value: Any) -> date | str:
    return (
        value if isinstance(value, str) and _FAR_DATE.fullmatch(value) else convert.to_date(value)
    )


DATE = Converter(
    _date,
    lambda values, types: msgspec.convert(values, list[date]) if types <= {str, date} else None,
)


def timestamp(modifier: int, *, zoned: bool) -> Converter:
    far = re.compile(_FAR.format(_FAR_CLOCK + r"\+00" * zoned), re.ASCII)
    places = 6 if modifier < 0 else modifier
    unit = 10 ** (6 - places)

    def one(value: Any) -> datetime | str:
        if isinstance(value, str) and far.fullmatch(value):
            return _within(places, value)
        moment = convert.to_datetime(value)
        _check_zone(moment.tzinfo is not None, zoned)
        if moment.microsecond % unit:
            raise ValueError(_TOO_FINE)
        try:
            return moment if _is_plain(moment.tzinfo) else moment.astimezone(UTC)
        except OverflowError:
            raise ValueError("is out of range") from None

    def quick(values: Sequence[Any], types: set[type]) -> Sequence[Any] | None:
        if types == {str} and not _NANOSECONDS.search(" ".join(values)):  # msgspec would round them
            moments: Sequence[datetime] = msgspec.convert(values, list[datetime])
        else:
            moments = convert.to_datetimes(values)
        zones = set(map(attrgetter("tzinfo"), moments))
        if not all((zone is not None) == zoned and _is_plain(zone) for zone in zones):
            return None
        return None if unit > 1 and any(m.microsecond % unit for m in moments) else moments

    return Converter(one, quick)


def clock(modifier: int, *, zoned: bool) -> Converter:
    def one(value: Any) -> str:
        text = value.isoformat() if isinstance(value, time) else value
        if not (match := isinstance(text, str) and _TIME.fullmatch(text)):
            raise ValueError("is not a time of day such as 09:30:00")
        _check_zone(bool(match[1]), zoned)
        return _within(6 if modifier < 0 else modifier, text)

    return Converter(one)


def interval(modifier: int) -> Converter:
    def one(value: Any) -> str:
        text = to_text(value) if isinstance(value, timedelta) else value
        if not (match := isinstance(text, str) and _INTERVAL.fullmatch(text)):
            raise ValueError("is not an ISO 8601 duration such as P1M2DT3.5S")
        _within(min(6, modifier & 0xFFFF), text)
        sign = -1 if match[1] else 1  # PostgreSQL takes a sign only on each part
        years, months, weeks, days, hours, minutes, seconds = (
            sign * Decimal(part or 0) for part in match.groups()[1:]
        )
        months, days = months + 12 * years, days + 7 * weeks
        seconds += 60 * minutes + 3600 * hours
        if _is_cut(modifier, months, days, seconds):
            raise ValueError("has a finer part than its column holds")
        # It reads each part as a double, so the seconds are kept small.
        return f"P{months}M{days}DT{seconds // 3600}H{seconds % 3600:.6f}S"

    return Converter(one)


def _is_cut(modifier: int, months: Decimal, days: Decimal, seconds: Decimal) -> bool:
    """Whether a type such as `interval day to hour` lacks a field for some part."""
    lost = {
        _SECOND: 0,
        _MINUTE: seconds % 60,
        _HOUR: seconds % 3600,
        _DAY: seconds,
        _MONTH: seconds or days,
    }
    in_years = seconds or days or months % 12
    return bool(next((rest for field, rest in lost.items() if modifier & field), in_years))


def _within(places: int, text: str) -> str:
    if re.search(rf"\.\d{{{places}}}\d*[1-9]", text):
        raise ValueError(_TOO_FINE)
    return text


def _check_zone(has_one: bool, needs_one: bool) -> None:
    if has_one != needs_one:
        raise ValueError("has a time zone, which would be lost" if has_one else "has no time zone")


def _is_plain(zone: tzinfo | None) -> bool:
    """Whether JSON can spell its offset, and PostgreSQL can read it."""
    if not isinstance(zone, timezone):
        return zone is None
    offset = zone.utcoffset(None)
    return not offset % timedelta(minutes=1) and abs(offset) < timedelta(hours=16)
