"""One run of a pipeline's open plugins, from the first record to a drain or a failure.

A thread for each plugin reads its stream into the ledger; a source's also runs the processors. The
thread that calls `run` settles what is answered, in the one safe order: write dead letters, store
positions, ack the sources.
"""

import contextlib
import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial

from headrace.client import PluginError, RunStream
from headrace.wire import run
from headrace.wire.pb.headrace.v1.extensions_pb2 import (
    SOURCE_STATE_ENDED,
    SOURCE_STATE_INTERRUPTED,
)
from headrace.wire.run import Acks, Parcel
from headrace_host.engine.crew import Crew, blaming
from headrace_host.engine.dead_letters import DeadLetterPolicy
from headrace_host.engine.ledger import Dispatch, Ledger, Span
from headrace_host.engine.router import Router
from headrace_host.engine.tally import Tally
from headrace_host.errors import PipelineError
from headrace_host.pipelines import ConnectorSpec
from headrace_host.state import PipelineState

_LAST_ACKS_SECONDS = 1.0
_STUCK_SECONDS = 2.0


class Flow:
    def __init__(
        self, crew: Crew, state: PipelineState, tally: Tally, on_source_failure: Callable[[], None]
    ) -> None:
        self._crew, self._state, self._tally = crew, state, tally
        self._on_source_failure = on_source_failure
        self._sources, self._destinations = crew.pipeline.sources, crew.pipeline.destinations
        self._policy = DeadLetterPolicy(crew.pipeline, crew.is_native)
        self._router = Router(crew)
        self._streams: dict[ConnectorSpec, RunStream] = {}

        self._changed = threading.Condition()  # guards all that follows
        self._ledger = Ledger(self._sources, self._destinations)
        self._letter_acks: deque[Acks] = deque()
        self._states: dict[ConnectorSpec, int] = dict.fromkeys(self._sources, 0)
        self._received = dict.fromkeys(self._sources, b"")
        self._final: dict[ConnectorSpec, bytes] = {}
        self._forwarded = dict.fromkeys(self._destinations, b"")
        self._silent: set[ConnectorSpec] = set()
        self._errors: dict[ConnectorSpec, Exception] = {}
        self._stopping = False
        self._cut_short = False
        self._over = False
        self._last_settled = -math.inf

    @property
    def ended(self) -> bool:
        """Whether every source has said that it has no more."""
        return not self._cut_short and set(self._states.values()) == {SOURCE_STATE_ENDED}

    @property
    def source_error(self) -> Exception | None:
        """The first failure, if it was a source's. The drain that follows may fail as well."""
        for connector, error in list(self._errors.items())[:1]:
            if connector.role == "source":
                return error
        return None

    def stop(self, drain: bool = True) -> None:
        """Asks `run` to return. Safe from any thread. Without a drain, the rest is read again."""
        with self._changed:
            self._cut_short |= not drain
            self._stopping, self._last_settled = True, -math.inf
            self._changed.notify_all()

    def cut_short(self) -> bool:
        """Ends a drain that is making progress, but too slowly. Returns whether it is one."""
        with self._changed:
            self._cut_short = time.monotonic() - self._last_settled < _STUCK_SECONDS
            self._changed.notify_all()
            return self._cut_short

    def run(self) -> None:
        try:
            readers = self._start()
            self._settle_until(lambda: self._stopping or self.ended or self._errors)
            self._drain()
            self._over = True
            for source in self._sources:  # lets each take in its last acks
                self._streams[source].finish()
            deadline = time.monotonic() + _LAST_ACKS_SECONDS
            for source in self._sources:
                readers[source].join(deadline - time.monotonic())
            for error in list(self._errors.values()):
                raise error
        finally:
            with self._changed:
                self._over = True
                self._tally.in_flight, self._tally.idle_since = 0, None
                self._changed.notify_all()
            for stream in self._streams.values():
                stream.cancel()

    def _start(self) -> dict[ConnectorSpec, threading.Thread]:
        self._streams = {
            connector: plugin.run() for connector, plugin in self._crew.plugins.items()
        }
        self._update_idleness()
        return {c: self._in_background(c, partial(self._read_stream, c)) for c in self._streams}

    def _drain(self) -> None:
        """What was read is still written after a source has failed, so that the work is kept."""
        for source in self._sources:
            self._in_background(source, partial(self._stop_source, source))
        self._settle_until(lambda: all(map(self._has_sent_everything, self._sources)))
        for destination in self._destinations:
            # This makes a Go plugin flush. Its answer can take a minute, and only its acks matter.
            stop = partial(self._stop_destination, destination)
            self._in_background(destination, stop)
        self._settle_until(lambda: self._ledger.is_empty)

    def _stop_source(self, source: ConnectorSpec) -> None:
        self._final[source] = self._crew.plugins[source].stop_source()

    def _stop_destination(self, destination: ConnectorSpec) -> None:
        with contextlib.suppress(PluginError):
            self._crew.plugins[destination].stop_destination(self._forwarded[destination])

    def _has_sent_everything(self, source: ConnectorSpec) -> bool:
        return source in self._silent or self._final.get(source) in (b"", self._received[source])

    def _in_background(self, connector: ConnectorSpec, job: Callable[[], None]) -> threading.Thread:
        def run_job() -> None:
            try:
                with blaming(connector):
                    job()
            except Exception as error:
                with self._changed:
                    # At the end streams are meant to close, but a last ack can still be fatal.
                    if not self._over or (isinstance(error, PipelineError) and error.fatal):
                        self._errors.setdefault(connector, error)
                        self._silent.add(connector)
                if connector.role == "source" and not self._over:
                    self._on_source_failure()
            with self._changed:
                self._changed.notify_all()

        thread = threading.Thread(target=run_job, daemon=True)
        thread.start()
        return thread

    # The threads that read streams.

    def _read_stream(self, connector: ConnectorSpec) -> None:
        take = self._take_records if connector.role == "source" else self._take_acks
        while (message := self._streams[connector].receive()) is not None:
            take(connector, message)
            del message  # it may be large, and the next may be long in coming
            if connector.role == "source":
                with self._changed:
                    self._changed.wait_for(lambda: self._ledger.has_room(connector) or self._over)
        with self._changed:
            # A source on Conduit's Python SDK ends its stream when it is asked to stop.
            if connector.role != "source" or not self._stopping:
                raise PluginError("the plugin ended its stream")
            self._silent.add(connector)

    def _take_records(self, source: ConnectorSpec, message: bytes) -> None:
        parcel = Parcel(message)
        if parcel.count and not parcel.last_position:
            raise PluginError("the plugin sent a record with no position", fatal=True)
        with self._changed:  # before the processors, since their time is not idleness
            if parcel.state:
                self._states[source] = parcel.state
                self._changed.notify_all()
            if self._over or source in self._silent:
                return
            self._tally.in_flight += 0 if parcel.is_checkpoint else parcel.count
            self._update_idleness()
        if parcel.count:
            self._forward(source, parcel, self._router.route(source, parcel))

    def _forward(self, source: ConnectorSpec, parcel: Parcel, dispatch: Dispatch) -> None:
        with self._changed:
            if self._over or source in self._silent:
                return
            self._received[source] = parcel.last_position
            entry = self._ledger.add(source, parcel, dispatch)
            for destination, (messages, _, last_position) in dispatch.deliveries.items():
                for message in messages:
                    self._streams[destination].send(message)
                    self._forwarded[destination] = last_position
            if dispatch.rejections and not self._crew.pipeline.dead_letters:
                self._silent.add(source)  # the pipeline will stop here: write nothing later
            if entry.first_unanswered or self._final:
                self._changed.notify_all()

    def _take_acks(self, destination: ConnectorSpec, message: bytes) -> None:
        acks = run.read_destination_acks(message)
        with self._changed:
            if destination in self._destinations:
                self._ledger.answer(destination, acks)
            else:
                self._letter_acks.append(acks)
            self._changed.notify_all()

    def _update_idleness(self) -> None:
        self._tally.is_interrupted = SOURCE_STATE_INTERRUPTED in self._states.values()
        if self._over or self._tally.in_flight or self._tally.is_interrupted:
            self._tally.idle_since = None
        elif self._tally.idle_since is None:
            self._tally.idle_since = time.monotonic()

    # The thread that settles.

    def _settle_until(self, done: Callable[[], object]) -> None:
        while True:
            with self._changed:
                while not (spans := self._ledger.take_answered()):
                    self._raise_if_a_writer_failed()
                    if done() or self._cut_short:
                        return
                    self._changed.wait()
                finished = done() or self._cut_short  # under load there is always more to settle
            self._settle(spans)
            del spans  # they hold the messages
            if finished:
                return

    def _raise_if_a_writer_failed(self) -> None:
        for connector, error in self._errors.items():
            if connector.role == "destination":
                raise error

    def _settle(self, answered: Sequence[Span]) -> None:
        spans, rejected, error = self._policy.judge(answered)
        letters = 0
        for entry, indexes in rejected:
            for count, message in self._policy.letters(entry, indexes, self._crew.wire):
                self._write_letters(count, message)
                letters += count
        by_source: dict[ConnectorSpec, list[tuple[Parcel, int, int]]] = defaultdict(list)
        for entry, start, stop in spans:
            by_source[entry.source].append((entry.parcel, start, stop))
        self._state.save_positions(
            {
                source.id: parts[-1][0].position(parts[-1][2] - 1)
                for source, parts in by_source.items()
            }
        )
        for source, parts in by_source.items():
            self._streams[source].send(self._crew.wire.form.source_acks(parts))

        if self._tally.gauges:
            self._tally.gauges.settled(spans)
        count = sum(stop - start for entry, start, stop in spans if not entry.parcel.is_checkpoint)
        unfiltered = sum(span.unfiltered for span in spans)
        with self._changed:
            self._tally.written += unfiltered - letters
            self._tally.filtered += count - unfiltered
            self._tally.rejected += letters
            self._tally.in_flight -= count
            self._last_settled = time.monotonic()
            if error:
                raise error
            self._update_idleness()
            self._ledger.release(spans)
            self._changed.notify_all()

    def _write_letters(self, unanswered: int, letters: bytes) -> None:
        assert self._crew.pipeline.dead_letters
        queue = self._crew.pipeline.dead_letters.connector
        self._streams[queue].send(letters)
        while unanswered > 0:
            with self._changed:
                self._changed.wait_for(lambda: self._letter_acks or queue in self._errors)
                if not self._letter_acks:
                    raise self._errors[queue]
                acks = self._letter_acks.popleft()
            for reason in acks.rejections.values():
                message = f"the dead-letter queue refused a record: {reason}"
                raise PipelineError(message, fatal=self._crew.is_native(queue))
            unanswered -= acks.size
