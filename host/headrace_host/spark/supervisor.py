"""Keeps one pipeline running on Spark, with the restarts and stops that it has without."""

import contextlib
import time
from dataclasses import replace
from pathlib import Path

from headrace.client import PluginError
from headrace_host.engine.crew import Crew
from headrace_host.engine.supervisor import Options, Supervisor
from headrace_host.engine.tally import Status
from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.pipelines import ConnectorSpec, PipelineSpec
from headrace_host.registry import Registry
from headrace_host.spark import functions
from headrace_host.spark.cluster import SPARK_ERRORS, Cluster
from headrace_host.spark.crews import Crews
from headrace_host.spark.failures import explain
from headrace_host.spark.group import Group
from headrace_host.spark.job import Job
from headrace_host.spark.messages import MessageReader
from headrace_host.spark.stream import Stream
from headrace_host.spark.translation import Topics, translate
from headrace_host.state import PipelineState

_POLL_SECONDS = 0.07  # out of step with Spark's own polling
_PUBLISH = "publish it to Kafka first, with a pipeline of its own that runs without --spark"


class SparkSupervisor(Supervisor):
    def __init__(
        self,
        pipeline: PipelineSpec,
        registry: Registry,
        options: Options,
        plugins: Path | None,
        cluster: Cluster,
        checkpoints: str | None,
    ) -> None:
        super().__init__(pipeline, registry, options)
        self._plugins = plugins and plugins.absolute()
        self._cluster, self._checkpoints = cluster, checkpoints

    def abort(self, reason: str) -> None:
        with self._lock:
            self._abort_reason = self._abort_reason or reason
            super().abort(reason)

    def _attempt(self, state: PipelineState, lock: int) -> Status:
        streams: list[Stream] = []
        with contextlib.ExitStack() as cleanup:
            try:
                try:
                    self._start_streams(streams, state, lock, cleanup)
                except (*SPARK_ERRORS, PipelineError):
                    if not self._stop_requested.is_set():
                        raise
                if streams:
                    self._watch(streams)
            except SPARK_ERRORS as error:
                self._cluster.session()  # which raises if there is nothing to restart on
                raise explain(error) from None
            finally:
                self.tally.idle_since = None
                for stream in streams:
                    stream.stop()
                for stream in streams:
                    stream.close(in_good_order=not self._abort_reason)
        return Status.STOPPED

    def _start_streams(
        self, streams: list[Stream], state: PipelineState, lock: int, cleanup: contextlib.ExitStack
    ) -> None:
        """All that can fail without Spark comes first, since Spark is slow to start."""
        sources = self._translate_sources()
        self._try_destinations(state, lock)
        groups = []
        for topics in sources:
            group = Group(topics, self.pipeline.id, state)
            cleanup.callback(group.close)
            group.settle_start()
            groups.append(group)
            for name in group.missing_topics:
                self._log.warning('waiting for the topic "%s", which cannot be seen yet', name)
        for topics, group in zip(sources, groups, strict=True):
            if self._stop_requested.is_set():
                return
            session = self._cluster.session()
            stream = Stream(topics, group, self._crews(topics, group), self.tally, self._log)
            own = state.connector_folder(topics.source.id) / "spark"
            stream.start(session, self._checkpoints or f"file://{own}")
            streams.append(stream)
        self.tally.status = Status.RUNNING
        self._log.info("running")

    def _translate_sources(self) -> list[Topics]:
        sources = []
        problems: list[str] = []
        for source in self.pipeline.sources:
            try:
                self._require_kafka(source)
                sources.append(translate(source))
            except InvalidPipeline as error:
                problems += error.problems
        if problems:
            raise InvalidPipeline(*problems)
        return sources

    def _require_kafka(self, source: ConnectorSpec) -> None:
        start = f'{source.origin}: connector "{source.id}"'
        try:
            plugin = self._registry.find(source.plugin)
            if plugin.name != "kafka":
                raise InvalidPipeline(f'{start}: Spark cannot read "{plugin.name}"; {_PUBLISH}')
            if plugin.kind != "builtin" and not plugin.specification.extensions:
                raise InvalidPipeline(f'{start}: Spark stands in only for "builtin:kafka"')
        except (LookupError, PluginError) as error:
            raise InvalidPipeline(f"{start}: {error}") from None

    def _try_destinations(self, state: PipelineState, lock: int) -> None:
        """Shows a wrong setting or login at once, and announces the lifecycle in one place."""
        with contextlib.closing(Crew(replace(self.pipeline, sources=[]))) as crew:
            with self._lock:
                self._crew = crew
                if self._stop_requested.is_set():
                    crew.kill()
            try:
                crew.start(self._registry, inherit=[lock])
                self._keep_secrets_unreported(crew)
                crew.configure(state, recovery=self.tally.restarts > 0)
                crew.open(state)
            finally:
                with self._lock:
                    self._crew = None
            crew.teardown()

    def _crews(self, topics: Topics, group: Group) -> Crews:
        pipeline = replace(self.pipeline, sources=[topics.source])
        return Crews(
            Job(
                pipeline,
                MessageReader(topics.config, group.name),
                self._plugins,
                self._options.state.absolute(),
                functions.gather(pipeline),
                is_recovery=self.tally.restarts > 0,
            )
        )

    def _watch(self, streams: list[Stream]) -> None:
        """Returns once a stop has drained them."""
        while not self._stop_requested.wait(_POLL_SECONDS):
            for stream in streams:
                stream.poll()
            times = [stream.idle_since for stream in streams if stream.idle_since]
            self.tally.idle_since = max(times) if len(times) == len(streams) else None
        self.tally.status = Status.STOPPING
        patience = self._options.stop_timeout
        deadline = time.monotonic() + patience
        for stream in streams:
            stream.stop()
        while streams := [stream for stream in streams if not stream.poll()]:
            if time.monotonic() > deadline:
                self.abort(f"did not drain within {patience:g} s (--stop-timeout)")
            if self._abort_reason:
                message = f"{self._abort_reason}; the micro-batch will be read again"
                raise PipelineError(message, fatal=True)
            time.sleep(_POLL_SECONDS)
