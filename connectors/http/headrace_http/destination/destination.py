"""The destination."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from headrace import Batch, Destination, Reject, Retry
from headrace.http.tokens import logged_in
from headrace.http.urls import with_query
from headrace_http.destination.config import HttpDestinationConfig
from headrace_http.destination.delivery import WRITTEN, Delivery, Outcomes
from headrace_http.destination.messages import Speller
from headrace_http.probe import probe

# Records are acked only when `write` returns, so each thread gets about this many requests.
_REQUESTS_PER_WRITE = 32


class HttpDestination(Destination[HttpDestinationConfig]):
    def configure(self, config: HttpDestinationConfig) -> None:
        self._speller = Speller(config)
        self._probes = config.validate_connection
        self._interrupted: tuple[list[bytes], Outcomes] | None = None
        """The positions that the SDK brings again after an outage, and what became of them."""
        per_request = 1 if config.batch_format == "none" else config.request_records
        most = config.concurrency * per_request * _REQUESTS_PER_WRITE
        config.batch_size = config.batch_size or most

    def open(self) -> None:
        config = self.config
        self._opened = ExitStack()
        client = logged_in(config.fixed_start, config, connections=config.concurrency)
        self._client = self._opened.enter_context(client)
        self._threads = self._opened.enter_context(ThreadPoolExecutor(config.concurrency))
        if self._probes:
            if config.url.constant:
                probe(client, with_query(config.url.constant, config.params))
            else:  # without a record there is no address whose answer would mean anything
                client.request("HEAD", config.fixed_start)
            self._probes = False

    def write(self, records: Batch) -> None:
        messages = self._speller.messages(records)
        outcomes: Outcomes = [None] * len(records)
        if self._interrupted and self._interrupted[0] == list(records.positions):
            outcomes = self._interrupted[1]
        self._interrupted = None
        for index, reason in messages.rejections.items():
            outcomes[index] = reason
        try:
            Delivery(self.config, self._client, messages, outcomes).run(self._threads)
        except Retry as outage:
            outage.written = next(i for i, outcome in enumerate(outcomes) if outcome != WRITTEN)
            rest = slice(outage.written, None)
            self._interrupted = list(records.positions[rest]), outcomes[rest]
            raise
        if outcomes.count(WRITTEN) < len(outcomes):
            reasons = {index: reason for index, reason in enumerate(outcomes) if reason}
            raise Reject(reasons, written=len(records))

    def teardown(self) -> None:
        self._opened.close()
