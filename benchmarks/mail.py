"""An IMAP folder to a file, and a file to an SMTP server, each beside a bare loop."""

import base64
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks import datasets, hosts
from benchmarks.race import Finish, race
from tests.services.dovecot import PASSWORD, Dovecot
from tests.services.smtp import Smtp

READ = 15_000
SENT = 8_000

_PER_APPEND = 500
_MESSAGE = """From: Shop <shop@example.test>
To: {customer}@example.test
Subject: =?utf-8?q?Best=C3=A4tigung?= {id}
Date: Mon, 2 Mar 2026 10:00:00 +0100
Message-ID: <{id}@example.test>
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary=part

--part
Content-Type: text/plain; charset=utf-8

Your order of {quantity} times {sku} is {status}.
--part
Content-Type: application/json; name=order.json
Content-Transfer-Encoding: base64

{attachment}
--part--
"""


def messages(count: int) -> Iterator[bytes]:
    """Of about 3 kB, with a text and an attachment."""
    for order in datasets.orders(count):
        attachment = base64.encodebytes(json.dumps([order] * 8).encode()).decode()
        yield _MESSAGE.format(**order, attachment=attachment).replace("\n", "\r\n").encode()


class Lines(Finish):
    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._path, self._size, self._lines = folder / "out", 0, 0
        self._path.touch()

    def count(self) -> int:
        with self._path.open("rb") as file:
            file.seek(self._size)
            more = file.read()
        self._size += len(more)
        self._lines += more.count(b"\n")
        return self._lines

    def verify(self) -> None:
        with self._path.open("rb") as file:
            for number, (line, raw) in enumerate(zip(file, messages(self.total), strict=True)):
                row = json.loads(line)
                assert (row["subject"], len(row["attachments"])) == (f"Bestätigung {number}", 1)
                assert base64.b64decode(row["raw"]) == raw


class Deliveries(Finish):
    def __init__(self, smtp: Smtp) -> None:
        self._deliveries = smtp.deliveries

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._deliveries.clear()

    def count(self) -> int:
        return len(self._deliveries)

    def verify(self) -> None:
        for delivery, order in zip(self._deliveries, datasets.orders(self.total), strict=True):
            assert delivery.recipients == [f"{order['customer']}@example.test"]
            assert json.loads(delivery.text) == order


def install() -> None:
    Dovecot.install()


def run(scratch: Path) -> None:
    with Dovecot(for_speed=True) as dovecot:
        read(dovecot, scratch)
    with Smtp() as smtp:
        send(smtp, scratch)


def read(dovecot: Dovecot, scratch: Path) -> None:
    user, stock = dovecot.new_user(), messages(READ)
    with dovecot.connect(user) as client:
        while some := list(islice(stock, _PER_APPEND)):
            client.multiappend("INBOX", some)
    server = {"host": "127.0.0.1", "port": dovecot.port, "starttls.enable": False}
    server |= {"user": user, "password": PASSWORD}
    source = "builtin:mail", {f"mail.imap.{name}": value for name, value in server.items()}
    target = "builtin:file", {"path": "out", "sdk.record.format": "payload"}
    contenders = {
        "Headrace": lambda folder: hosts.headrace(folder, source, target),
        "Bare loop": lambda _: hosts.program("imap_to_jsonl", dovecot.port, user, PASSWORD, "out"),
    }
    race("IMAP to JSON Lines", READ, Lines(), contenders, scratch)


def send(smtp: Smtp, scratch: Path) -> None:
    file = datasets.write_orders(scratch / "orders.jsonl", SENT)
    source = "builtin:file", {"path": file, "format": "jsonl"}
    settings = {
        "mail.smtp.host": "127.0.0.1",
        "mail.smtp.port": smtp.port,
        "mail.smtp.starttls.enable": False,
        "from": "shop@example.test",
        "to": "{{ .Payload.After.customer }}@example.test",
        "subject": "Order {{ .Payload.After.id }}",
        "sdk.record.format": "payload",
    }
    contenders = {
        "Headrace": lambda folder: hosts.headrace(folder, source, ("builtin:mail", settings)),
        "Bare loop": lambda _: hosts.program("jsonl_to_smtp", file, smtp.port),
    }
    race("JSON Lines to SMTP", SENT, Deliveries(smtp), contenders, scratch)
