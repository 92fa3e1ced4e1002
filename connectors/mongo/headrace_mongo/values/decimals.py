"""Decimal128 to Decimal and back. The driver's own conversions go a bit at a time."""

from decimal import Decimal

from bson import Decimal128

_BIAS, _MOST_EXPONENT = 6176, 6111
_TOO_MANY_DIGITS = 10**34


def from_decimal128(value: Decimal128) -> Decimal:
    bits = int.from_bytes(value.bid, "little")
    if bits >> 125 & 3 == 3:  # not finite, or an odd spelling of zero
        return value.to_decimal()
    digits, exponent = bits & (1 << 113) - 1, (bits >> 113 & 0x3FFF) - _BIAS
    return Decimal(f"{'-' * (bits >> 127)}{digits * (digits < _TOO_MANY_DIGITS)}E{exponent}")


def to_decimal128(number: Decimal) -> Decimal128:
    """Raises ValueError unless it holds the very same digits."""
    sign, digits, exponent = number.as_tuple()
    if isinstance(exponent, str) and len(digits) <= 1:
        return Decimal128(number)
    if isinstance(exponent, str) or len(digits) > 34 or not -_BIAS <= exponent <= _MOST_EXPONENT:
        raise ValueError("has more digits than a Decimal128 holds")
    bits = sign << 127 | exponent + _BIAS << 113 | int(Decimal((0, digits, 0)))
    return Decimal128.from_bid(bits.to_bytes(16, "little"))
