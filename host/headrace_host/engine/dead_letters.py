"""What becomes of rejected records: the dead-letter queue, or the end of the pipeline."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from headrace import Record
from headrace.formats import opencdc
from headrace.record import CREATED_AT
from headrace_host.engine.ledger import Rejection, Span
from headrace_host.errors import PipelineError
from headrace_host.pipelines import ConnectorSpec, PipelineSpec, Window

_ADD_A_QUEUE = 'fix the cause, or add a "dead-letter-queue" to set such records aside'


class Verdict(NamedTuple):
    spans: Sequence[Span]
    """What may be acked once the letters are written."""
    letters: list[Record]
    error: PipelineError | None
    """Set if a rejection could not be taken. The spans then end just before it."""


class DeadLetterPolicy:
    def __init__(self, pipeline: PipelineSpec, is_native: Callable[[ConnectorSpec], bool]) -> None:
        self._pipeline = pipeline
        self._is_native = is_native
        self._records_seen = 0
        self._recent: deque[int] = deque()

    def judge(self, spans: Sequence[Span]) -> Verdict:
        letters: list[Record] = []
        for number, (entry, start, stop) in enumerate(spans):
            rejected = sorted(index for index in list(entry.rejections) if start <= index < stop)
            records = entry.parcel.open() if rejected else ()
            for index in rejected:
                rejection = entry.rejections[index]
                if error := self._refusal(
                    rejection, self._records_seen + index - start, records[index]
                ):
                    before = [Span(entry, start, index)] if index > start else []
                    return Verdict([*spans[:number], *before], letters, error)
                letters.append(self._letter(entry.source, records[index], rejection))
            if not entry.parcel.is_checkpoint:
                self._records_seen += stop - start
        return Verdict(spans, letters, None)

    def _refusal(self, rejection: Rejection, number: int, record: Record) -> PipelineError | None:
        queue = self._pipeline.dead_letters
        native = self._is_native(rejection.by)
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
        if rejection.by.role == "destination":
            what = f"rejected the record at position {record.position[:200]!r}".replace(" b'", " '")
        # A foreign plugin also nacks when its system is down, so Conduit would try again.
        return PipelineError(
            f'"{rejection.by.id}" {what}: {rejection.reason}; {advice}',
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
