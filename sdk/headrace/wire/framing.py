"""Protobuf framing, for the few places where the generated classes are too slow."""

_LENGTH_DELIMITED = 2


def field_prefix(number: int, length: int) -> bytes:
    """What precedes `length` bytes to make them the field of that number."""
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(length)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
