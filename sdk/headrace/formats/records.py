"""The choices of `sdk.record.format`: how a destination spells a record as bytes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import cast

from headrace.batch import Batch
from headrace.columns import Rows
from headrace.formats import debezium, opencdc
from headrace.formats.objects import as_objects
from headrace.record import Data
from headrace.template import Template
from headrace.values import to_json_lines
from headrace.values.json import finite_to_json_lines


class RecordFormat(ABC):
    """Both methods raise Reject for records that the format cannot spell."""

    @abstractmethod
    def encode(self, records: Batch) -> list[bytes]:
        """The bytes of each record."""

    def encode_lines(self, records: Batch) -> bytes:
        """The bytes of all records, each followed by a newline."""
        return b"\n".join([*self.encode(records), b""])


class _JsonLines(RecordFormat):
    def __init__(self, encode_lines: Callable[[Batch], bytes]) -> None:
        self._encode_lines = encode_lines

    def encode(self, records: Batch) -> list[bytes]:
        return _split(self._encode_lines(records))

    def encode_lines(self, records: Batch) -> bytes:
        return self._encode_lines(records)


class _Payload(RecordFormat):
    def encode(self, records: Batch) -> list[bytes]:
        return spell_data(records.afters)

    def encode_lines(self, records: Batch) -> bytes:
        if isinstance(records.afters, Rows):
            return finite_to_json_lines(as_objects(records.afters))
        return super().encode_lines(records)


class _Templated(RecordFormat):
    def __init__(self, template: Template) -> None:
        self._template = template

    def encode(self, records: Batch) -> list[bytes]:
        return self._template.render_each_bytes(records)


def spell_data(column: Sequence[Data]) -> list[bytes]:
    """Raw data as it is, structured data as JSON, and no data as no bytes."""
    if isinstance(column, Rows):
        return _split(finite_to_json_lines(as_objects(column)))
    items = list(column)
    kinds = set(map(type, items))
    if kinds == {bytes}:
        return cast(list[bytes], items)
    if kinds == {dict}:
        return _split(to_json_lines(items))
    structured = iter(_split(to_json_lines([item for item in items if isinstance(item, dict)])))
    return [next(structured) if isinstance(item, dict) else item or b"" for item in items]


def _split(lines: bytes) -> list[bytes]:
    return lines.split(b"\n")[:-1]  # several times quicker than splitlines


def record_format(name: str, template: Template | None = None, options: str = "") -> RecordFormat:
    """Raises ValueError for options that the format does not have."""
    if template is not None:
        return _Templated(template)
    if name == "debezium/json":
        return _JsonLines(debezium.Encoder(options).encode_lines)
    return _Payload() if name == "payload" else _JsonLines(opencdc.encode_lines)
