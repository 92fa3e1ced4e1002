"""`json.*` and `base64.*`."""

import binascii
import contextlib
from collections.abc import Sequence
from typing import Any, ClassVar

from headrace import Rows, setting
from headrace.formats.records import spell_data
from headrace.template.values import JSON_ERRORS, kind_of
from headrace.values import from_json, to_json, to_text
from headrace.values.json import from_json_each
from headrace_host.processors.base import Converter
from headrace_host.processors.reference import Reference


def as_raw(value: Any) -> bytes:
    """Raises ValueError unless the value is text or raw data."""
    if not isinstance(value, bytes | str):
        raise ValueError(f"is {kind_of(value)}, and not text or raw data")
    return value.encode() if isinstance(value, str) else value


def parse_json(value: Any) -> Any:
    """Structured data passes as it is. Raises ValueError."""
    if isinstance(value, dict):
        return value
    raw = as_raw(value)
    try:
        return from_json(raw) if raw else None
    except ValueError as error:
        raise ValueError(f"is not JSON: {error}") from None


class JsonDecode(Converter):
    def convert(self, value: Any) -> Any:
        return parse_json(value)

    def convert_column(self, values: Sequence[Any]) -> Sequence[Any]:
        if isinstance(values, Rows):
            return values
        try:
            decoded = from_json_each(values)
        except TypeError, ValueError:  # not all are JSON text
            return super().convert_column(values)
        if self.reference.is_whole_data and set(map(type, decoded)) == {dict}:
            return Rows.if_alike(decoded)
        return decoded


class ParseJsonPayload(JsonDecode):
    field: str = setting("The field to decode.", default=".Payload.After")


class ParseJsonKey(JsonDecode):
    field: str = setting("The field to decode.", default=".Key")


class JsonEncode(Converter):
    def convert(self, value: Any) -> Any:
        return to_json(value).decode()

    def convert_column(self, values: Sequence[Any]) -> Sequence[Any]:
        if self.reference.is_whole_data and (
            isinstance(values, Rows) or set(map(type, values)) == {dict}
        ):
            with contextlib.suppress(*JSON_ERRORS):
                return spell_data(values)
        return super().convert_column(values)


class Base64Decode(Converter):
    parts: ClassVar = Reference.DATA_AND_METADATA

    def convert(self, value: Any) -> Any:
        try:
            decoded = binascii.a2b_base64(as_raw(value).translate(None, b"\r\n"), strict_mode=True)
        except binascii.Error:
            raise ValueError("is not base64") from None
        try:
            return decoded.decode()
        except UnicodeDecodeError:
            return decoded


class Base64Encode(Converter):
    parts: ClassVar = Reference.DATA_AND_METADATA

    def convert(self, value: Any) -> Any:
        if isinstance(value, dict | list | tuple):
            raise ValueError(f"is {kind_of(value)}; encode it first, as with json.encode")
        raw = value if isinstance(value, bytes) else to_text(value).encode()
        return binascii.b2a_base64(raw, newline=False).decode()
