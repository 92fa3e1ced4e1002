"""The bare loop: packs a batch for each queue in Python, and sends them all at once.

Usage: jsonl_to_rocketmq.py FILE NAME_SERVER TOPIC

The next batches are packed while the broker stores the last ones.
"""

import os
import queue
import secrets
import struct
import sys
import zlib
from itertools import count, islice
from pathlib import Path
from typing import Any

import jpype
import msgspec

from headrace_rocketmq.client import LIBRARIES, rocketmq

path, address, topic = sys.argv[1:]
options = "-Xmx1g", "-XX:+UseParallelGC", "-Drocketmq.serialize.type=ROCKETMQ"
jpype.startJVM(*options, classpath=[f"{LIBRARIES.resolve()}/*"])
producer = rocketmq("client.producer.DefaultMQProducer")("bench")
producer.setNamesrvAddr(address)
producer.setSendMsgTimeout(30_000)
producer.start()
targets = list(producer.fetchPublishMessageQueues(topic))
receipts: queue.SimpleQueue[Any] = queue.SimpleQueue()
methods = {"onSuccess": receipts.put, "onException": receipts.put}
callback = jpype.JProxy("org.apache.rocketmq.client.producer.SendCallback", methods)
decoder, head, short = msgspec.json.Decoder(), struct.Struct(">i12xi"), struct.Struct(">h")
spelling = b"KEYS\1%b\2UNIQ_KEY\1" + secrets.token_hex(12).encode() + b"%08X\2"
serials, due = count(), 0


def confirm() -> None:
    for _ in range(due):
        if "sendStatus=SEND_OK" not in (receipt := str(receipts.get())):
            print(receipt, flush=True)
            os._exit(1)


with Path(path).open("rb") as file:
    while data := b"".join(islice(file, 5000)):
        parts: list[list[bytes]] = [[] for _ in targets]
        for row, body in zip(decoder.decode_lines(data), data.split(b"\n"), strict=False):
            key = b'{"id":%d}' % row["id"]
            properties = spelling % (key, next(serials))
            sizes = head.pack(22 + len(body) + len(properties), len(body))
            parts[zlib.crc32(key) % len(parts)] += (
                sizes,
                body,
                short.pack(len(properties)),
                properties,
            )
        confirm()
        for target, part in zip(targets, parts, strict=True):
            first = rocketmq("common.message.Message")(topic, b"-")
            batch = rocketmq("common.message.MessageBatch").generateFromList([first])
            batch.setBody(b"".join(part))
            producer.send(batch, target, callback)
        due = len(targets)
confirm()
os._exit(0)  # Java's threads would keep it alive
