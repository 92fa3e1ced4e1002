"""On the driver: has the executors write a DataFrame, and at the end tear their plugins down."""

import logging
import time
import uuid
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.spark import keeper, worker
from headrace_host.spark.job import Counts, Job, Report

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_ROUNDS = 3


class Crews:
    """One job's plugins, on all executors."""

    def __init__(self, job: Job) -> None:
        from pyspark import cloudpickle

        self._id = uuid.uuid4().hex
        self._pickled: bytes = cloudpickle.dumps(job)  # type: ignore[no-untyped-call]
        self._used_at: dict[str, float] = {}
        """By place, for those that may have plugins."""

    def write(self, frame: DataFrame) -> tuple[Counts, Exception | None]:
        """Everything is durable unless there is an error. Spark's own errors are raised."""
        level = logging.getLogger("headrace").getEffectiveLevel()
        task = partial(worker.write, self._id, self._pickled, level)
        reports = _reports(frame.mapInArrow(task, worker.REPORTS))
        self._forget_the_expired()
        self._used_at |= {report.place: time.monotonic() for report in reports}
        counts = sum((report.counts for report in reports), Counts())
        if not (failures := [report for report in reports if report.error is not None]):
            return counts, None
        worst = max(failures, key=lambda report: report.is_fatal)
        message = worst.error or ""
        if worst.is_invalid:
            return counts, InvalidPipeline(*message.splitlines())
        return counts, PipelineError(message, fatal=worst.is_fatal)

    def dismiss(self, session: SparkSession) -> None:
        """A task cannot be sent to one executor, so every slot gets some, until all have answered.

        Those that never do have died, or tear their plugins down once they have been idle.
        """
        self._forget_the_expired()
        for _ in range(_ROUNDS):
            if not self._used_at:
                return
            count = max(session.sparkContext.defaultParallelism, len(self._used_at))
            tasks = session.range(0, count, 1, count)
            task = partial(worker.dismiss, self._id, self._pickled)
            for report in _reports(tasks.mapInArrow(task, worker.REPORTS)):
                self._used_at.pop(report.place, None)
        self._used_at.clear()

    def _forget_the_expired(self) -> None:
        oldest = time.monotonic() - 2 * keeper.KEEP_SECONDS
        self._used_at = {name: when for name, when in self._used_at.items() if when > oldest}


def _reports(frame: DataFrame) -> list[Report]:
    return [msgspec.json.decode(row.report, type=Report) for row in frame.collect()]
