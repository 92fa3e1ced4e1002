"""One connector's life in a plugin process: what the source and destination services share."""

import contextlib
import logging
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc

from headrace.backoff import Backoff
from headrace.component import Component, Context, Lazy
from headrace.config.common import CommonConfig
from headrace.errors import Fatal, Retry
from headrace.plugin.queues import MessageQueue
from headrace.plugin.worker import Worker
from headrace.wire.pb.headrace.v1.extensions_pb2 import EXTENSION_PACKED, Announcement
from headrace.wire.run import Form

log = logging.getLogger("headrace")


_OUTBOX_BYTES = 3 * 2**19
_TEARDOWN_SECONDS = 10
GATHER_SECONDS = 0.01
"""Conduit's default engine sends each record and ack singly. In a rush, let some gather."""


class Interrupted(Exception):
    """The host has ended the call that this work was for."""


class Session[ComponentT: Component[Any]](ABC):
    """Public methods answer the host, on gRPC's threads. The connector runs only on the worker."""

    def __init__(
        self, component_class: type[ComponentT] | Lazy[ComponentT], worker: Worker
    ) -> None:
        self.announcement = Announcement()
        self._component_class = component_class
        self._component: ComponentT
        self._worker = worker
        self._changed = worker.changed
        self._sendable = threading.Condition(worker.lock)  # spares the sender other wake-ups
        self._form = Form(is_packed=False)
        self._backoff = Backoff(longest=10)
        self._outbox = MessageQueue(_OUTBOX_BYTES)
        self._configured = False
        self._open = False
        self._running = False
        self._stopping = False
        self._closing = False
        self._requests_ended = False
        self._finished = False
        self._tick_error: Exception | None = None

    def configure(self, request: Any) -> None:
        self.announcement = request.announcement
        self._form = Form(EXTENSION_PACKED in self.announcement.extensions)
        self._call(lambda: self._configure(request.config))

    def on_created(self, request: Any) -> None:
        self._require(self._configured, "Configure must come before a lifecycle event")
        self._call(lambda: self._persevere(self._component.on_created))

    def on_updated(self, request: Any) -> None:
        self._require(self._configured, "Configure must come before a lifecycle event")
        before = dict(request.config_before)
        self._call(lambda: self._persevere(lambda: self._component.on_updated(before)))

    def on_deleted(self, request: Any) -> None:
        self._call(lambda: self._configure(request.config))
        self._call(lambda: self._component.on_deleted())

    def open(self, request: Any) -> None:
        self._require(self._configured and not self._open, "Open must follow Configure, once")
        self._call(lambda: self._persevere(self._open_component))

    def run(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        self._require(self._open and not self._running, "Run must follow Open, once")
        self._running = True
        context.add_callback(self.interrupt)
        threading.Thread(target=self._receive_all, args=[requests], daemon=True).start()
        loop = self._worker.submit(self._run_loop)
        while True:
            with self._changed:
                self._sendable.wait_for(lambda: self._outbox or self._finished)
                if not self._outbox:
                    break
            yield self._outbox.first  # it counts against the limit until gRPC has sent it
            with self._changed:
                if self._outbox.full:
                    self._changed.notify_all()
                self._outbox.drop_first()
        loop.result()

    @abstractmethod
    def stop(self, request: Any) -> Mapping[str, Any] | None:
        """Returns the fields of the response."""

    def teardown(self, request: Any) -> None:
        self.interrupt()
        try:
            self._worker.submit(self._close_component).result(_TEARDOWN_SECONDS)
        except TimeoutError:
            raise Retry(f"the connector did not stop within {_TEARDOWN_SECONDS} s") from None

    def interrupt(self) -> None:
        """Ends whatever the worker is waiting for."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        if self._configured:
            self._component.context.closing.set()

    @abstractmethod
    def _connect(self) -> None:
        """Calls the component's `open`."""

    @abstractmethod
    def _receive(self, message: bytes) -> bool:
        """Takes a request of Run, with the condition held. Returns whether that is news."""

    @abstractmethod
    def _loop(self) -> None:
        """Moves records until the stream is over."""

    def _call(self, job: Callable[[], None]) -> None:
        self._worker.submit(job).result()

    def _require(self, condition: bool, rule: str) -> None:
        if not condition:
            raise Fatal(rule)

    def _configure(self, settings: Mapping[str, str]) -> None:
        config = self._component_class.config_class.parse(settings)
        assert isinstance(config, CommonConfig)
        connector_id = os.environ.get("CONDUIT_CONNECTOR_ID", "")
        state_dir = config.state_dir or self.announcement.state_dir or _own_folder(connector_id)
        self._component = self._component_class()
        self._component.config = config
        recovery = self.announcement.recovery if self.announcement.extensions else None
        self._component.context = Context(connector_id, Path(state_dir), recovery)
        self._component.configure(config)
        self._configured = True

    def _open_component(self) -> None:
        self._open = True
        self._connect()
        self._worker.on_tick = self._tick

    def _close_component(self) -> None:
        self._worker.on_tick = self._tick_error = None
        if self._open:
            self._open = False
            self._component.teardown()

    def _persevere(self, attempt: Callable[[], None]) -> None:
        """Repeats an attempt for as long as it raises Retry."""
        while True:
            try:
                return attempt()
            except Retry as outage:
                self._back_off(outage)

    def _reopen(self, outage: Retry) -> None:
        self._back_off(outage)
        self._persevere(self._open_component)

    def _back_off(self, outage: Retry) -> None:
        delay = self._backoff.next() if outage.after is None else outage.after
        log.warning("%s; trying again in %.2f s", outage, delay)
        try:
            self._close_component()
        except Exception as error:  # closing a broken connection often fails too
            log.debug("teardown failed: %s", error)
        if self._worker.wait(self._gives_up, delay):
            raise Interrupted(f"stopped while retrying: {outage}")

    def _gives_up(self) -> bool:
        return self._closing

    def _tick(self) -> None:
        """Ticks happen inside any wait, so their errors are kept for the loop to raise."""
        try:
            self._component.tick()
        except Exception as error:
            self._worker.on_tick = None
            self._tick_error = error

    def _raise_tick_error(self) -> None:
        self._worker.tick_if_due()
        if error := self._tick_error:
            self._tick_error = None
            raise error

    def _send(self, message: bytes) -> None:
        with self._changed:
            self._outbox.put(message)
            self._sendable.notify()

    def _receive_all(self, requests: Iterator[bytes]) -> None:
        try:
            with contextlib.suppress(grpc.RpcError):  # cancelling is how a host ends the stream
                for message in requests:
                    self._prepare(message)
                    with self._changed:
                        if self._receive(message):
                            self._changed.notify_all()
                        del message
                        self._changed.wait_for(lambda: self._has_room() or self._closing)
        finally:
            self._requests_ended = True
            self._worker.notify()

    def _prepare(self, message: bytes) -> None:  # noqa: B027
        """Sees each request as it arrives, before the condition is held."""

    def _has_room(self) -> bool:
        """Whether to take another request."""
        return True

    def _run_loop(self) -> None:
        try:
            with contextlib.suppress(Interrupted):
                self._loop()
        finally:
            with self._changed:
                self._finished = True
                self._changed.notify_all()
                self._sendable.notify()


def _own_folder(connector_id: str) -> Path:
    root = os.environ.get("XDG_STATE_HOME") or Path("~/.local/state").expanduser()
    return Path(root, "headrace", f"{quote(connector_id, safe='')}.d")
