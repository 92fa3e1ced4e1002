"""BSON bytes to the driver's values and back, also where the driver by itself is not exact.

It reads a symbol as a string and undefined as null, reorders `{$id, $ref}`, and keeps one of
two fields that share a name. Such documents are rare, and are read here an element at a time.
"""

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import bson
from bson import CodecOptions, DatetimeConversion, DBRef, Decimal128, Int64, ObjectId
from bson.errors import BSONError, InvalidDocument
from bson.raw_bson import RawBSONDocument

from headrace.record import Fields
from headrace_mongo.values.decimals import from_decimal128

OPTIONS: CodecOptions[Fields] = CodecOptions(datetime_conversion=DatetimeConversion.DATETIME_AUTO)

DOCUMENT, ARRAY, UNDEFINED, SYMBOL = 3, 4, 6, 14
_REGEX, _POINTER, _SCOPED_CODE = 11, 12, 15
_FIXED_SIZES = {1: 8, 6: 0, 7: 12, 8: 1, 9: 8, 10: 0, 16: 4, 17: 8, 18: 8, 19: 16, 127: 0, 255: 0}
_BEYOND_LENGTH = {2: 4, 3: 0, 4: 0, 5: 5, 12: 16, 13: 4, 14: 4, 15: 0}
_OWN_IDENTITY = frozenset({str, int, Int64, ObjectId})


@dataclass(frozen=True)
class Opaque:
    """A value that the driver has no exact form for, as its BSON type and bytes."""

    kind: int
    data: bytes


@dataclass(frozen=True)
class Broken(Opaque):
    """A value that a record cannot hold."""

    reason: str


def decode_all(raw: bytes) -> list[Any]:
    """Each document's fields, or Broken."""
    with contextlib.suppress(BSONError):
        documents = bson.decode_all(raw, OPTIONS)
        if _encode_to(documents, raw):
            return documents
    return [_decode(DOCUMENT, data) for data in split(raw, 1)]


def split(raw: bytes, size: int) -> Iterator[bytes]:
    """Runs of whole documents, each ending as soon as it has that many bytes."""
    start = end = 0
    while end < len(raw):
        end += _length(raw, end)
        if end - start >= size or end == len(raw):
            yield raw[start:end]
            start = end


def salvage(document: Fields | Broken) -> Fields:
    """The fields, of which some may be Broken."""
    if isinstance(document, dict):
        return document
    elements = _elements(document.data)
    return {name.decode(errors="replace"): _decode(kind, data) for kind, name, data in elements}


def encode(document: Fields) -> bytes:
    """Raises InvalidDocument, naming the field."""
    return _encode(document, "")[1]


def sendable(document: Fields) -> RawBSONDocument:
    """In a form that the driver takes, whatever it holds."""
    return RawBSONDocument(encode(document))


def as_opaque(value: Any) -> Opaque:
    return Opaque(*_encode(value, ""))


def is_well_formed(value: Opaque) -> bool:
    """Whether its bytes are exactly one value of its type."""
    document = encode({"": value})
    try:
        bson.decode(document, OPTIONS)
    except BSONError:
        return False
    return list(_elements(document)) == [(value.kind, b"", value.data)]


def identity(value: Any) -> Hashable:
    """The same for values that the server takes to be equal, such as 1 and 1.0 but not true."""
    if type(value) in _OWN_IDENTITY:
        return value  # type: ignore[no-any-return]
    match value:
        case float():
            return value if value == value else ("NaN",)
        case Decimal128():
            number = from_decimal128(value)
            return ("NaN",) if number.is_nan() else number
        case dict():
            return DOCUMENT, tuple(value), *map(identity, value.values())
        case DBRef():
            return identity(value.as_doc())
        case list():
            return ARRAY, *map(identity, value)
    return _encode(value, "")


def _encode_to(documents: Sequence[Fields], raw: bytes) -> bool:
    """Whether the documents give these bytes again, which proves that nothing was lost."""
    # One call is twice as quick as one for each. What it makes differs by the array's indexes.
    again = bson.encode({"": documents}, codec_options=OPTIONS)
    return bson._array_of_documents_to_buffer(memoryview(again)[6:-1]) == raw


def _decode(kind: int, data: bytes) -> Any:
    try:
        return _decode_value(kind, data)
    except (BSONError, ValueError) as error:
        is_text = isinstance(error, UnicodeError) or "utf-8" in str(error)
        return Broken(kind, data, "it has text that is not UTF-8" if is_text else str(error))


def _decode_value(kind: int, data: bytes) -> Any:
    if kind == DOCUMENT:
        with contextlib.suppress(BSONError):
            if _encode_to([fields := bson.decode(data, OPTIONS)], data):
                return fields
        fields = {}
        for own_kind, name, own in _elements(data):
            if name.decode() in fields:
                raise ValueError(f'it has the field "{name.decode()}" twice')
            fields[name.decode()] = _decode_value(own_kind, own)
        return fields
    if kind == ARRAY:
        return [_decode_value(own_kind, own) for own_kind, _, own in _elements(data)]
    if kind in (UNDEFINED, _POINTER, _SCOPED_CODE):
        return Opaque(kind, data)
    value = bson.decode(_framed(b"%c\0%b" % (kind, data)), OPTIONS)[""]
    return value if _encode(value, "") == (kind, data) else Opaque(kind, data)


def _encode(value: Any, path: str) -> tuple[int, bytes]:
    if isinstance(value, Opaque):
        return value.kind, value.data
    try:
        element = bson.encode({"": value})
    except (InvalidDocument, ValueError, OverflowError) as error:
        if not isinstance(value, dict | list):
            raise InvalidDocument(f'field "{path[1:]}" does not fit BSON: {error}') from None
    else:
        return element[4], element[6:-1]
    elements = []
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        if not isinstance(name, str | int) or "\0" in str(name):
            raise InvalidDocument(f"field {name!r} has a name that BSON cannot hold")
        kind, data = _encode(item, f"{path}.{name}")
        elements.append(b"%c%b\0%b" % (kind, str(name).encode(), data))
    return DOCUMENT if isinstance(value, dict) else ARRAY, _framed(b"".join(elements))


def _framed(elements: bytes) -> bytes:
    return (len(elements) + 5).to_bytes(4, "little") + elements + b"\0"


def _length(data: bytes, start: int) -> int:
    return int.from_bytes(data[start : start + 4], "little")


def _elements(document: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Type, name and value. The server has checked the structure."""
    end = 4
    while kind := document[end]:
        start = document.index(0, end) + 1
        name = document[end + 1 : start - 1]
        if kind == _REGEX:
            end = document.index(0, document.index(0, start) + 1) + 1
        elif kind in _FIXED_SIZES:
            end = start + _FIXED_SIZES[kind]
        else:
            end = start + _length(document, start) + _BEYOND_LENGTH[kind]
        yield kind, name, document[start:end]
