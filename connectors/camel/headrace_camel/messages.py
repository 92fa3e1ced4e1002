"""The bodies and headers of incoming exchanges, as Python values."""

import base64
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import chain, repeat
from typing import Any, NamedTuple
from uuid import UUID

import jpype

from headrace.jvm.columns import Column, method
from headrace.jvm.machine import explain, java
from headrace.record import Data
from headrace.secrets import mask
from headrace.values import to_json
from headrace_camel.headers import BINARY, TEXT

UNREADABLE = jpype.JException, ValueError, RecursionError
"""What reading a body can raise."""

_MESSAGE = "org.apache.camel.Message"
_BYTES, _STRING = "[B", "java.lang.String"
_BYTES_AS_TEXT = "[B@"
_SCALARS = "java.lang.CharSequence", "java.lang.Number", "java.lang.Boolean"
_FROM_TEXT: dict[str, Any] = {
    "java.math.BigDecimal": Decimal,
    "java.math.BigInteger": int,
    "java.util.UUID": UUID,
}


class Taken(NamedTuple):
    exchanges: Any = None
    """A Java list."""
    bodies: Sequence[Data] = ()
    unreadable: Mapping[int, str] = {}
    """Why, by index. Such a body is what could be saved of the original."""


class Messages:
    """Its methods take a Java list of exchanges, and read them in a few calls."""

    def __init__(self, skipped_headers: Collection[str], most_bytes: int) -> None:
        self._skipped = {name.lower() for name in skipped_headers}
        self.most_bytes = most_bytes
        message = method("org.apache.camel.Exchange", "getMessage")
        headers = message, method(_MESSAGE, "getHeaders")
        kind = method("java.lang.Object", "getClass"), method("java.lang.Class", "getName")
        self._body = Column(message, method(_MESSAGE, "getBody"))
        self._body_kind = Column(message, method(_MESSAGE, "getBody"), *kind)
        self._header_count = Column(*headers, method("java.util.Map", "size"))
        self._entries = Column(*headers, method("java.util.Map", "entrySet"))
        self._name = Column(method("java.util.Map$Entry", "getKey"))
        self._value = Column(method("java.util.Map$Entry", "getValue"))

    def bodies(self, exchanges: Any) -> Sequence[Data]:
        kinds = set(self._body_kind.texts(exchanges))
        if kinds == {_BYTES}:
            return self._body.blobs(exchanges)
        if kinds == {_STRING}:
            return [text.encode() for text in self._body.texts(exchanges) if text is not None]
        return list(map(self.body_of, exchanges))

    def body_of(self, exchange: Any) -> Data:
        """A stream is cut off just past the limit, at which the SDK stops the pipeline."""
        body = exchange.getMessage().getBody()
        if body is None:
            return None
        if isinstance(body, java("byte[]")):
            return bytes(body)
        if isinstance(body, java("java.util.Map")):
            return {str(name): _value_of(value) for name, value in body.items()}
        if isinstance(body, java("java.util.Collection")):
            return to_json(_value_of(body))
        if isinstance(body, tuple(map(java, _SCALARS))):
            return str(body).encode()
        with exchange.getMessage().getMandatoryBody(java("java.io.InputStream")) as stream:
            return bytes(stream.readNBytes(self.most_bytes + 1))

    def metadata(self, exchanges: Any) -> dict[str, Sequence[str | None]]:
        """By column."""
        entries = self._entries.flattened(exchanges)
        counts = self._header_count.numbers(exchanges)
        names, texts = self._name.texts(entries), self._value.texts(entries)
        width = counts[0]
        alike = set(counts) == {width} and names == names[:width] * len(counts)
        if alike and _BYTES_AS_TEXT not in "".join(filter(None, texts)):
            columns = {f"{TEXT}{name}": texts[at::width] for at, name in enumerate(names[:width])}
        else:
            columns = {}
            owners = chain.from_iterable(map(repeat, range(len(counts)), counts))
            for at, (owner, name, text) in enumerate(zip(owners, names, texts, strict=True)):
                item = f"{TEXT}{name}"
                if text and text.startswith(_BYTES_AS_TEXT):
                    value = entries.get(at).getValue()
                    if isinstance(value, java("byte[]")):
                        item, text = f"{BINARY}{name}", base64.b64encode(bytes(value)).decode()
                if item not in columns:
                    columns[item] = [None] * len(counts)
                columns[item][owner] = text
        return {
            item: column
            for item, column in columns.items()
            if item.split(".", 2)[2].lower() not in self._skipped
            and column.count(None) < len(column)
        }


def why_unreadable(error: Exception) -> str:
    cause = explain(error) if isinstance(error, jpype.JException) else error
    return mask(f"the body cannot be read: {cause}")


def size_of(body: Data) -> int:
    return len(body if isinstance(body, bytes) else to_json(body))


def _value_of(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, java("java.util.Map")):
        return {str(name): _value_of(item) for name, item in value.items()}
    if isinstance(value, java("byte[]")):
        return bytes(value)
    if isinstance(value, java("java.util.Collection") | jpype.JArray):
        return list(map(_value_of, value))
    if isinstance(value, java("java.lang.Boolean") | bool | jpype.JBoolean):
        return bool(value)
    if isinstance(value, java("java.lang.Character")):
        return str(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if parse := _FROM_TEXT.get(type(value).__name__):
        return parse(str(value))
    if isinstance(value, java("java.sql.Date")):  # its own text has four digits of the year
        text = str(value.toLocalDate())
        return date.fromisoformat(text) if text[0].isdigit() else text
    if isinstance(value, java("java.sql.Time")):  # its own text lacks the milliseconds
        return time.fromisoformat(f"{value}.{value.getTime() % 1000:03}")
    if isinstance(value, java("java.util.Date")):
        return _instant(value.toInstant())
    return str(value)


def _instant(instant: Any) -> datetime | str:
    """What Python's datetime cannot hold stays text."""
    text = str(instant)
    if instant.getNano() % 1000 or not text[0].isdigit() or text.startswith("0000"):
        return text
    return datetime.fromisoformat(text).astimezone(UTC)
