"""Small HTTP servers on loopback, for services that have no server to be had."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from headrace.values import from_json, to_json


class Request(NamedTuple):
    method: str
    target: str
    headers: Any
    body: bytes

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def json(self):
        return from_json(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


class Reply(NamedTuple):
    status: int = 200
    body: Any = b""
    """Bytes, or a value to send as JSON."""
    headers: Any = ()


class Raw(NamedTuple):
    """Pieces of bytes that are sent as they are. The connection is then closed."""

    pieces: Any


class Server(ThreadingHTTPServer):
    """`answer(request)` gives a Reply, a Raw, or a value to send as JSON. It may be replaced."""

    request_queue_size = 128

    def __init__(self, answer=lambda request: Reply(), tls=None, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer, self.requests = answer, []
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):  # clients get killed
            super().handle()

    def respond(self):
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length))
        if len(request.body) < length:
            raise ConnectionError
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if isinstance(reply, Raw):
            self.close_connection = True
            self.wfile.writelines(reply.pieces)
            return
        status, body, headers = reply if isinstance(reply, Reply) else Reply(200, reply)
        data = body if isinstance(body, bytes) else to_json(body)
        usual = {"Content-Type": "application/json", "Date": self.date_time_string()}
        self.send_response_only(status)
        for name, value in {**usual, "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_OPTIONS = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815
    do_CONNECT = respond  # noqa: N815

    def log_message(self, *arguments):
        pass


def in_turn(*replies):
    """An `answer` that gives each reply once, and then keeps to the last."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


@contextlib.contextmanager
def serving(answer):
    """`answer(method, path, headers, body)` gives a status and a value. Yields the URL."""
    with Server(lambda r: Reply(*answer(r.method, r.path, r.headers, r.body))) as server:
        yield server.url
