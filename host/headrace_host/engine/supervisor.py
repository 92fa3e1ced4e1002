"""Keeps one pipeline running: starts it, restarts it after a failure, and stops it in time."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from headrace.backoff import Backoff
from headrace.wire.errors import Malformed
from headrace_host.engine.crew import Crew, blaming
from headrace_host.engine.flow import Flow
from headrace_host.engine.tally import Status, Tally
from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.locks import pipeline_lock
from headrace_host.pipelines import PipelineSpec
from headrace_host.registry import Registry
from headrace_host.reports import reporting
from headrace_host.state import PipelineState

# After a failure, the plugins that are left get this long to tear down.
_HASTY_TEARDOWN_SECONDS = 2.0
_READ_AGAIN = "what was not written will be read again"


@dataclass(frozen=True)
class Options:
    state: Path
    stop_timeout: float
    max_restarts: int | None = None
    """How many restarts in a row may bring no progress."""


class Supervisor:
    """`run` takes a thread of its own. `stop` and `abort` are for other threads."""

    def __init__(self, pipeline: PipelineSpec, registry: Registry, options: Options) -> None:
        self.pipeline = pipeline
        self.tally = Tally()
        self._registry, self._options = registry, options
        self._log = logging.getLogger(f"headrace.{pipeline.id}")
        self._unreported: list[str] = []
        self._stop_requested = threading.Event()
        self._lock = threading.RLock()  # guards all that follows
        self._crew: Crew | None = None
        self._flow: Flow | None = None
        self._deadline: threading.Timer | None = None
        self._abort_reason: str | None = None

    def run(self) -> None:
        status, folder = Status.FAILED, self._options.state
        with contextlib.ExitStack() as held:  # until the outcome is in the report
            try:
                lock = held.enter_context(pipeline_lock(folder, self.pipeline.id))
                state = held.enter_context(
                    contextlib.closing(PipelineState(folder, self.pipeline.id))
                )
                held.enter_context(reporting(folder, self.pipeline, self.tally, self._unreported))
                self._warn_of_changed_ids(state)
                status = self._run_with_restarts(state, lock)
            except InvalidPipeline as error:
                status, self.tally.error = Status.INVALID, str(error)
                for problem in error.problems:
                    self._log.error("%s", problem)
            except (PipelineError, Malformed) as error:  # the host opens some messages late
                self.tally.error = str(error)
                self._log.error("%s", error)
            finally:
                self.tally.status, self.tally.ended = status, time.monotonic()

    def stop(self, drain: bool = True) -> None:
        """Drains the pipeline, and aborts it at the deadline."""
        with self._lock:
            self._stop_requested.set()
            if self._flow:
                self.tally.status = Status.STOPPING
                self._flow.stop(drain)
                self._start_deadline()
            elif self._crew:  # nothing has been read, and Open may be waiting out an outage
                self._crew.kill()

    def abort(self, reason: str) -> None:
        with self._lock:
            if self._crew:
                self._abort_reason = self._abort_reason or reason
                self._crew.kill()

    def _warn_of_changed_ids(self, state: PipelineState) -> None:
        ids = [source.id for source in self.pipeline.sources]
        if unused := '", "'.join(sorted(state.with_positions().difference(ids))):
            for new in (one for one in ids if not state.load(one)):
                self._log.warning(
                    '"%s" starts afresh: the stored position is for "%s"', new, unused
                )

    def _keep_secrets_unreported(self, crew: Crew) -> None:
        """A foreign plugin neither marks nor masks its secrets, so any setting may be one."""
        texts: list[str] = []
        for connector in crew.plugins:
            with blaming(connector):
                texts += () if crew.is_native(connector) else connector.settings.values()
        self._unreported[:] = texts

    def _start_deadline(self) -> None:
        with self._lock:
            if self._flow and not self._deadline:
                self._set_deadline(self._options.stop_timeout, self._on_deadline)

    def _set_deadline(self, seconds: float, action: Callable[[], None]) -> None:
        self._deadline = threading.Timer(seconds, action)
        self._deadline.daemon = True
        self._deadline.start()

    def _on_deadline(self) -> None:
        """A slow destination is stopped in good order where it is. A stuck one is killed."""
        reason = f"did not drain within {self._options.stop_timeout:g} s (--stop-timeout)"
        with self._lock:
            if self._flow and self._flow.cut_short():
                self._log.warning("%s; %s", reason, _READ_AGAIN)
                self._set_deadline(2 * _HASTY_TEARDOWN_SECONDS, lambda: self.abort(reason))
            else:
                self.abort(reason)

    def _run_with_restarts(self, state: PipelineState, lock: int) -> Status:
        backoff, fruitless = Backoff(), 0
        while True:
            settled = self.tally.settled
            try:
                return self._attempt(state, lock)
            except PipelineError as error:
                if self.tally.settled > settled:
                    backoff, fruitless = Backoff(), 0
                if error.fatal or self._stop_requested.is_set():
                    raise
                if fruitless == self._options.max_restarts:
                    message = f"{error}; giving up after {fruitless} restarts (--max-restarts)"
                    raise PipelineError(message, fatal=True) from None
                delay = backoff.next()
                self._log.warning("%s; restarting in %.1f s", error, delay)
            self.tally.status = Status.RESTARTING
            if self._stop_requested.wait(delay):
                return Status.STOPPED
            self.tally.restarts += 1
            fruitless += 1

    def _attempt(self, state: PipelineState, lock: int) -> Status:
        crew = Crew(self.pipeline)
        teardown_seconds = _HASTY_TEARDOWN_SECONDS
        try:
            flow = self._start(crew, state, lock)
            if flow is None:
                return Status.STOPPED
            self._log.info("running")
            flow.run()
            teardown_seconds = 0
            crew.teardown()
            if self._abort_reason:
                raise PipelineError(self._abort_reason, fatal=True)
            return Status.FINISHED if flow.ended else Status.STOPPED
        except PipelineError:
            if self._abort_reason and self._stop_requested.is_set():
                message = f"{self._abort_reason}; {_READ_AGAIN}"
                raise PipelineError(message, fatal=True) from None
            if self._flow and (cause := self._flow.source_error):
                raise cause from None
            raise
        finally:
            crew.close(teardown_seconds)
            with self._lock:
                if self._deadline:
                    self._deadline.cancel()
                self._crew = self._flow = self._deadline = self._abort_reason = None

    def _start(self, crew: Crew, state: PipelineState, lock: int) -> Flow | None:
        """Returns None if a stop came first."""
        with self._lock:
            self._crew = crew
        try:
            if not self._stop_requested.is_set():
                crew.start(self._registry, inherit=[lock])
                self._keep_secrets_unreported(crew)
                crew.configure(state, recovery=self.tally.restarts > 0)
                crew.open(state)
        except PipelineError:
            if not self._stop_requested.is_set():
                raise
        with self._lock:
            if not self._stop_requested.is_set():
                self._flow = Flow(crew, state, self.tally, self._start_deadline)
                self.tally.status = Status.RUNNING
            return self._flow
