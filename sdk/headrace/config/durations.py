"""Durations as Go spells them: `1h30m`, `1.5s`, `250ms`."""

import re
from datetime import timedelta
from decimal import Decimal

_NANOSECONDS = {
    "h": 3600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "\N{MICRO SIGN}s": 10**3,
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "ns": 1,
}
_TOO_LONG = Decimal(2**63)
_UNIT = "|".join(sorted(_NANOSECONDS, key=len, reverse=True))
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({_UNIT})")
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_PART.pattern})+)")


def parse_duration(text: str) -> timedelta:
    if not _DURATION.fullmatch(text):
        raise ValueError("is not a duration, such as 500ms, 30s or 1h30m")
    parts = ((min(Decimal(number), _TOO_LONG), unit) for number, unit in _PART.findall(text))
    nanoseconds = sum(number * _NANOSECONDS[unit] for number, unit in parts)
    if nanoseconds >= _TOO_LONG:
        raise ValueError("is too long a duration")
    duration = timedelta(microseconds=int(nanoseconds) // 1000)
    return -duration if text.startswith("-") else duration


def format_duration(duration: timedelta) -> str:
    """The duration in the largest unit that divides it."""
    nanoseconds = duration // timedelta(microseconds=1) * 1000
    if not nanoseconds:
        return "0"
    unit = next(unit for unit, size in _NANOSECONDS.items() if nanoseconds % size == 0)
    return f"{nanoseconds // _NANOSECONDS[unit]}{unit}"
