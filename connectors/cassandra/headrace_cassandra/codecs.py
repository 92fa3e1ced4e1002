"""The codec for any CQL type, built from the type's text in the schema."""

import contextlib
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import cycle
from types import NoneType
from typing import Any

from headrace.sql.names import match_name
from headrace.values import convert
from headrace_cassandra.frames import INT, NULL
from headrace_cassandra.scalars import Codec, signed, unsigned_vint

_TOKEN = re.compile(r'"(?:[^"]|"")*"|\'[^\']*\'|\w+|\S')

UserTypes = Mapping[str, Mapping[str, str]]
"""The types of each user type's fields."""


def codec_for(cql: str, scalars: Mapping[str, Codec], user_types: UserTypes) -> Codec:
    tokens = _TOKEN.findall(cql)[::-1]

    def parse() -> Any:
        name, arguments = tokens.pop(), []
        if tokens[-1:] == ["<"]:
            while tokens.pop() != ">":
                arguments.append(parse())
        if name in _GENERIC and arguments:
            return _GENERIC[name](*arguments)
        if name.isdecimal():
            return int(name)
        if name in scalars:
            return scalars[name]
        fields = user_types.get(name[1:-1].replace('""', '"') if name[0] == '"' else name)
        if fields is None:  # a custom type, whose bytes only the user knows
            return scalars["blob"]
        return _user_type({field: codec_for(t, scalars, user_types) for field, t in fields.items()})

    codec: Codec = parse()
    return codec


def encode_column(codec: Codec, values: Sequence[Any]) -> tuple[list[bytes | None], dict[int, str]]:
    """The encoded values, and by index what is wrong with those that do not fit."""
    if codec.whole_column:
        with contextlib.suppress(ValueError, TypeError):
            return codec.whole_column(values), {}
    kinds = set(map(type, values))
    encode = codec.encode
    if codec.direct and kinds <= {codec.direct[0], NoneType}:
        encode = codec.direct[1]
    with contextlib.suppress(ValueError, struct.error):
        if NoneType in kinds:
            return [None if value is None else encode(value) for value in values], {}
        return list(map(encode, values)), {}
    encoded: list[bytes | None] = [None] * len(values)
    problems = {}
    for index, value in enumerate(values):
        try:
            encoded[index] = None if value is None else codec.encode(value)
        except ValueError as error:
            problems[index] = str(error)
    return encoded, problems


def _item(codec: Codec, value: Any, what: str = "an item") -> bytes:
    try:
        if value is None:
            raise ValueError("is null")
        return codec.encode(value)
    except ValueError as error:
        raise ValueError(f"has {what} that {error}") from None


def _sized(data: bytes) -> bytes:
    return INT(len(data)) + data


def _collection(count: int, parts: Iterable[bytes]) -> bytes:
    return INT(count) + b"".join(map(_sized, parts))


def _order_by_parts(codecs: Callable[[], Iterable[Codec]], start: int) -> Callable[[bytes], Any]:
    def parts(data: bytes) -> Iterator[tuple[Any, ...]]:
        at = start
        for codec in codecs():
            if at >= len(data):
                return
            size = signed(data[at : at + 4])
            at += 4 + max(size, 0)
            yield () if size < 0 else (codec.order(data[at - size : at]),)

    return lambda data: tuple(parts(data))


def _list(item: Codec) -> Codec:
    def encode(value: Any) -> bytes:
        items = convert.to_list(value)
        return _collection(len(items), (_item(item, one) for one in items))

    return Codec(encode, _order_by_parts(lambda: cycle([item]), 4))


def _set(item: Codec) -> Codec:
    def encode(value: Any) -> bytes:
        encoded = (_item(item, one) for one in convert.to_list(value))
        items = {item.order(data): data for data in encoded}  # the decimals 1.0 and 1.00 are one
        return _collection(len(items), map(items.__getitem__, sorted(items)))

    return Codec(encode, _list(item).order)


def _map(key: Codec, item: Codec) -> Codec:
    def encode(value: Any) -> bytes:
        given = convert.to_dict(value)
        encoded = ((_item(key, name, "a key"), _item(item, one)) for name, one in given.items())
        pairs = {key.order(pair[0]): pair for pair in encoded}
        if len(pairs) < len(given):
            raise ValueError("has two keys that are the same once converted")
        return _collection(len(pairs), (part for rank in sorted(pairs) for part in pairs[rank]))

    return Codec(encode, _order_by_parts(lambda: cycle([key, item]), 4))


def _slots(codecs: Iterable[Codec], values: Iterable[Any], names: Iterable[str]) -> bytes:
    return b"".join(
        NULL if value is None else _sized(_item(codec, value, name))
        for codec, value, name in zip(codecs, values, names, strict=False)
    )


def _tuple(*items: Codec) -> Codec:
    def encode(value: Any) -> bytes:
        return _slots(items, _exactly(len(items), value), cycle(["an item"]))

    return Codec(encode, _order_by_parts(lambda: items, 0))


def _user_type(fields: Mapping[str, Codec]) -> Codec:
    labels = [f'a field "{name}"' for name in fields]

    def encode(value: Any) -> bytes:
        given = {}
        for name, one in convert.to_dict(value).items():
            field = match_name(name, fields)
            if field is None or field in given:
                raise ValueError(f'has a field "{name}" that its type has no place for')
            given[field] = one
        return _slots(fields.values(), map(given.get, fields), labels)

    return Codec(encode, _order_by_parts(fields.values, 0))


def _vector(item: Codec, length: int) -> Codec:
    floats = struct.Struct(f">{length}f")

    def encode(value: Any) -> bytes:
        items = _exactly(length, value)
        if item.size == 4 and set(map(type, items)) == {float} and not item.direct:
            with contextlib.suppress(OverflowError):  # embeddings are usually exact already
                if floats.unpack(data := floats.pack(*items)) == tuple(items):
                    return data
        parts = (_item(item, one) for one in items)
        return b"".join(parts if item.size else (unsigned_vint(len(part)) + part for part in parts))

    return Codec(encode, size=item.size and item.size * length)


def _exactly(length: int, value: Any) -> list[Any]:
    if len(items := convert.to_list(value)) != length:
        raise ValueError(f"has {len(items)} items and not {length}")
    return items


_GENERIC: dict[str, Callable[..., Codec]] = {
    "frozen": lambda codec: codec,
    "list": _list,
    "map": _map,
    "set": _set,
    "tuple": _tuple,
    "vector": _vector,
}
