"""On an executor: takes records through the processors to the destinations, until all are durable.

It keeps no position. Spark does, once every task of a micro-batch has returned.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from headrace import Fatal
from headrace.client import PluginError, RunStream
from headrace.plugin.encoder import Encoder
from headrace.record import SOURCE_ID
from headrace.secrets import mask
from headrace.wire.avro import AvroWriter, Subjects
from headrace.wire.run import Acks, Form, Parcel, read_destination_acks
from headrace_host.engine.crew import Crew, blaming
from headrace_host.engine.dead_letters import DeadLetterPolicy
from headrace_host.engine.ledger import Ledger
from headrace_host.engine.router import Router
from headrace_host.errors import PipelineError
from headrace_host.pipelines import ConnectorSpec
from headrace_host.registry import Registry
from headrace_host.spark import functions
from headrace_host.spark.job import Counts, Job
from headrace_host.state import PipelineState

_HASTY_TEARDOWN_SECONDS = 2.0


class Writer:
    """For one task at a time. After an error, records may be unanswered, so it must be closed."""

    def __init__(self, job: Job) -> None:
        self.job, self._pipeline = job, job.pipeline
        (self._source,) = job.pipeline.sources
        self._source_id = f"{job.pipeline.id}:{self._source.id}"
        self._crew = Crew(replace(job.pipeline, sources=[]))
        self._policy = DeadLetterPolicy(job.pipeline, self._is_native)
        self._ledger = Ledger([self._source], job.pipeline.destinations)
        self._streams: dict[ConnectorSpec, RunStream] = {}
        self._owed: Counter[ConnectorSpec] = Counter()

    def open(self, folder: Path) -> None:
        """`folder` is for state. The driver has announced the connectors' lifecycle."""
        job, crew = self.job, self._crew
        if job.plugins and not job.plugins.is_dir():
            message = f"an executor lacks {job.plugins}; put the plugins there on every machine"
            raise PipelineError(message, fatal=True)
        with contextlib.closing(PipelineState(folder, job.pipeline.id)) as state:
            functions.install(job.pipeline, job.functions, folder)
            crew.start(Registry(job.plugins))
            crew.configure(state, job.is_recovery)
        for connector, plugin in crew.plugins.items():
            with blaming(connector):
                plugin.open()
            self._streams[connector] = plugin.run()
        self._router = Router(crew, job.pipeline)
        config = job.reader.config
        self._encoder = Encoder(self._form(), config.batch_size, config.max_record_bytes)

    def write(self, tables: Iterator[Any], counts: Counts) -> None:
        """Adds to `counts` as records are settled. Raises PipelineError."""
        try:
            for batch in self.job.reader.read(tables):
                stamped = batch.with_default_metadata({SOURCE_ID: self._source_id})
                for _, message in self._encoder.encode(stamped):
                    self._send(Parcel(message), counts)
        except Fatal as error:
            raise PipelineError(f'"{self._source.id}": {mask(str(error))}', fatal=True) from None
        self._drain(counts)

    def close(self) -> None:
        for stream in self._streams.values():
            stream.cancel()
        if self._streams and self._ledger.is_empty:
            self._crew.teardown()
            self._crew.close()
        else:
            self._crew.close(_HASTY_TEARDOWN_SECONDS)

    def _is_native(self, connector: ConnectorSpec) -> bool:
        return connector is self._source or self._crew.is_native(connector)

    def _form(self) -> Form:
        """The form in which a source plugin with these settings would send."""
        wire, config = self._crew.wire, self.job.reader.config
        if not wire.schemas:
            return wire.form
        subjects = Subjects(
            (config.schema_context or self._source_id) * config.has_schema_context,
            config.key_subject * config.extract_key_schema,
            config.payload_subject * config.extract_payload_schema,
        )
        return Form(False, AvroWriter(wire.schemas, subjects).encode)

    def _send(self, parcel: Parcel, counts: Counts) -> None:
        dispatch = self._router.route(self._source, parcel)
        self._ledger.add(self._source, parcel, dispatch)
        for destination, (messages, indexes, _) in dispatch.deliveries.items():
            self._owed[destination] += len(indexes)
            for message in messages:
                self._streams[destination].send(message)
        self._settle(counts)
        if dispatch.rejections and not self._pipeline.dead_letters:
            self._drain(counts)  # which ends in the error: nothing later may be written
        while not self._ledger.has_room(self._source):
            self._await_acks(counts)

    def _drain(self, counts: Counts) -> None:
        while not self._ledger.is_empty:
            self._await_acks(counts)

    def _await_acks(self, counts: Counts) -> None:
        ((slowest, _),) = self._owed.most_common(1)
        acks = self._receive(slowest)
        with blaming(slowest):
            self._ledger.answer(slowest, acks)
        self._owed[slowest] -= acks.size
        self._settle(counts)

    def _receive(self, connector: ConnectorSpec) -> Acks:
        with blaming(connector):
            if (message := self._streams[connector].receive()) is None:
                raise PluginError("the plugin ended its stream")
        return read_destination_acks(message)

    def _settle(self, counts: Counts) -> None:
        spans, rejected, error = self._policy.judge(self._ledger.take_answered())
        letters = 0
        for entry, indexes in rejected:
            for count, message in self._policy.letters(entry, indexes, self._crew.wire):
                self._write_letters(count, message)
                letters += count
        unfiltered = sum(span.unfiltered for span in spans)
        counts.written += unfiltered - letters
        counts.rejected += letters
        counts.filtered += sum(stop - start for _, start, stop in spans) - unfiltered
        if error:
            raise error
        self._ledger.release(spans)

    def _write_letters(self, unanswered: int, letters: bytes) -> None:
        assert self._pipeline.dead_letters
        queue = self._pipeline.dead_letters.connector
        self._streams[queue].send(letters)
        while unanswered > 0:
            acks = self._receive(queue)
            for reason in acks.rejections.values():
                message = f"the dead-letter queue refused a record: {reason}"
                raise PipelineError(message, fatal=self._crew.is_native(queue))
            unanswered -= acks.size
