"""The records themselves. Each is a function of the seed and its number, so a run can resume."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random
from typing import Any

from headrace import Batch, Fatal, Operation, Record, Rows
from headrace.record import COLLECTION, CREATED_AT, Data
from headrace.values import to_json_lines
from headrace_generator.config import GeneratorConfig, Shape

BLOCK = 1000
"""Records are made this many at a time, and refer only to keys of their own block."""

POSITION_PREFIX = b"generator/1:"

_SYLLABLES = ["".join(pair) for pair in product("bdgklmnprstv", "aeiou")]
_WORDS = ["".join(pair) for pair in product(_SYLLABLES, repeat=2)]
_EPOCH = datetime(2020, 1, 1, tzinfo=UTC)
_DURATIONS = [timedelta(seconds=seconds) for seconds in range(1000)]

_MAKERS: dict[str, Callable[[Random, int], Sequence[Any]]] = {
    "int": lambda random, count: list(map(random.getrandbits, [63] * count)),
    "float": lambda random, count: [random.random() for _ in range(count)],
    "string": lambda random, count: random.choices(_WORDS, k=count),
    "bool": lambda random, count: random.choices((False, True), k=count),
    "duration": lambda random, count: random.choices(_DURATIONS, k=count),
    "time": lambda random, count: [
        _EPOCH + timedelta(0, 0, random.getrandbits(47)) for _ in range(count)
    ],
}


class Maker:
    def __init__(self, config: GeneratorConfig) -> None:
        self._config = config
        self._files = {
            shape.path: _read_file(shape, config.max_record_bytes)
            for shape in config.shapes.values()
            if shape.format_type == "file"
        }

    def block(self, index: int) -> Batch:
        """The records numbered from `index * BLOCK + 1`, without their creation time."""
        numbers = range(index * BLOCK + 1, (index + 1) * BLOCK + 1)
        if self._config.ms:
            ids = Rows({"id": list(numbers)})
            return Batch.uniform(_positions(numbers), Operation.CREATE, {}, ids, ids)
        random = Random(f"{self._config.seed}/{index}")
        shapes = self._config.shapes
        if len(shapes) == 1:
            return self._collection(*next(iter(shapes.items())), numbers, random)
        names = random.choices(list(shapes), k=BLOCK)
        collections = {}
        for name, shape in shapes.items():
            if own := [
                number for number, drawn in zip(numbers, names, strict=True) if drawn == name
            ]:
                collections[name] = iter(self._collection(name, shape, own, random))
        return Batch.of([next(collections[name]) for name in names])

    def _collection(self, name: str, shape: Shape, numbers: Sequence[int], random: Random) -> Batch:
        words = random.choices(_WORDS, k=len(numbers))
        keys = [f"{word}-{number}".encode() for word, number in zip(words, numbers, strict=True)]
        operations = [Operation[operation.upper()] for operation in shape.operations]
        payloads = self._payloads(shape, len(numbers), random)
        metadata = {COLLECTION: name} if name else {}
        batch = Batch.uniform(_positions(numbers), operations[0], metadata, keys, payloads)
        if operations in ([Operation.CREATE], [Operation.SNAPSHOT]):
            return batch
        return _with_history(batch, operations, random)

    def _payloads(self, shape: Shape, count: int, random: Random) -> Sequence[Data]:
        if shape.format_type == "file":
            return [self._files[shape.path]] * count
        rows = Rows({name: _MAKERS[kind](random, count) for name, kind in shape.fields.items()})
        return to_json_lines(list(rows)).splitlines() if shape.format_type == "raw" else rows


def stamped(batch: Batch) -> Batch:
    batch.metadata = batch.map_metadata({CREATED_AT: str(time.time_ns())}.__or__)
    return batch


def _with_history(batch: Batch, operations: list[Operation], random: Random) -> Batch:
    """Draws each record's operation. An update or delete takes over a row that is still alive."""
    births = [op for op in operations if op in (Operation.CREATE, Operation.SNAPSHOT)]
    records = list(batch)
    alive: list[Record] = []
    for record, operation in zip(records, random.choices(operations, k=len(records)), strict=True):
        record.operation = operation
        if operation not in births:
            if alive:
                index = random.randrange(len(alive))
                alive[index], alive[-1] = alive[-1], alive[index]
                earlier = alive.pop()
                record.key, record.before = earlier.key, earlier.after
            elif births:
                record.operation = births[0]
            else:  # the user wants no creates, so the row is imagined
                record.before = record.after
        if record.operation is Operation.DELETE:
            record.after = None
        else:
            alive.append(record)
    return Batch.of(records)


def _positions(numbers: Sequence[int]) -> list[bytes]:
    return list(map((POSITION_PREFIX + b"%d").__mod__, numbers))


def _read_file(shape: Shape, limit: int) -> bytes:
    try:
        with shape.file.open("rb") as file:
            return file.read(limit + 1)  # enough for the SDK to refuse it
    except OSError as error:
        raise Fatal(f"cannot read {shape.path}: {error.strerror}") from error
