"""Values in the binary form of CQL's simple types. Each encoder raises ValueError."""

import ipaddress
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta, tzinfo
from decimal import Decimal
from itertools import repeat
from operator import attrgetter, floordiv, sub
from typing import Any
from uuid import UUID

from headrace.values import convert

_MILLISECOND = timedelta(milliseconds=1)
_TIME = re.compile(r"([01]\d|2[0-3]):([0-5]\d):([0-5]\d)\.(\d{7,9})", re.ASCII)
# Months, days and nanoseconds.
_DURATION_UNITS = {
    "y": (0, 12),
    "mo": (0, 1),
    "w": (1, 7),
    "d": (1, 1),
    "h": (2, 3600 * 10**9),
    "m": (2, 60 * 10**9),
    "s": (2, 10**9),
    "ms": (2, 10**6),
    "us": (2, 10**3),
    "\N{MICRO SIGN}s": (2, 10**3),
    "ns": (2, 1),
}
_DURATION_PART = re.compile(
    rf"(\d{{1,19}}(?:\.\d{{1,9}})?)({'|'.join(sorted(_DURATION_UNITS, key=len, reverse=True))})"
)


@dataclass(frozen=True)
class Codec:
    encode: Callable[[Any], bytes]
    order: Callable[[bytes], Any] = bytes
    """Sorts encoded values as Cassandra does, which the items of a frozen set must be."""
    size: int | None = None
    """Set for the types that a vector holds without lengths."""
    direct: tuple[type, Callable[[Any], bytes]] | None = None
    """A Python type, and a library function that encodes it with no conversion."""
    whole_column: Callable[[Sequence[Any]], list[Any]] | None = None
    """A quick way for the usual values. It raises ValueError or TypeError for others."""


def scalar_codecs(zone: tzinfo | None, rounding: bool) -> dict[str, Codec]:
    def timestamp(value: Any) -> bytes:
        if type(value) is not int:
            span = convert.to_instant(value, zone, rounding=rounding) - convert.EPOCH
            value = convert.in_units(span, _MILLISECOND, rounding=rounding)
        return bigint.encode(value)

    bigint = _integer("q", 8)
    double, single = struct.Struct(">d"), struct.Struct(">f")
    text = Codec(_text, direct=(str, str.encode))
    return {
        "ascii": Codec(_ascii),
        "bigint": bigint,
        "blob": Codec(convert.to_bytes, direct=(bytes, bytes)),
        "boolean": Codec(
            lambda v: bytes([convert.to_bool(v)]), size=1, direct=(bool, struct.Struct("?").pack)
        ),
        "date": Codec(_date),
        "decimal": Codec(_decimal, lambda data: Decimal(f"{signed(data[4:])}e{-signed(data[:4])}")),
        "double": Codec(
            lambda v: double.pack(convert.to_float(v, rounding=rounding)),
            _float_order,
            8,
            (float, double.pack),
        ),
        "duration": Codec(_duration),
        "float": Codec(
            lambda v: single.pack(convert.to_float32(v, rounding=rounding)), _float_order, 4
        ),
        "inet": Codec(_inet),
        "int": _integer("i", 4),
        "smallint": _integer("h", None),
        "text": text,
        "time": Codec(_time),
        "timestamp": Codec(timestamp, signed, 8, bigint.direct, _timestamps),
        "timeuuid": Codec(_timeuuid, _timeuuid_order, 16),
        "tinyint": _integer("b", None),
        "uuid": Codec(lambda value: convert.to_uuid(value).bytes, _uuid_order, 16),
        "varchar": text,
        "varint": Codec(lambda value: _varint(convert.to_int(value)), signed),
    }


def _timestamps(values: Sequence[Any]) -> list[bytes]:
    spans = list(map(sub, convert.to_datetimes(values), repeat(convert.EPOCH)))
    if any(micros % 1000 for micros in set(map(attrgetter("microseconds"), spans))):
        raise ValueError
    return list(map(struct.Struct(">q").pack, map(floordiv, spans, repeat(_MILLISECOND))))


def signed(data: bytes) -> int:
    return int.from_bytes(data, signed=True)


