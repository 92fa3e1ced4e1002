"""`headrace run --spark`."""

import contextlib
import logging
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from headrace_host import progress
from headrace_host.engine.supervisor import Options
from headrace_host.engine.tally import Status, Tally
from headrace_host.host import run_all
from headrace_host.pipelines import PipelineSpec
from headrace_host.registry import Registry

log = logging.getLogger("headrace")

_NEEDED = ("pyspark", "pyarrow", "pandas", "confluent_kafka", "cryptography")


def run(
    pipelines: Sequence[PipelineSpec],
    master: str,
    options: Options,
    plugins: Path | None,
    until_idle: float | None,
    checkpoints: str | None = None,
) -> dict[str, Tally]:
    """Runs the pipelines until they stop, and returns how each has ended, by its id.

    `checkpoints` is a folder, or a URI that Spark can write to. By default they are in the state.
    """
    if missing := next((name for name in _NEEDED if not find_spec(name)), None):
        log.error('%s is missing: pip install "headrace[spark]"', missing)
        return {one.id: Tally(Status.INVALID, ended=time.monotonic()) for one in pipelines}
    from headrace_host.spark.cluster import Cluster
    from headrace_host.spark.supervisor import SparkSupervisor

    if checkpoints and not urlsplit(checkpoints).scheme:  # Spark might take it for one in HDFS
        checkpoints = f"file://{Path(checkpoints).absolute()}"
    cluster, registry = Cluster(master), Registry(plugins)
    supervisors = [
        SparkSupervisor(pipeline, registry, options, plugins, cluster, checkpoints)
        for pipeline in pipelines
    ]
    tallies = {supervisor.pipeline.id: supervisor.tally for supervisor in supervisors}
    with contextlib.closing(cluster), progress.showing(tallies):
        run_all(supervisors, until_idle)
    return tallies
