"""The bare loops: one process that drives a Camel endpoint, with a file of lines at the other end.

Usage: camel_loops.py read URI [BROKER]        writes bodies and headers to `out`, as JSON lines
       camel_loops.py write URI PATH [BROKER]  sends each line

Work goes in batches, and nothing is completed before what it became is synced.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from queue import Queue
from typing import Any

import jpype
import msgspec

from headrace.folder import sync
from headrace.jvm import JvmConfig
from headrace.jvm.columns import Column, drain, given, method
from headrace.jvm.machine import java, start
from headrace_camel.camel import LIBRARIES

BATCH = 1000
MESSAGE = "org.apache.camel.Message"

Batches = Iterator[tuple[Any, Callable[[], object]]]
"""Java lists of exchanges, each with what completes it."""


def connect(uri: str, broker: list[str]) -> tuple[Any, Any]:
    """`broker` is empty, or the libraries, URL, user and password."""
    config = JvmConfig(jvm_dependencies=broker[0].split(",") if broker else [])
    start(config, LIBRARIES, "-Dactivemq.idgenerator.localport=1")
    context = java("org.apache.camel.impl.DefaultCamelContext")()
    context.setStreamCaching(java("java.lang.Boolean").FALSE)
    if broker:
        factory = java("org.apache.activemq.ActiveMQConnectionFactory")(*broker[2:], broker[1])
        cached = java("org.springframework.jms.connection.CachingConnectionFactory")(factory)
        context.getComponent("jms").setConnectionFactory(cached)
    context.start()
    return context, context.getEndpoint(uri)


def from_queue(endpoint: Any) -> Batches:
    connection = endpoint.getConnectionFactory().getTargetConnectionFactory().createConnection()
    connection.start()
    session = connection.createSession(False, java("jakarta.jms.Session").CLIENT_ACKNOWLEDGE)
    consumer = session.createConsumer(session.createQueue(endpoint.getDestinationName()))
    kinds = "jakarta.jms.Message", "jakarta.jms.Session"
    create = method("org.apache.camel.component.jms.JmsEndpoint", "createExchange", *kinds)
    exchange = Column(given(create.bindTo(endpoint), session))
    receive = method("jakarta.jms.MessageConsumer", "receiveNoWait").bindTo(consumer)
    take = drain(receive)
    while True:
        messages = java("java.util.ArrayList")([consumer.receive()])
        messages.addAll(take(BATCH - 1))
        while messages.size() < BATCH:  # small batches would cost more than they save
            time.sleep(0.005)
            if not messages.addAll(take(BATCH - messages.size())):
                break
        yield exchange.objects(messages), messages.get(0).acknowledge


def from_folder(context: Any, endpoint: Any) -> Batches:
    """Camel's ConsumerTemplate is several times slower than a route, and ignores `sortBy`."""
    arrived: Queue[tuple[Any, Any]] = Queue(BATCH)

    def hold(exchange: Any, callback: Any) -> bool:
        arrived.put((exchange, callback))
        return False

    def complete(callbacks: tuple[Any, ...]) -> None:
        for callback in callbacks:
            callback.done(False)

    processor = jpype.JProxy("org.apache.camel.AsyncProcessor", {"process": hold})
    route = java("org.apache.camel.model.RouteDefinition")().from_(endpoint)
    route.process(jpype.JObject(processor, "org.apache.camel.Processor"))
    context.addRouteDefinition(route)
    while True:
        held = [arrived.get()]
        if arrived.qsize() < BATCH // 2 and not held[0][0].getProperty("CamelBatchComplete"):
            time.sleep(0.1)  # small batches would cost more than they save
        held += [arrived.get() for _ in range(arrived.qsize())]
        exchanges, callbacks = zip(*held, strict=True)
        yield java("java.util.ArrayList")(exchanges), partial(complete, callbacks)


def read(uri: str, *broker: str) -> None:
    context, endpoint = connect(uri, list(broker))
    message = method("org.apache.camel.Exchange", "getMessage")
    body = Column(message, given(method(MESSAGE, "getBody", "java.lang.Class"), java("byte[]")))
    headers = message, method(MESSAGE, "getHeaders")
    count = Column(*headers, method("java.util.Map", "size"))
    entry = Column(*headers, method("java.util.Map", "entrySet"))
    name, value = (Column(method("java.util.Map$Entry", get)) for get in ("getKey", "getValue"))
    encoder = msgspec.json.Encoder()
    with Path("out").open("ab", buffering=0) as out:
        for exchanges, complete in (
            from_queue(endpoint) if broker else from_folder(context, endpoint)
        ):
            entries = entry.flattened(exchanges)
            pairs = zip(name.texts(entries), value.texts(entries), strict=True)
            rows = [
                {"metadata": dict(islice(pairs, size)), "payload": {"after": after}}
                for size, after in zip(count.numbers(exchanges), body.blobs(exchanges), strict=True)
            ]
            out.write(encoder.encode_lines(rows))
            os.fsync(out.fileno())
            complete()


def write(uri: str, path: str, *broker: str) -> None:
    context, endpoint = connect(uri, list(broker))
    producer, as_bytes = endpoint.createProducer(), java("byte[]")
    context.addService(producer)
    with Path(path).open("rb") as file:
        while lines := list(islice(file, BATCH)):
            files = []
            for line in lines:
                exchange = endpoint.createExchange()
                message = exchange.getMessage()
                message.setBody(as_bytes(line[:-1]))
                producer.process(exchange)
                assert exchange.getException() is None
                if not broker:
                    files.append(Path(str(message.getHeader("CamelFileNameProduced"))))
            for written in (*files, *{file.parent for file in files}):
                sync(written)


if __name__ == "__main__":
    (read if sys.argv[1] == "read" else write)(*sys.argv[2:])
