"""The choices of `sdk.record.format`: how a destination spells a record as bytes."""

from abc import ABC, abstractmethod
from typing import cast

from headrace.batch import Batch
from headrace.formats import opencdc
from headrace.template import Template
from headrace.values import to_json_lines


class RecordFormat(ABC):
    """Both methods raise Reject for records that the format cannot spell."""

    @abstractmethod
    def encode(self, records: Batch) -> list[bytes]:
        """The bytes of each record."""

    def encode_lines(self, records: Batch) -> bytes:
        """The bytes of all records, each followed by a newline."""
        return b"\n".join([*self.encode(records), b""])


class _OpenCdcJson(RecordFormat):
    def encode(self, records: Batch) -> list[bytes]:
        return self.encode_lines(records).splitlines()

    def encode_lines(self, records: Batch) -> bytes:
        return opencdc.encode_lines(records)


class _Payload(RecordFormat):
    def encode(self, records: Batch) -> list[bytes]:
        afters = list(records.afters)
        if set(map(type, afters)) == {bytes}:
            return cast(list[bytes], afters)
        structured = iter(to_json_lines([a for a in afters if isinstance(a, dict)]).splitlines())
        return [next(structured) if isinstance(a, dict) else a or b"" for a in afters]


class _Templated(RecordFormat):
    def __init__(self, template: Template) -> None:
        self._template = template

    def encode(self, records: Batch) -> list[bytes]:
        return self._template.render_each_bytes(records)


def record_format(name: str, template: Template | None = None) -> RecordFormat:
    if template is not None:
        return _Templated(template)
    return _Payload() if name == "payload" else _OpenCdcJson()
