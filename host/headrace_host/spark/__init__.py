"""Pipelines as Spark jobs, and destinations as sinks. Importing this needs no Spark."""

from headrace_host.spark.job import Counts
from headrace_host.spark.runner import run
from headrace_host.spark.sink import Sink

__all__ = ["Counts", "Sink", "run"]
