"""A plugin that sends lone records holding the time, and notes how old they are on arrival."""

import time
from pathlib import Path

from headrace import (
    Batch,
    Connector,
    Destination,
    DestinationConfig,
    EndOfSource,
    Record,
    Source,
    SourceConfig,
)

RECORDS = 2000
GAP_SECONDS = 0.01


class Sender(Source[SourceConfig]):
    sent = 0

    def read(self, limit: int, timeout: float) -> list[Record]:
        if self.sent == RECORDS:
            raise EndOfSource
        self.sent += 1
        time.sleep(GAP_SECONDS)
        return [Record(b"%d" % self.sent, after={"sent": time.monotonic_ns()})]


class Receiver(Destination[DestinationConfig]):
    def open(self) -> None:
        self.ages: list[int] = []

    def write(self, records: Batch) -> None:
        now = time.monotonic_ns()
        self.ages += [now - row["sent"] for row in records.afters if isinstance(row, dict)]

    def teardown(self) -> None:
        Path("ages").write_text(" ".join(map(str, self.ages)))


if __name__ == "__main__":
    Connector(name="stopwatch", summary="Times.", source=Sender, destination=Receiver).serve()
