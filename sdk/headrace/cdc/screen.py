"""What the policy does to records on their way out: failures, and pulses."""

import logging
from collections import Counter
from dataclasses import replace

from headrace.batch import Batch
from headrace.cdc.config import FailureConfig
from headrace.columns import Rows, is_blank
from headrace.errors import Fatal
from headrace.record import COLLECTION

log = logging.getLogger("headrace")


class Screen:
    def __init__(self, config: FailureConfig, as_pulse: bool = False) -> None:
        self._config, self._as_pulse = config, as_pulse
        self._skipped: Counter[str] = Counter()

    def apply(self, batch: Batch) -> tuple[Batch, Fatal | None]:
        """Returns the records to deliver, and the error to raise after them."""
        error = None
        if reasons := batch.unreadable():
            batch, error = self._without_failures(batch, reasons)
        if self._as_pulse and not is_blank(batch.befores):
            keys = [True] * len(batch) if isinstance(batch.keys, Rows) else batch.keys
            # Without a key, only `before` says which row is meant.
            befores = [None if key else old for key, old in zip(keys, batch.befores, strict=True)]
            batch = replace(batch, befores=befores)
        return batch, error

    def skip(self, action: str, kind: str, message: str) -> None:
        self._skipped[kind] += 1
        if action != "MUTE":
            log.warning("%s", message)

    def report(self) -> None:
        if self._skipped:
            counts = ", ".join(f"{kind}: {count:,}" for kind, count in self._skipped.items())
            log.info("skipped so far: %s", counts)

    def _without_failures(
        self, batch: Batch, reasons: dict[int, str]
    ) -> tuple[Batch, Fatal | None]:
        config = self._config
        if config.on_record_fail == "FATAL":
            first = min(reasons)
            advice = 'to set such changes aside, set "onRecordFail" to DLQ'
            return batch[:first], Fatal(f"a change cannot be read: {reasons[first]}; {advice}")
        if config.on_record_fail != "DLQ":
            for reason in reasons.values():
                message = f"skipping a change that cannot be read: {reason}"
                self.skip(config.on_record_fail, "unreadable changes", message)
            return batch.select([i for i in range(len(batch)) if i not in reasons]), None
        records = list(batch)
        for letter in map(records.__getitem__, reasons):
            collection = (letter.collection or "") + config.dlq_suffix
            letter.metadata = letter.metadata | {COLLECTION: collection}
            letter.after = letter.after if config.dlq_enrich else None
        return Batch.of(records), None
