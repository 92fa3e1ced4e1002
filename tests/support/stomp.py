"""Fills and empties ActiveMQ's queues over STOMP, which shares no code with Camel or JMS."""

import contextlib
import socket
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from io import BufferedRWPair
from itertools import takewhile

from tests.services.activemq import PASSWORD, USER, ActiveMQ

Message = tuple[dict[str, str], bytes]


def new_name() -> str:
    return f"queue-{uuid.uuid4().hex[:12]}"


def put(
    broker: ActiveMQ,
    name: str,
    bodies: Iterable[bytes | str],
    headers: Mapping[str, str] = {},
    kind: str = "queue",
) -> None:
    """Text becomes a TextMessage, and bytes a BytesMessage."""
    with _connected(broker) as link:
        for body in bodies:
            length = {"content-length": str(len(body))} if isinstance(body, bytes) else {}
            to = {"destination": f"/{kind}/{name}", "persistent": "true"}
            _send(link, "SEND", {**to, **length, **headers}, body)


def take_all(broker: ActiveMQ, queue: str) -> list[Message]:
    with subscribed(broker, queue) as take:
        return take()


@contextlib.contextmanager
def subscribed(broker: ActiveMQ, queue: str) -> Iterator[Callable[[], list[Message]]]:
    """Yields a function that takes all that has been sent since its last call."""

    def take() -> list[Message]:
        put(broker, queue, ["."], {"last": "true"})
        return list(takewhile(lambda m: "last" not in m[0], iter(lambda: _receive(link), None)))

    with _connected(broker) as link:
        _send(link, "SUBSCRIBE", {"destination": f"/queue/{queue}"})
        link.flush()
        yield take


@contextlib.contextmanager
def _connected(broker: ActiveMQ) -> Iterator[BufferedRWPair]:
    address = "127.0.0.1", broker.stomp_port
    with socket.create_connection(address, 60) as connection, connection.makefile("rwb") as link:
        _send(link, "CONNECT", {"login": USER, "passcode": PASSWORD})
        link.flush()
        _receive(link)
        yield link
        _send(link, "DISCONNECT", {"receipt": "done"})
        link.flush()
        assert "receipt-id" in _receive(link)[0]


def _send(
    link: BufferedRWPair, command: str, headers: Mapping[str, str], body: bytes | str = b""
) -> None:
    head = "".join(f"{name}:{value}\n" for name, value in headers.items())
    content = body.encode() if isinstance(body, str) else body
    link.write(f"{command}\n{head}\n".encode() + content + b"\0")


def _receive(link: BufferedRWPair) -> Message:
    while (command := link.readline()) == b"\n":
        pass
    lines = takewhile(bool, (line.decode().removesuffix("\n") for line in link))
    headers = {name: value for name, _, value in (line.partition(":") for line in lines)}
    body = link.read(int(headers.get("content-length", 0)))
    body += b"".join(takewhile(b"\0".__ne__, iter(lambda: link.read(1), b"")))
    assert command not in (b"", b"ERROR\n"), headers
    return headers, body
