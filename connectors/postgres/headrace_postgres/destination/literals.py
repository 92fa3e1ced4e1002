"""PostgreSQL's text for values, and for whole columns of them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from headrace.values import to_json, to_text

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_ITEM = re.compile(rf'{_QUOTED}|[^{{}}",\s][^{{}}",]*', re.DOTALL)
_FIELD = re.compile(rf'(?:^|,)((?:{_QUOTED}|\\.|[^,"\\])*+)', re.DOTALL)
_RANGE = re.compile(rf'[\[(](?:{_QUOTED}|[^\])"])*+[\])]', re.DOTALL)
_ESCAPE = re.compile(r'\\(.)|"(")', re.DOTALL)


def array_of(values: Sequence[Any]) -> bytes:
    """An array of scalars. JSON spells them as an array does, unless it needs escapes."""
    text = to_json(values)
    if b"\\" not in text:
        return b"{%b}" % text[1:-1]
    return braced(map(quoted, values)).encode()


def braced(items: Iterable[str], delimiter: str = ",") -> str:
    return "{" + delimiter.join(items) + "}"


def quoted(value: Any) -> str:
    if value is None:
        return "NULL"
    return '"' + to_text(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def items_of(array: str) -> Iterator[str]:
    """The items of all dimensions, without the nulls."""
    items = _ITEM.findall(array[array.find("{") :])
    return (_unquoted(item) for item in items if item.upper() != "NULL")


def fields_of(text: str) -> list[str | None]:
    """The fields of a composite, or the bounds of a range."""
    # With a comma in front, an empty first field is a match like any other.
    fields = _FIELD.findall("_," + text.strip()[1:-1])[1:]
    return [_unquoted(field) if field else None for field in fields]


def ranges_of(multirange: str) -> list[str]:
    return _RANGE.findall(multirange)


def _unquoted(text: str) -> str:
    return _ESCAPE.sub(r"\1\2", text[1:-1] if text[0] == '"' else text)
