"""What every format does: turn records into chunks that follow each other in a file."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain
from typing import Any, ClassVar

from headrace import Batch, Reject, Rows
from headrace.formats.objects import as_objects
from headrace.record import Fields
from headrace.values import as_fields
from headrace.values.json import finite_to_json_lines
from headrace_file.config import FileDestinationConfig
from headrace_file.formats import compression


class Encoder(ABC):
    """One serves the files of one folder in turn, so that they have the same columns."""

    is_merged: ClassVar[bool] = False
    """Whether a file is made of its chunks when it is rolled. Otherwise it is just these."""
    suffix: str
    layout = 0
    """Changes when a chunk cannot share a file with those before it."""

    def __init__(self, config: FileDestinationConfig) -> None:
        self.config = config

    @abstractmethod
    def prepare(self, records: Batch) -> Sequence[Any]:
        """One item for each record. Raises Reject, and changes nothing."""

    @abstractmethod
    def encode(self, items: Sequence[Any]) -> bytes: ...

    def head(self) -> bytes:
        """What a file of the current layout begins with."""
        return b""


class TextEncoder(Encoder):
    extension: ClassVar[str]

    def __init__(self, config: FileDestinationConfig) -> None:
        super().__init__(config)
        self.compress = compression.compressor(config.compression)
        self.suffix = self.extension + compression.SUFFIXES.get(config.compression or "", "")


class LinesEncoder(TextEncoder):
    extension = ".txt"

    def __init__(self, config: FileDestinationConfig) -> None:
        super().__init__(config)
        if config.format_name.endswith("/json"):
            self.suffix = self.suffix.replace(self.extension, JsonLinesEncoder.extension)

    def prepare(self, records: Batch) -> Sequence[bytes]:
        return self.config.record_format.encode(records)

    def encode(self, items: Sequence[bytes]) -> bytes:
        return self.compress(b"\n".join([*items, b""]))


class JsonLinesEncoder(TextEncoder):
    extension = ".jsonl"

    def prepare(self, records: Batch) -> Sequence[Fields]:
        return rows_of(records, may_be_empty=True)

    def encode(self, items: Sequence[Fields]) -> bytes:
        return self.compress(finite_to_json_lines(as_objects(items)))


def rows_of(records: Batch, may_be_empty: bool = False) -> Sequence[Fields]:
    """Raises Reject for records that have none."""
    if isinstance(records.afters, Rows):
        return records.afters
    rows: list[Any] = list(map(as_fields, records.afters))
    if unfit := [i for i, row in enumerate(rows) if row is None or not (row or may_be_empty)]:
        advice = 'the "format" lines can hold any record'
        reasons = {}
        for index in unfit:
            is_delete = records.afters[index] is None
            problem = "is missing, as in a delete" if is_delete else "is not an object with fields"
            reasons[index] = f"the payload {problem}; {advice}"
        raise Reject(reasons)
    return rows


def columns_of(rows: Sequence[Fields]) -> dict[str, Sequence[Any]]:
    """Every field that any row has, with None where a row lacks it."""
    if isinstance(rows, Rows):
        return rows.columns
    names = dict.fromkeys(chain.from_iterable(rows))
    return {name: [row.get(name) for row in rows] for name in names}
