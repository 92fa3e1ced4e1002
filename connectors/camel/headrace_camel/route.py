"""Takes exchanges from any consumer, through a route that ends in us and waits for the ack."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import jpype

from headrace.jvm.columns import Column, given, method
from headrace.jvm.machine import explain, java
from headrace.record import Data
from headrace.values import to_json
from headrace_camel.camel import Camel
from headrace_camel.messages import Messages

log = logging.getLogger(__name__)

_MOST_HELD = 2000
_MOST_HELD_BYTES = 32 * 2**20


class _Held(NamedTuple):
    exchange: Any
    callback: Any
    body: Data
    size: int


class RouteIntake:
    """A consumer that waits for each exchange has one in flight. Others, as of files, have many."""

    def __init__(self, camel: Camel, endpoint: Any, messages: Messages) -> None:
        self._messages = messages
        self._changed = threading.Condition()
        self._arrived: deque[_Held] = deque()
        self._unacked: deque[_Held] = deque()
        self._count = self._bytes = 0
        self._pattern = Column(method("org.apache.camel.Exchange", "getPattern"))
        done = java("org.apache.camel.AsyncCallback").class_.getMethod("done", jpype.JBoolean)
        done = java("java.lang.invoke.MethodHandles").publicLookup().unreflect(done)
        self._finish = Column(given(done, java("java.lang.Boolean").FALSE))
        self._processor = jpype.JProxy(
            "org.apache.camel.AsyncProcessor",
            # A route calls only the form with a callback.
            {"process": self._hold, "processAsync": self._hold},
        )
        route = java("org.apache.camel.model.RouteDefinition")().from_(endpoint)
        if endpoint.getEndpointUri().startsWith("file:"):  # quicker than reading it from Python
            fits = f"${{header.CamelFileLength}} <= {messages.most_bytes}"
            predicate = java("org.apache.camel.builder.Builder").simple(fits)
            route.filter(predicate).convertBodyTo(java("byte[]"))
        route.process(jpype.JObject(self._processor, "org.apache.camel.Processor"))
        camel.context.addRouteDefinition(route)

    @property
    def is_idle(self) -> bool:
        return not self._count

    def take(self, limit: int, timeout: float) -> tuple[Any, Sequence[Data]]:
        with self._changed:
            self._changed.wait_for(lambda: self._arrived, timeout)
            taken = [self._arrived.popleft() for _ in range(min(limit, len(self._arrived)))]
        if not taken:
            return None, []
        self._unacked += taken
        return _exchanges_of(taken), [held.body for held in taken]

    def complete(self, count: int) -> None:
        done = [self._unacked.popleft() for _ in range(count)]
        for held, pattern in zip(done, self._pattern.texts(_exchanges_of(done)), strict=True):
            if pattern == "InOut":  # or the reply would echo the request
                held.exchange.getMessage().removeHeaders("*")
                held.exchange.getMessage().setBody("")
        self._finish.objects(_list_of([held.callback for held in done]))
        with self._changed:
            self._count -= count
            self._bytes -= sum(held.size for held in done)
            self._changed.notify_all()

    def _hold(self, exchange: Any, callback: Any) -> bool:
        """Runs on a consumer's thread. Returns whether the exchange is over already."""
        try:
            body = self._messages.body_of(exchange)
        except jpype.JException as error:
            log.error("an exchange is failed, as its body cannot be read: %s", explain(error))
            exchange.setException(error)
            callback.done(True)
            return True
        size = len(body if isinstance(body, bytes) else to_json(body))
        with self._changed:
            self._changed.wait_for(
                lambda: self._count < _MOST_HELD and self._bytes < _MOST_HELD_BYTES
            )
            self._count += 1
            self._bytes += size
            self._arrived.append(_Held(exchange, callback, body, size))
            self._changed.notify_all()
        return False


def _exchanges_of(many: list[_Held]) -> Any:
    return _list_of([held.exchange for held in many])


def _list_of(items: list[Any]) -> Any:
    return java("java.util.Arrays").asList(java("java.lang.Object")[:](items))