def unsigned_vint(number: int) -> bytes:
    """The first byte has a leading one for each byte that follows."""
    extra = min(8, max(0, number.bit_length() - 1) // 7)
    return (number | (0xFF00 >> extra & 0xFF) << 8 * extra).to_bytes(extra + 1)


def _integer(code: str, size: int | None) -> Codec:
    packer = struct.Struct(f">{code}")
    return Codec(
        lambda v: packer.pack(convert.to_int(v, 8 * packer.size)), signed, size, (int, packer.pack)
    )


def _varint(number: int) -> bytes:
    return number.to_bytes((number + (number < 0)).bit_length() // 8 + 1, signed=True)


def _float_order(data: bytes) -> int:
    """As in Java: -0.0 is less than 0.0, and NaN is greater than infinity."""
    bits = signed(data)
    return bits if bits >= 0 else bits ^ (1 << 8 * len(data) - 1) - 1


def _text(value: Any) -> bytes:
    try:
        return convert.to_str(value).encode()
    except UnicodeEncodeError:
        raise ValueError("is not UTF-8 text") from None


def _ascii(value: Any) -> bytes:
    if not (text := convert.to_str(value)).isascii():
        raise ValueError("is not ASCII")
    return text.encode()


def _decimal(value: Any) -> bytes:
    sign, digits, exponent = convert.to_decimal(value).as_tuple()
    if isinstance(exponent, str):
        raise ValueError("is not a finite number")
    scale = convert.to_int(-exponent, 32).to_bytes(4, signed=True)
    return scale + _varint(int(Decimal((sign, digits, 0))))


def _date(value: Any) -> bytes:
    return (2**31 + (convert.to_date(value) - date(1970, 1, 1)).days).to_bytes(4)


def _time(value: Any) -> bytes:
    if isinstance(value, str) and (fine := _TIME.fullmatch(value)):
        hour, minute, second, nanosecond = map(int, (*fine.groups()[:3], fine[4].ljust(9, "0")))
    else:
        time = convert.to_time(value)
        hour, minute, second = time.hour, time.minute, time.second
        nanosecond = time.microsecond * 1000
    return (((hour * 60 + minute) * 60 + second) * 10**9 + nanosecond).to_bytes(8)


def _inet(value: Any) -> bytes:
    try:
        if "%" not in (text := convert.to_str(value)):
            return ipaddress.ip_address(text).packed
    except ValueError:
        pass
    raise ValueError("is not an IP address")


def _timeuuid(value: Any) -> bytes:
    if (data := convert.to_uuid(value).bytes)[6] >> 4 != 1:
        raise ValueError("is not a UUID of version 1")
    return data


def _uuid_order(data: bytes) -> tuple[int, int, bytes]:
    version = data[6] >> 4
    return version, UUID(bytes=data).time if version == 1 else 0, data


def _timeuuid_order(data: bytes) -> tuple[int, ...]:
    """Unlike in a uuid, the bytes that break a tie are signed."""
    return UUID(bytes=data).time, *struct.unpack("8b", data[8:])


def _duration(value: Any) -> bytes:
    parts = _duration_parts(value) if isinstance(value, str) else None
    if parts is None:
        if not isinstance(value, timedelta):
            raise ValueError("is not a duration such as 1mo2d, 1h30m or P1DT2H")
        rest = abs(value) - timedelta(days=abs(value).days)
        sign = -1 if value < timedelta(0) else 1
        parts = [0, sign * abs(value).days, sign * (rest // timedelta(microseconds=1)) * 1000]
    checked = [convert.to_int(part, bits) for part, bits in zip(parts, (32, 32, 64), strict=True)]
    return b"".join(unsigned_vint(part << 1 ^ part >> 63) for part in checked)


def _duration_parts(text: str) -> list[int] | None:
    """Reads CQL's and Go's spelling, and ISO 8601, which differs only in its marks."""
    body = text.removeprefix("-").lower()
    if body.startswith("p"):
        calendar, _, clock = body[1:].partition("t")
        if calendar[-1:].isdigit():  # it would run into the clock's first number
            return None
        body = calendar.replace("m", "mo") + clock
    if not body or _DURATION_PART.sub("", body):
        return None
    totals = [Decimal(0)] * 3
    for number, unit in _DURATION_PART.findall(body):
        slot, size = _DURATION_UNITS[unit]
        totals[slot] += Decimal(number) * size
    return [convert.to_int(-total if text.startswith("-") else total) for total in totals]
