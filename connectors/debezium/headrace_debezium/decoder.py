"""Sorts a batch of Debezium's events into changes, ends of tables, and what only marks a place."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from headrace import Batch
from headrace.cdc import Event, Quiet, Terminate
from headrace.columns import group_indexes, select
from headrace.record import COLLECTION
from headrace_debezium import crossing
from headrace_debezium.crossing import columns
from headrace_debezium.endings import Endings
from headrace_debezium.offsets import Offsets, without_ties
from headrace_debezium.shape import Envelope, Shape

_TRUNCATE = "t"
_NEW_KEY_HEADER = "__debezium.newkey"
"""On the delete of a key change, which a create follows."""


class Decoder:
    """For one task, which began at `token`."""

    def __init__(
        self, token: bytes, envelope: Callable[[Any], Envelope], properties: dict[str, str]
    ) -> None:
        self.token, self._offsets = token, Offsets(token)
        self._envelope, self._endings = envelope, Endings(properties)
        self._shapes: dict[str | None, tuple[str | None, Shape]] = {}

    def decode(self, events: Any) -> Iterator[Event]:
        """The last is a Quiet or a batch with the token that resumes after all of them."""
        tokens = self._offsets.follow(*columns().places(events))
        parts, endings = self._sort(events)
        ranks = sorted(chain(endings, *(indexes for indexes, _, _ in parts)))
        if ranks:
            is_unfinished = bool(events[ranks[-1]].headers().lastWithName(_NEW_KEY_HEADER))
            safe = without_ties(list(select(tokens, ranks)), self.token, is_unfinished)
            self.token = safe[-1]
            batches = [(own, shape.decode(part, [b""] * len(own))) for own, shape, part in parts]
            changes = Batch.interleave(batches) if batches else Batch.of([])
            yield from _split(
                changes, safe, [endings.get(rank) for rank in ranks] if endings else []
            )
        if not ranks or (ranks[-1] < len(tokens) - 1 and not is_unfinished):
            self.token = tokens[-1]
            yield Quiet(self.token)

    def _sort(self, events: Any) -> tuple[list[tuple[list[int], Shape, Any]], dict[int, str]]:
        """Returns the changes by shape, and the tables' ends by index."""
        parts: list[tuple[list[int], Shape, Any]] = []
        endings: dict[int, str] = {}
        topics, schemas = columns().topic.texts(events), columns().schema_id.texts(events)
        for (topic, version), indexes in group_indexes(zip(topics, schemas, strict=True)).items():
            first = events[indexes[0]]
            name = str(first.valueSchema() and first.valueSchema().name())
            if name.endswith(".SchemaChangeValue"):
                endings |= {i: what for i in indexes if (what := self._endings.of(events[i]))}
            elif name != "io.debezium.connector.common.Heartbeat":
                shape, part = self._shape(topic, version, first), crossing.pick(events, indexes)
                letters = columns().operation.texts(part) if isinstance(shape, Envelope) else []
                if _TRUNCATE in letters:
                    what = f'the table "{shape.metadata[COLLECTION]}" was truncated'
                    pairs = zip(indexes, letters, strict=True)
                    endings |= {index: what for index, letter in pairs if letter == _TRUNCATE}
                    indexes = [index for index in indexes if index not in endings]
                    part = crossing.pick(events, indexes)
                if indexes:
                    parts.append((indexes, shape, part))
        return parts, endings

    def _shape(self, topic: str | None, version: str | None, event: Any) -> Shape:
        """Debezium makes a new schema object whenever anything about a table changes."""
        known, shape = self._shapes.get(topic, (None, None))
        if not shape or known != version:
            shape = self._envelope(event) if Envelope.fits(event.valueSchema()) else Shape(event)
            self._shapes[topic] = version, shape
        return shape


def _split(changes: Batch, tokens: list[bytes], endings: Sequence[str | None]) -> Iterator[Event]:
    """`tokens` are those of the changes and the endings together."""
    start = taken = 0
    for end in [*(index for index, what in enumerate(endings) if what), len(tokens)]:
        if count := end - start:
            yield replace(changes[taken : taken + count], positions=tokens[start:end])
        if end < len(tokens):
            yield Terminate(tokens[end], str(endings[end]))
        start, taken = end + 1, taken + count
