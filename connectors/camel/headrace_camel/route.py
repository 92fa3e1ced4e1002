"""Takes exchanges from any consumer, through a route that ends in us and waits for the ack."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import jpype

from headrace.jvm.columns import Column, given, method
from headrace.jvm.machine import explain, is_caused_by, java
from headrace.record import Data
from headrace_camel.camel import Camel
from headrace_camel.messages import UNREADABLE, Messages, Taken, size_of, why_unreadable

log = logging.getLogger(__name__)

MOST_HELD = 2000
MOST_HELD_BYTES = 32 * 2**20


class _Held(NamedTuple):
    exchange: Any
    callback: Any
    body: Data
    size: int
    unreadable: str | None


class RouteIntake:
    """A consumer that waits for each exchange has one in flight. Others have many."""

    def __init__(self, camel: Camel, endpoint: Any, messages: Messages) -> None:
        self._messages = messages
        self._changed = threading.Condition()
        self._arrived: deque[_Held] = deque()
        self._unacked: deque[_Held] = deque()
        self._count = self._bytes = 0
        self._pattern = Column(method("org.apache.camel.Exchange", "getPattern"))
        self._route = Route(camel, endpoint, self._hold)

    @property
    def is_idle(self) -> bool:
        return not self._count

    def take(self, limit: int, timeout: float) -> Taken:
        with self._changed:
            self._changed.wait_for(lambda: self._arrived, timeout)
            taken = [self._arrived.popleft() for _ in range(min(limit, len(self._arrived)))]
        if not taken:
            return Taken()
        self._unacked += taken
        unreadable = {index: held.unreadable for index, held in enumerate(taken) if held.unreadable}
        exchanges = list_of([held.exchange for held in taken])
        return Taken(exchanges, [held.body for held in taken], unreadable)

    def complete(self, count: int) -> None:
        done = [self._unacked.popleft() for _ in range(count)]
        patterns = self._pattern.texts(list_of([held.exchange for held in done]))
        for held, pattern in zip(done, patterns, strict=True):
            if pattern == "InOut":  # or the reply would echo the request
                held.exchange.getMessage().removeHeaders("*")
                held.exchange.getMessage().setBody("")
        self._route.finish([held.callback for held in done])
        with self._changed:
            self._count -= count
            self._bytes -= sum(held.size for held in done)
            self._changed.notify_all()

    def _hold(self, exchange: Any, callback: Any) -> bool:
        unreadable = None
        try:
            body = self._messages.body_of(exchange)
        except UNREADABLE as error:
            # A broken stream may be whole next time. A body of the wrong kind never will.
            if isinstance(error, jpype.JException) and is_caused_by(error, "java.io.IOException"):
                fail(exchange, error)
                callback.done(True)
                return True
            body = str(exchange.getMessage().getBody()).encode(errors="replace")
            unreadable = why_unreadable(error)
        held = _Held(exchange, callback, body, size_of(body), unreadable)
        with self._changed:
            self._changed.wait_for(
                lambda: self._count < MOST_HELD and self._bytes < MOST_HELD_BYTES
            )
            self._count += 1
            self._bytes += held.size
            self._arrived.append(held)
            self._changed.notify_all()
        return False


class Route:
    """Calls `hold` on a consumer's thread with each exchange and its callback.

    `hold` returns whether the exchange is over already.
    """

    def __init__(self, camel: Camel, endpoint: Any, hold: Callable[[Any, Any], bool]) -> None:
        done = java("org.apache.camel.AsyncCallback").class_.getMethod("done", jpype.JBoolean)
        done = java("java.lang.invoke.MethodHandles").publicLookup().unreflect(done)
        self._done = Column(given(done, java("java.lang.Boolean").FALSE))
        # A route calls only the form with a callback.
        methods = {"process": hold, "processAsync": hold}
        self._processor = jpype.JProxy("org.apache.camel.AsyncProcessor", methods)
        route = java("org.apache.camel.model.RouteDefinition")().from_(endpoint)
        route.process(jpype.JObject(self._processor, "org.apache.camel.Processor"))
        camel.context.addRouteDefinition(route)

    def finish(self, callbacks: list[Any]) -> None:
        self._done.objects(list_of(callbacks))


def fail(exchange: Any, error: Any) -> None:
    log.warning("an exchange is failed: %s", explain(error))
    exchange.setException(error)


def list_of(items: list[Any]) -> Any:
    return java("java.util.Arrays").asList(java("java.lang.Object")[:](items))
