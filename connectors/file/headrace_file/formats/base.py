"""What every format does: turn lines into records."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from headrace import Batch, Operation, Record
from headrace.record import COLLECTION, Data
from headrace_file.config import FileSourceConfig

_ENDINGS = [b"%03d" % number for number in range(1000)]
"""Joining is several times quicker than formatting."""


class Supply(Enum):
    """What follows the lines that a decoder is given."""

    MORE = auto()
    """More lines, at once."""
    LATER = auto()
    """Nothing for now, but the file may grow."""
    NEVER = auto()


class Origin(NamedTuple):
    """Where records come from."""

    name: str
    """The file, for messages."""
    metadata: dict[str, str]
    suffix: str = ""
    """Added to the collection of a row that cannot be read."""

    @classmethod
    def of(cls, name: str, path: str, collection: str, suffix: str = "") -> Origin:
        return cls(name, {COLLECTION: collection, "file.path": path}, suffix)

    def unreadable(self, where: str, original: bytes, problem: object) -> Record:
        metadata = self.metadata | {COLLECTION: self.metadata[COLLECTION] + self.suffix}
        return Record.unreadable(b"", original, f"{self.name}{where}: {problem}", metadata)


@dataclass
class Decoded:
    consumed: int
    """How many of the lines are done with. The rest begin an unfinished record."""
    numbers: Sequence[int]
    """The line on which each record ends."""
    records: Batch
    """Still without positions."""
    keyed_by_origin: bool
    unreadable: Collection[int] = ()

    def to_batch(self, positions: Sequence[bytes], identity: int) -> Batch:
        if not self.keyed_by_origin:
            return replace(self.records, positions=positions)
        keys = origin_keys(identity, self.numbers)
        for index in self.unreadable:
            keys[index] = None
        return replace(self.records, positions=positions, keys=keys)


class Decoder(ABC):
    def __init__(self, config: FileSourceConfig, origin: Origin) -> None:
        self.config, self._origin = config, origin
        self.path, self.metadata = origin.name, origin.metadata

    def start(self, lines: list[bytes], supply: Supply) -> int | None:
        """Looks at the top of the file. Returns how many lines precede the records, once known."""
        return 0

    @abstractmethod
    def decode(self, lines: list[bytes], first: int, supply: Supply) -> Decoded:
        """Decodes lines that are numbered from `first`."""

    def is_whole(self, unended_line: bytes) -> bool:
        """Whether it is certain that nothing but the line end is missing."""
        return False

    def every_line(
        self, first: int, afters: Sequence[Data], keys: Sequence[Data] | None = None
    ) -> Decoded:
        """For the usual case, in which each line gave one record."""
        count = len(afters)
        records = Batch.uniform([b""] * count, Operation.CREATE, self.metadata, keys or (), afters)
        return Decoded(count, range(first, first + count), records, keyed_by_origin=keys is None)

    def some_lines(self, consumed: int, records: dict[int, Record]) -> Decoded:
        """For records by line number, of which some may be unreadable."""
        batch = Batch.of(list(records.values()))
        unreadable = [
            i for i, metadata in enumerate(batch.metadata) if metadata is not self.metadata
        ]
        by_origin = not self.config.key_fields and self.config.format != "opencdc"
        return Decoded(consumed, list(records), batch, by_origin, unreadable)

    def record(self, after: Data, key: Data = None) -> Record:
        return Record(b"", metadata=self.metadata, key=key, after=after)

    def unreadable(self, number: int, original: bytes, problem: object) -> Record:
        return self._origin.unreadable(f", line {number}", original.rstrip(b"\r\n"), problem)


def origin_keys(identity: int, numbers: Sequence[int]) -> list[Data]:
    """For records that have no key of their own: the file, and the line or row."""
    if not isinstance(numbers, range):
        return list(map((b"%012x:%%010d" % identity).__mod__, numbers))
    keys: list[Data] = []
    for thousand in range(numbers.start // 1000, (numbers.stop + 999) // 1000):
        endings = _ENDINGS[max(0, numbers.start - thousand * 1000) : numbers.stop - thousand * 1000]
        head = b"%012x:%07d" % (identity, thousand)
        keys += [head + ending for ending in endings]
    return keys


def match_field(wanted: str, fields: Collection[str]) -> str | None:
    """The field of that name or, failing that, the only one that differs just in case."""
    if wanted in fields:
        return wanted
    matches = [field for field in fields if field.casefold() == wanted.casefold()]
    return matches[0] if len(matches) == 1 else None
