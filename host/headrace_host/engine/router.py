"""What each destination is sent of a source's message, once the processors have had their say."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from headrace import Batch
from headrace.columns import select
from headrace.secrets import mask
from headrace.wire.run import Form, Parcel
from headrace_host.engine.crew import Crew
from headrace_host.engine.ledger import Delivery, Dispatch, Rejection
from headrace_host.pipelines import ConnectorSpec, PipelineSpec
from headrace_host.processors import Step

# Processors can make records larger, and a Go plugin refuses a message over 4 MiB.
_SPLIT_BYTES = 2**21


class _Survivors(NamedTuple):
    records: Batch
    indexes: Sequence[int]
    """Where each is in the source's message."""

    def select(self, indexes: Sequence[int]) -> _Survivors:
        return _Survivors(self.records.select(indexes), select(self.indexes, indexes))


class Router:
    def __init__(self, crew: Crew, pipeline: PipelineSpec | None = None) -> None:
        """`pipeline` is the whole one, for a crew that has only its destinations."""
        self._wire, self._pipeline = crew.wire, pipeline or crew.pipeline
        self._forms = {source: crew.wire.form_for(source.id) for source in self._pipeline.sources}
        self._destinations_process = any(d.processors for d in self._pipeline.destinations)

    def route(self, source: ConnectorSpec, parcel: Parcel) -> Dispatch:
        """Raises PipelineError if a processor fails through no fault of a record."""
        if parcel.is_checkpoint:
            return Dispatch({}, {})
        steps = [*source.processors, *self._pipeline.processors]
        unreadable = parcel.unreadable()
        untouched = Delivery([parcel.message], range(parcel.count), parcel.last_position)
        can_forward = self._wire.can_forward(parcel)
        if can_forward and not (steps or unreadable or self._destinations_process):
            return Dispatch(dict.fromkeys(self._pipeline.destinations, untouched), {})

        original, undecodable = self._wire.open(parcel)
        unreadable |= undecodable
        rejections = {index: Rejection(source, why) for index, why in unreadable.items()}
        shared = _Survivors(original, untouched.indexes)
        if unreadable:
            shared = shared.select([index for index in shared.indexes if index not in unreadable])
        shared = self._process(steps, shared, rejections)
        results = {
            destination: self._process(destination.processors, shared, rejections)
            for destination in self._pipeline.destinations
        }
        deliveries = {}
        # Destinations that get the same records share one message.
        encoded = {id(original): untouched} if can_forward else {}
        form = self._forms[source]
        for destination, survivors in results.items():
            if id(survivors.records) not in encoded or self._stops_at(rejections) is not None:
                culprit = next(reversed([*steps, *destination.processors]), source)
                encoded[id(survivors.records)] = self._deliver(form, survivors, culprit, rejections)
            deliveries[destination] = encoded[id(survivors.records)]
        return Dispatch(deliveries, rejections)

    def _stops_at(self, rejections: dict[int, Rejection]) -> int | None:
        """Without a dead-letter queue the first rejection is the end: nothing later is written."""
        return min(rejections) if rejections and not self._pipeline.dead_letters else None

    def _process(
        self, steps: Sequence[Step], survivors: _Survivors, rejections: dict[int, Rejection]
    ) -> _Survivors:
        for step in steps:
            outcome = step.run(survivors.records).within(survivors.indexes)
            for index, why in outcome.rejections.items():
                rejections.setdefault(index, Rejection(step, mask(str(why))))
            survivors = _Survivors(outcome.records, outcome.indexes)
        return survivors

    def _deliver(
        self,
        form: Form,
        survivors: _Survivors,
        culprit: ConnectorSpec | Step,
        rejections: dict[int, Rejection],
    ) -> Delivery:
        if (last := self._stops_at(rejections)) is not None:
            survivors = survivors.select(range(bisect_right(survivors.indexes, last)))
        messages, last_position = [], b""
        sent: list[int] = []
        for part, result in self._encode(form, survivors) if survivors.indexes else ():
            if isinstance(result, bytes):
                messages.append(result)
                sent += part.indexes
                last_position = part.records.positions[-1]
                continue
            why = mask(f"the processed record cannot be sent: {result}")
            rejections.setdefault(part.indexes[0], Rejection(culprit, why))
            if not self._pipeline.dead_letters:
                break
        return Delivery(messages, sent, last_position)

    def _encode(
        self, form: Form, survivors: _Survivors
    ) -> Iterator[tuple[_Survivors, bytes | Exception]]:
        """Messages of a safe size, or the error of one record, each with its records."""
        count = len(survivors.indexes)
        result: bytes | Exception
        try:
            result = form.records(survivors.records)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            result = error
        if count == 1 or (isinstance(result, bytes) and len(result) <= _SPLIT_BYTES):
            yield survivors, result
            return
        size = count * _SPLIT_BYTES // len(result) if isinstance(result, bytes) else count
        size = max(1, size // 2)
        del result
        for start in range(0, count, size):
            yield from self._encode(form, survivors.select(range(start, min(start + size, count))))
