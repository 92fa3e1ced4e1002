"""The bare loop: rows as entries or hashes, in transactions that hiredis packs and parses.

Usage: jsonl_to_redis.py FILE PORT PASSWORD stream|hashes
"""

import socket
import sys
from itertools import islice
from pathlib import Path
from typing import Any

import hiredis
import msgspec

path, port, password, mode = sys.argv[1:]
server = socket.create_connection(("127.0.0.1", int(port)))
reader, decoder = hiredis.Reader(), msgspec.json.Decoder()
pack: Any = hiredis.pack_command
server.sendall(pack(("AUTH", password)))
server.recv(100)

with Path(path).open("rb") as file:
    while lines := list(islice(file, 5000)):
        commands = [b"MULTI\r\n"]
        for row in decoder.decode_lines(b"".join(lines)):
            row["paid"] = "true" if row["paid"] else "false"
            head = ("XADD", "orders", "*") if mode == "stream" else ("HSET", f"order:{row['id']}")
            commands.append(pack(sum(row.items(), head)))
        server.sendall(b"".join([*commands, b"EXEC\r\n"]))
        while not isinstance(reply := reader.gets(), list):
            assert not isinstance(reply, Exception), reply
            if reply is False:
                reader.feed(server.recv(2**18))
