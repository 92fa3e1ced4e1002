"""The bare loop: one connection, and each message spelled by hand, with no checks.

Usage: jsonl_to_smtp.py FILE PORT
"""

import binascii
import smtplib
import sys
import uuid
from email.utils import formatdate
from pathlib import Path

import msgspec

path, port = sys.argv[1:]
SENDER = "shop@example.test"

with Path(path).open("rb") as file, smtplib.SMTP("127.0.0.1", int(port), "bench.test") as smtp:
    for line in file:
        order = msgspec.json.decode(line)
        recipient = f"{order['customer']}@example.test"
        head = (
            f"From: {SENDER}\r\nTo: {recipient}\r\nSubject: Order {order['id']}\r\n"
            f"Date: {formatdate()}\r\nMessage-ID: <{uuid.uuid4().hex}@example.test>\r\n"
            "MIME-Version: 1.0\r\nContent-Type: text/plain; charset=utf-8\r\n"
            "Content-Transfer-Encoding: quoted-printable\r\n\r\n"
        )
        body = binascii.b2a_qp(line).replace(b"\n", b"\r\n")
        smtp.sendmail(SENDER, [recipient], head.encode() + body)
