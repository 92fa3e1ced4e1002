"""The bare loop: fetches messages by the hundred, parses them, and syncs their lines.

Usage: imap_to_jsonl.py PORT USER PASSWORD OUTPUT

It borrows the connector's parser, which is several times as fast as the standard library's usual
way, so that both make the same rows.
"""

import imaplib
import os
import re
import sys
from pathlib import Path
from typing import Any

import msgspec

from headrace_mail.source.headers import moment
from headrace_mail.source.parsing import parse

BATCH = 500
ITEMS = re.compile(r'UID (\d+) FLAGS \((.*?)\) INTERNALDATE "(.*?)"')

port, user, password, path = sys.argv[1:]
imap: Any = imaplib.IMAP4("127.0.0.1", int(port))
imap.login(user, password)
count = int(imap.select("INBOX", readonly=True)[1][0])
folder = {"folder": "INBOX", "uidValidity": int(imap.response("UIDVALIDITY")[1][0])}
encoder = msgspec.json.Encoder()

with Path(path).open("wb") as file:
    for first in range(1, count + 1, BATCH):
        _, parts = imap.uid(
            "FETCH", f"{first}:{first + BATCH - 1}", "(FLAGS INTERNALDATE BODY.PEEK[])"
        )
        rows = []
        for items, raw in parts[::2]:
            ((uid, flags, received),) = ITEMS.findall(items.decode())
            stored = {"uid": int(uid), "receivedAt": moment(received), "flags": flags.split()}
            rows.append(folder | stored | parse(raw))
        file.write(encoder.encode_lines(rows))
        file.flush()
        os.fdatasync(file.fileno())
