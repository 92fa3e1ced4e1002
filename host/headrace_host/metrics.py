"""`--http`: Prometheus metrics, health and readiness."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from itertools import accumulate
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from headrace_host.engine.gauges import LATENCY_BOUNDS, Gauges
from headrace_host.engine.tally import Status, Tally

_REQUEST_SECONDS = 10
_PIPELINE_COUNTERS = {
    "written": ("records_written", "Records that every destination has written."),
    "rejected": ("records_rejected", "Records that went to the dead-letter queue."),
    "filtered": ("records_filtered", "Records that a processor has dropped."),
    "restarts": ("restarts", "Restarts after a failure."),
}


@contextlib.contextmanager
def serving(address: str, tallies: Mapping[str, Tally]) -> Iterator[str]:
    """Yields the URL. Raises ValueError or OSError if the address cannot be used."""
    host, port = _split(address)
    for tally in tallies.values():
        tally.gauges = Gauges()

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

    with Server((host, port), lambda *request: _Handler(tallies, *request)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
        finally:
            server.shutdown()


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.removeprefix("http://").rpartition(":")
    if not (port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 2**16):
        raise ValueError("it must be PORT or HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


class _Handler(BaseHTTPRequestHandler):
    timeout = _REQUEST_SECONDS

    def __init__(self, tallies: Mapping[str, Tally], *request: Any) -> None:
        self._tallies = tallies
        with contextlib.suppress(ConnectionError):
            super().__init__(*request)

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                registry = CollectorRegistry()
                registry.register(_Collector(self._tallies))
                self._answer(HTTPStatus.OK, generate_latest(registry), CONTENT_TYPE_PLAIN_0_0_4)
            case "/healthz":
                statuses = {tally.status for tally in self._tallies.values()}
                self._verdict(statuses.isdisjoint((Status.FAILED, Status.INVALID)))
            case "/readyz":
                self._verdict(all(map(_is_ready, self._tallies.values())))
            case _:
                self._answer(HTTPStatus.NOT_FOUND, b"There are /metrics, /healthz and /readyz.\n")

    def log_message(self, *arguments: Any, **more: Any) -> None:
        """A line for each scrape would drown the log."""

    def _verdict(self, is_well: bool) -> None:
        lines = (
            f"{name}: {tally.status}{', but a source is retrying' * tally.is_interrupted}\n"
            for name, tally in self._tallies.items()
        )
        status = HTTPStatus.OK if is_well else HTTPStatus.SERVICE_UNAVAILABLE
        self._answer(status, "".join(lines).encode())

    def _answer(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _is_ready(tally: Tally) -> bool:
    is_running = tally.status is Status.RUNNING and not tally.is_interrupted
    return is_running or tally.status is Status.FINISHED


class _Collector:
    def __init__(self, tallies: Mapping[str, Tally]) -> None:
        self._tallies = tallies
        self._gauges = {name: tally.gauges for name, tally in tallies.items() if tally.gauges}

    def collect(self) -> Iterator[Metric]:
        yield from self._of_pipelines()
        yield self._latency()
        yield from self._of_sources()

    def _of_pipelines(self) -> Iterator[Metric]:
        for attribute, (name, meaning) in _PIPELINE_COUNTERS.items():
            counter = CounterMetricFamily(f"headrace_{name}", meaning, labels=["pipeline"])
            for pipeline, tally in self._tallies.items():
                counter.add_metric([pipeline], getattr(tally, attribute))
            yield counter
        in_flight = _gauge("records_in_flight", "Records read and not yet acked.")
        status = _gauge("pipeline_status", "1 for the status that a pipeline has.", "status")
        for pipeline, tally in self._tallies.items():
            in_flight.add_metric([pipeline], tally.in_flight)
            for one in Status:
                status.add_metric([pipeline, one], int(one is tally.status))
        yield from (in_flight, status)

    def _latency(self) -> Metric:
        meaning = "From a record's arrival in the host to its ack."
        latency = HistogramMetricFamily("headrace_latency_seconds", meaning, labels=["pipeline"])
        bounds = [*map(str, map(float, LATENCY_BOUNDS)), "+Inf"]
        for pipeline, gauges in self._gauges.items():
            buckets = list(zip(bounds, accumulate(gauges.latencies), strict=True))
            latency.add_metric([pipeline], buckets, gauges.latency_sum)
        return latency

    def _of_sources(self) -> Iterator[Metric]:
        labels = ["pipeline", "source"]
        records = CounterMetricFamily("headrace_source_records", "Records acked.", labels=labels)
        size = CounterMetricFamily(
            "headrace_source_bytes", "Their size on the wire.", labels=labels
        )
        age = _gauge("source_last_ack_age_seconds", "Time since the last ack.", "source")
        lag = _gauge("source_lag_seconds", "The last acked record's age at its ack.", "source")
        for pipeline, gauges in self._gauges.items():
            for source, last in gauges.last_acks.copy().items():
                records.add_metric([pipeline, source], gauges.records[source])
                size.add_metric([pipeline, source], gauges.bytes[source])
                age.add_metric([pipeline, source], last.age)
                if (seconds := last.lag) is not None:
                    lag.add_metric([pipeline, source], seconds)
        yield from (records, size, age, lag)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"headrace_{name}", meaning, labels=["pipeline", *labels])
