"""The strings in replies as values: text where they are UTF-8, and otherwise bytes."""

from collections.abc import Sequence
from functools import reduce
from operator import iadd

from headrace import Rows
from headrace.record import Fields
from headrace_redis.link import pack, to_bytes


def is_text(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def value_of(text: str) -> str | bytes:
    return text if is_text(text) else to_bytes(text)


def fields_of(pairs: Sequence[str]) -> Fields:
    """From names and values in turn. Raises ValueError if a record cannot hold them."""
    names = pairs[::2]
    if not is_text("".join(names)):
        raise ValueError("has a field whose name is not UTF-8")
    fields = dict(zip(names, map(value_of, pairs[1::2]), strict=True))
    if len(fields) < len(names):
        raise ValueError("has two fields of one name")
    return fields


def rows_of(items: Sequence[Sequence[str] | None]) -> Rows | None:
    """The same for many at once, if all are text and have the same fields."""
    if not all(items):
        return None
    lists: Sequence[Sequence[str]] = items  # type: ignore[assignment]
    names, width = list(lists[0][::2]), len(lists[0])
    if set(map(len, lists)) != {width} or len(set(names)) < len(names):
        return None
    flat = reduce(iadd, lists, list[str]())
    if flat[::2] != names * len(lists) or not is_text("".join(names) + "".join(flat[1::2])):
        return None
    return Rows({name: flat[2 * index + 1 :: width] for index, name in enumerate(names)})


def original(strings: Sequence[str]) -> bytes:
    """As the server sent them, for a dead letter."""
    return pack([tuple(map(to_bytes, strings))]) if strings else b""
