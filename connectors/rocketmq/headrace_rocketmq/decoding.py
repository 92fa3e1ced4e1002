"""From messages to records, a column at a time."""

from collections.abc import Collection, Mapping, Sequence
from itertools import repeat
from operator import add
from typing import Any

from headrace import Batch, Operation, Record
from headrace.columns import MetadataColumns, NumberedPositions, join
from headrace.formats.messages import READERS, read_each, unwrap
from headrace.record import COLLECTION, CREATED_AT
from headrace_rocketmq import properties
from headrace_rocketmq.config import MESSAGE_ID, PROPERTY, TAG, RocketSourceConfig
from headrace_rocketmq.position import Place, Queue
from headrace_rocketmq.stored import Run

_QUEUE, _OFFSET, _KEY = "rocketmq.queue", "rocketmq.offset", "rocketmq.key"
_RENAMED = {properties.TAGS: TAG, properties.UNIQUE_KEY: MESSAGE_ID}


class Decoder:
    def __init__(self, config: RocketSourceConfig, reserved: Collection[str]) -> None:
        self._config, self._reserved = config, reserved

    def decode(self, runs: Mapping[Queue, Run], before: Place) -> Batch:
        """At least one run has a message. `before` is where the source was until now."""
        config = self._config
        offsets = join([run.offsets for run in runs.values()])
        bodies = list(join([run.bodies for run in runs.values()]))
        prefixes, queues, problems = _places(runs, before)
        found = properties.to_columns(_texts(join([r.properties for r in runs.values()]), problems))
        count = len(offsets)
        metadata: dict[str, Sequence[Any]] = {
            COLLECTION: [config.topic] * count,
            CREATED_AT: _nanoseconds(join([run.times for run in runs.values()])),
            _QUEUE: queues,
            _OFFSET: list(map(str, offsets)),
            **self._as_metadata(found),
        }
        batch = Batch(
            NumberedPositions(prefixes, list(map(add, offsets, repeat(1)))),
            [Operation.CREATE] * count,
            MetadataColumns(metadata),
            [key.encode() if key else None for key in found.get(properties.KEYS, [None] * count)],
            [None] * count,
            read_each("body", READERS.get(config.value_format), bodies, problems),
        )
        tags = batch.metadata_values(TAG)
        if problems or config.value_format == "opencdc":
            records = list(map(unwrap, batch))
            for index, problem in problems.items():
                records[index] = _unreadable(batch[index], bodies[index], problem)
            batch = Batch.of(records)
        # A broker compares only the hashes of tags.
        if config.tags and not config.tags.issuperset(tags):
            batch = batch.select([index for index, tag in enumerate(tags) if tag in config.tags])
        return batch

    def _as_metadata(self, found: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
        return {
            _RENAMED.get(name, PROPERTY + name): list(values)
            for name, values in found.items()
            if name in _RENAMED or name not in self._reserved
        }


def _places(
    runs: Mapping[Queue, Run], before: Place
) -> tuple[list[bytes], list[str], dict[int, str]]:
    """Each message's position up to its offset, its queue's name, and the problems by index."""
    prefixes: list[bytes] = []
    queues: list[str] = []
    problems: dict[int, str] = {}
    offsets = dict(before.offsets)
    for queue, run in runs.items():
        problems |= {len(queues) + index: problem for index, problem in run.problems.items()}
        if count := len(run.offsets):
            prefixes += [before._replace(offsets=offsets).prefix(queue)] * count
            queues += [str(queue)] * count
        offsets[queue] = run.next
    return prefixes, queues, problems


def _texts(column: Sequence[bytes], problems: dict[int, str]) -> list[str]:
    try:
        return list(map(bytes.decode, column))
    except UnicodeDecodeError:
        texts = [data.decode(errors="replace") for data in column]
    for index, text in enumerate(texts):
        if text.encode() != column[index]:
            problems.setdefault(index, "a property is not UTF-8 text")
    return texts


def _nanoseconds(times: Sequence[int]) -> list[str | None]:
    texts = {ms: f"{ms}000000" if ms > 0 else None for ms in set(times)}
    return list(map(texts.__getitem__, times))


def _unreadable(record: Record, body: bytes, problem: str) -> Record:
    metadata = dict(record.metadata)
    if isinstance(record.key, bytes):
        metadata[_KEY] = record.key.decode()
    reason = f"queue {metadata[_QUEUE]}, offset {metadata[_OFFSET]}: {problem}"
    return Record.unreadable(record.position, body, reason, metadata)
