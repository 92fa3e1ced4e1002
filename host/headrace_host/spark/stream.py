"""One source as a streaming query.

Spark checkpoints a micro-batch when `_write` returns, so that returns only if all is durable.
"""

import contextlib
import json
import logging
import threading
import time
from collections import deque

from pyspark.sql import DataFrame, SparkSession

from headrace_host.engine.tally import Tally
from headrace_host.errors import PipelineError
from headrace_host.spark.cluster import SPARK_ERRORS
from headrace_host.spark.crews import Crews
from headrace_host.spark.deadline import within
from headrace_host.spark.failures import explain
from headrace_host.spark.group import Group
from headrace_host.spark.job import Counts
from headrace_host.spark.messages import COLUMNS
from headrace_host.spark.translation import Topics

_STOP_SECONDS = 5
_DISMISS_SECONDS = 20
_KILL_SECONDS = 5
"""How long Spark may take to end the other tasks of a job that has failed."""
_SILENCE_SECONDS = 2
_SLOW_SECONDS = 60


class _NotWritten(Exception):
    """Ends the query, and leaves its micro-batch for the next one."""


class Stream:
    """All but `_write` is for the supervisor's thread."""

    def __init__(
        self, topics: Topics, group: Group, crews: Crews, tally: Tally, log: logging.Logger
    ) -> None:
        self._topics, self._group, self._crews = topics, group, crews
        self._tally, self._log = tally, log
        self.idle_since: float | None = None
        self._waited_at = 0.0

        self._lock = threading.Lock()  # guards all that follows
        self._is_stopping = False
        self._writing_since: float | None = None
        self._written: deque[tuple[int, Counts]] = deque()
        """Micro-batches that are not yet known to be checkpointed."""
        self._had_records = False
        self._failure: tuple[Counts, Exception] | None = None

    def start(self, session: SparkSession, checkpoints: str) -> None:
        options = self._topics.options | {
            "startingOffsets": self._group.starting_offsets,
            "kafka.group.id": self._group.name,  # never joined, but the one that we have rights to
        }
        rows = session.readStream.format("kafka").options(**options).load()
        writer = rows.selectExpr(*COLUMNS).writeStream.foreachBatch(self._write)
        if delay := self._topics.config.batch_delay:
            writer.trigger(processingTime=f"{delay.total_seconds() * 1000:.0f} milliseconds")
        location = f"{checkpoints.rstrip('/')}/{self._group.checkpoint_name}"
        self._session, self._query = session, writer.start(checkpointLocation=location)

    def stop(self) -> None:
        """Lets the current micro-batch finish, and no other begin."""
        with self._lock:
            self._is_stopping = True

    def poll(self) -> bool:
        """Returns whether it has drained after a stop. Raises what has ended the query."""
        is_active = self._query.isActive
        self._count_the_checkpointed()
        if self._failure:
            counts, error = self._failure
            if not isinstance(error, PipelineError) or error.fatal:  # no restart will count them
                self._count(counts)
            raise error
        with self._lock:
            if self._is_stopping and self._writing_since is None and not self._written:
                return not self._failure
            if self._writing_since and time.monotonic() > self._writing_since + _SLOW_SECONDS:
                self._writing_since = time.monotonic()
                self._log.warning("a micro-batch is still being written; see the executors' logs")
        if not is_active:
            raise explain(self._query.exception() or RuntimeError("the query was stopped"))
        self._update_idleness()
        return False

    def close(self, in_good_order: bool) -> None:
        """All that was counted is durable, so a failure here loses nothing."""
        self.stop()
        with contextlib.suppress(*SPARK_ERRORS, TimeoutError):
            within(_STOP_SECONDS, self._query.stop)
        if in_good_order:
            with contextlib.suppress(*SPARK_ERRORS, TimeoutError):
                within(_DISMISS_SECONDS, lambda: self._crews.dismiss(self._session))

    def _write(self, frame: DataFrame, number: int) -> None:
        with self._lock:
            if self._is_stopping:
                raise _NotWritten
            self._writing_since = time.monotonic()
        try:
            counts, error = self._crews.write(frame)
        except Exception as failure:
            counts, error = Counts(), explain(failure)
            if not (error.fatal or self._is_stopping):
                time.sleep(_KILL_SECONDS)  # they must not write beside the restart's
        with self._lock:
            self._writing_since = None
            if error:
                self._failure = counts, error
                raise _NotWritten
            self._written.append((number, counts))
            self._had_records = True

    def _count_the_checkpointed(self) -> None:
        if not self._written or not (last := self._query.lastProgress):
            return
        progress = json.loads(last.json)
        # The report of an idle query has the number of the micro-batch that is yet to come.
        done = progress["batchId"] - ("addBatch" not in progress["durationMs"])
        if self._written[0][0] <= done:
            self._group.follow(progress["sources"][0]["endOffset"] or {})
        while self._written and self._written[0][0] <= done:
            self._count(self._written.popleft()[1])

    def _count(self, counts: Counts) -> None:
        self._tally.written += counts.written
        self._tally.rejected += counts.rejected
        self._tally.filtered += counts.filtered

    def _update_idleness(self) -> None:
        """A query that cannot reach Kafka has no data either, but is never seen to wait."""
        status, now = self._query.status, time.monotonic()
        with self._lock:
            had_records, self._had_records = self._had_records, False
        if had_records or status["isDataAvailable"] or now > self._waited_at + _SILENCE_SECONDS:
            self.idle_since = None
        if status["message"].startswith("Waiting") and not status["isDataAvailable"]:
            self._waited_at, self.idle_since = now, self.idle_since or now
