"""What becomes of rejected records: the dead-letter queue, or the end of the pipeline."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from headrace import Batch, Record
from headrace.formats import opencdc
from headrace.record import CREATED_AT
from headrace.values import to_json
from headrace_host.engine.ledger import Entry, Rejection, Span
from headrace_host.engine.wire import Wire
from headrace_host.errors import PipelineError
from headrace_host.pipelines import ConnectorSpec, PipelineSpec, Window
from headrace_host.processors import Step

_LETTERS_PER_MESSAGE = 2000
_ADD_A_QUEUE = 'fix the cause, or add a "dead-letter-queue" to set such records aside'


class Verdict(NamedTuple):
    spans: Sequence[Span]
    """What may be acked once the letters are written."""
    rejected: list[tuple[Entry, list[int]]]
    """The indexes that get a letter."""
    error: PipelineError | None
    """Set if a rejection could not be taken. The spans then end just before it."""


class DeadLetterPolicy:
    def __init__(self, pipeline: PipelineSpec, is_native: Callable[[ConnectorSpec], bool]) -> None:
        self._pipeline = pipeline
        self._is_native = is_native
        self._records_seen = 0
        self._recent: deque[int] = deque()

    def judge(self, spans: Sequence[Span]) -> Verdict:
        taken: list[tuple[Entry, list[int]]] = []
        for number, (entry, start, stop) in enumerate(spans):
            rejected = sorted(index for index in list(entry.rejections) if start <= index < stop)
            for count, index in enumerate(rejected):
                if error := self._refusal(entry, index, self._records_seen + index - start):
                    before = [Span(entry, start, index)] if index > start else []
                    return Verdict(
                        [*spans[:number], *before], [*taken, (entry, rejected[:count])], error
                    )
            taken.append((entry, rejected))
            if not entry.parcel.is_checkpoint:
                self._records_seen += stop - start
        return Verdict(spans, taken, None)

    def letters(self, entry: Entry, indexes: list[int], wire: Wire) -> Iterator[tuple[int, bytes]]:
        """Messages for the queue, each with its number of letters."""
        records = wire.open(entry.parcel)[0] if indexes else ()
        for start in range(0, len(indexes), _LETTERS_PER_MESSAGE):
            part = indexes[start : start + _LETTERS_PER_MESSAGE]
            letters = [self._letter(entry.source, records[i], entry.rejections[i]) for i in part]
            try:
                message = wire.form.records(Batch.of(letters))
            except TypeError:  # wrapped in a letter, a record can be nested too deeply
                for letter in letters:
                    letter.after = to_json(letter.after)
                message = wire.form.records(Batch.of(letters))
            yield len(letters), message

    def _refusal(self, entry: Entry, index: int, number: int) -> PipelineError | None:
        rejection = entry.rejections[index]
        queue = self._pipeline.dead_letters
        native = isinstance(rejection.by, Step) or self._is_native(rejection.by)
        if queue and not queue.window and native:
            return None
        window = (queue and queue.window) or Window()
        if window.size == 0:
            return None
        self._recent.append(number)
        while self._recent[0] <= number - window.size:
            self._recent.popleft()
        if len(self._recent) <= window.threshold:
            return None

        advice = _ADD_A_QUEUE
        if queue:
            advice = (
                f'"window-nack-threshold" allows {window.threshold} among '
                f'the last {window.size} ("window-size")'
            )
        what = "could not read a record"
        if isinstance(rejection.by, Step) or rejection.by.role == "destination":
            what = f"rejected the record at position {repr(entry.parcel.position(index)[:200])[1:]}"
        kind = "processor " if isinstance(rejection.by, Step) else ""
        # A foreign plugin also nacks when its system is down, so Conduit would try again.
        return PipelineError(
            f'{kind}"{rejection.by.id}" {what}: {rejection.reason}; {advice}',
            fatal=native or window.threshold > 0,
        )

    def _letter(self, source: ConnectorSpec, record: Record, rejection: Rejection) -> Record:
        return Record(
            f"{self._pipeline.id}:{source.id}/".encode() + record.position,
            metadata={
                CREATED_AT: str(time.time_ns()),
                "conduit.dlq.nack.error": rejection.reason,
                "conduit.dlq.nack.node.id": f"{self._pipeline.id}:{rejection.by.id}",
            },
            after=opencdc.as_fields(record),
        )
