"""From PostgreSQL's text to values, a column at a time. Snapshot and stream both come here."""

import contextlib
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from headrace.values import from_json
from headrace_postgres.connection import Connection

Parse = Callable[[str], Any]

_UNFIT = ValueError, LookupError, ArithmeticError
_JSONB = 3802
_TYPE = """
SELECT typbasetype, CASE WHEN typinput = 'array_in'::regproc THEN typelem END, typdelim::text
FROM pg_type WHERE oid = %s
"""


class Reader(NamedTuple):
    """A value that Python's type cannot hold, such as a date BC, stays text."""

    parse: Parse | None
    whole_column: Callable[[Sequence[str | None]], list[Any]] | None = None
    """Quicker than `parse`, where there is such a way."""

    def read(self, texts: Sequence[Any]) -> Sequence[Any]:
        """Whatever is not text, such as None, stays as it is."""
        if not self.parse:
            return texts
        with contextlib.suppress(TypeError, *_UNFIT):
            return self.whole_column(texts) if self.whole_column else list(map(self.parse, texts))
        return [self.read_one(text) if type(text) is str else text for text in texts]

    def read_one(self, text: str) -> Any:
        try:
            return self.parse(text) if self.parse else text
        except _UNFIT:
            return text


def _in_bulk(kind: type, parse: Parse) -> Reader:
    column = list[kind | None]  # type: ignore[valid-type]
    return Reader(parse, lambda texts: msgspec.convert(texts, column))


def _bytes(text: str) -> bytes:
    return bytes.fromhex(text[2:])


def _jsonb(text: str) -> Any:
    """A scalar stays JSON text, or `null` and `"1"` could not be told from NULL and 1."""
    return from_json(text) if text[0] in "{[" else text


def _time(text: str) -> time:
    if text[:2] == "24" or re.search(r"[-+]\d\d:\d\d:", text):
        raise ValueError
    return time.fromisoformat(text)


_TEXT = Reader(None)
_READERS = {
    16: Reader({"t": True, "f": False}.__getitem__),
    17: Reader(_bytes),
    **dict.fromkeys((20, 21, 23, 26), Reader(int)),
    **dict.fromkeys((700, 701), Reader(float)),
    1082: Reader(date.fromisoformat),
    **dict.fromkeys((1083, 1266), Reader(_time)),
    **dict.fromkeys((1114, 1184), Reader(datetime.fromisoformat)),
    1700: _in_bulk(Decimal, Decimal),
    2950: _in_bulk(UUID, UUID),
    _JSONB: Reader(_jsonb),
}


class Readers:
    """By the OID of a type. A type that is not known here is read as its text."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._known = connection, dict(_READERS)

    def __call__(self, oid: int) -> Reader:
        if oid not in self._known:
            base, item, delimiter = self._connection.execute(_TYPE, [oid]).fetchone() or (0, 0, "")
            reader = self(base) if base else _TEXT
            if item:
                # Lists of JSON would look like further dimensions.
                inner = _TEXT if self(item) is _READERS[_JSONB] else self(item)
                reader = Reader(array_parser(inner.read_one, delimiter))
            self._known[oid] = reader
        return self._known[oid]


def array_parser(parse: Parse, delimiter: str) -> Parse:
    pieces = re.compile(rf'[{{}}]|"(?:[^"\\]+|\\.)*+"|[^{{}}"{re.escape(delimiter)}]+', re.DOTALL)

    def parse_array(text: str) -> Any:
        if text[0] != "{":
            raise ValueError("a list would lose the bounds of this array")
        open_lists: list[list[Any]] = [[]]
        for piece in pieces.findall(text):
            if piece == "{":
                open_lists.append([])
            elif piece == "}":
                open_lists[-2].append(open_lists.pop())
            elif piece[0] == '"':
                open_lists[-1].append(parse(re.sub(r"(?s)\\(.)", r"\1", piece[1:-1])))
            else:
                open_lists[-1].append(None if piece == "NULL" else parse(piece))
        ((array,),) = open_lists
        return array

    return parse_array
