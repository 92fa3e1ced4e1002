"""Any source as an iterator: the user's loop is the pipeline's destination."""

import queue
import sys
import threading
from collections.abc import Generator
from typing import Any, Unpack, cast

from headrace import Batch
from headrace.client import Plugin, PluginError
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification
from headrace.wire.pb.headrace.v1.extensions_pb2 import EXTENSION_PACKED, Announcement
from headrace.wire.run import Parcel
from headrace.wire.schemas import Schemas
from headrace.wire.specification import EXTENSIONS
from headrace_host.api.pipeline import Pipeline, RunOptions, outcome
from headrace_host.api.streams import Input
from headrace_host.engine.wire import Wire
from headrace_host.host import run_all
from headrace_host.pipelines import ConnectorSpec
from headrace_host.pipelines.model import LOOP

type _Delivery = tuple[_Loop, bytes]


def read(source: Input | Pipeline, **options: Unpack[RunOptions]) -> Generator[Batch]:
    """Yields batches. One is acked when the next is asked for, so a `break` leaves it unacked.

    An input's position is stored under its id. A pipeline can add processors and dead letters.
    """
    pipeline = source if isinstance(source, Pipeline) else Pipeline(source.id).read(source)
    deliveries: queue.SimpleQueue[_Delivery | None] = queue.SimpleQueue()

    def stand_in() -> Plugin:
        return cast(Plugin, _Loop(deliveries))

    own = ConnectorSpec(LOOP, "destination", "", {}, pipeline.origin, {}, stand_in=stand_in)
    supervisor = pipeline.supervisor(options, own)

    def supervise() -> None:
        try:
            run_all([supervisor], options.get("until_idle"))
        finally:
            deliveries.put(None)

    (thread := threading.Thread(target=supervise, daemon=True)).start()
    try:
        while delivery := deliveries.get():
            loop, message = delivery
            if not loop.is_over:  # or else the pipeline has restarted, and sends it again
                batch, undecodable = loop.wire.open(Parcel(message))
                acks = loop.wire.form.destination_acks(batch.positions, undecodable)
                if undecodable:
                    batch = batch.select([i for i in range(len(batch)) if i not in undecodable])
                if batch:
                    yield batch
                loop.answer(acks)
    finally:
        if not sys.is_finalizing():  # then no thread runs any more, and the plugins die with us
            supervisor.stop(drain=False)
            thread.join()
    outcome(supervisor)


class _Loop:
    """As much of a Plugin, its process and its stream as the engine uses, for one run."""

    specification = Specification(name=LOOP, extensions=EXTENSIONS)  # type: ignore[arg-type]
    reads_avro = True
    """Beside a foreign plugin, only Avro keeps the types of values."""

    def __init__(self, deliveries: queue.SimpleQueue[_Delivery | None]) -> None:
        self.process, self.is_over = self, False
        self._schemas: Schemas | None = None
        self._deliveries = deliveries
        self._changed = threading.Condition()
        self._answer: bytes | None = None
        self._is_listening = self._is_killed = False

    def answer(self, acks: bytes) -> None:
        """Returns once the engine has taken it in, so that no stop can overtake it."""
        with self._changed:
            self._answer, self._is_listening = acks, False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._is_listening or self.is_over)

    def serve_schemas(self, schemas: Schemas) -> None:
        self._schemas = schemas

    def configure(self, settings: object, announcement: Announcement) -> None:
        self.wire = Wire(EXTENSION_PACKED in announcement.extensions, self._schemas)

    def run(self) -> _Loop:
        return self

    def send(self, message: bytes) -> None:
        self._deliveries.put((self, message))

    def receive(self) -> bytes | None:
        with self._changed:
            self._is_listening = self._answer is None
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._answer or self.is_over)
            if self._is_killed:
                raise PluginError("the loop did not move on")
            answer, self._answer = self._answer, None
            return None if self.is_over else answer

    def kill(self) -> None:
        self._is_killed = True
        self.close()

    def close(self) -> None:
        with self._changed:
            self.is_over = True
            self._changed.notify_all()

    cancel = close

    def _ignore(self, *arguments: Any) -> None:
        pass

    open = on_created = on_updated = stop_destination = teardown = _ignore
